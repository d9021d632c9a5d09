"""The check that a built book names no participant and no local path.

An identifier such as `12` cannot be searched for. So the shipped chapters show only aggregates, and
any chapter that shows the column `participant_id` is refused.
"""

import html
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import PIL.Image

from adlib.code_digest import PACKAGE
from adlib.errors import InputError, Problems
from adlib.pipeline.run import Run
from adlib.report.chapters import TEMPLATE

_WORD = re.compile(r"[^\W_]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{200,}")
_CODE = re.compile(r'(?s)<div class="highlight-(ipython3|python) .*?</pre>')
_TEXT = {".html", ".ipynb", ".md", ".txt", ".csv", ".tsv", ".tex", ".js", ".json", ".svg", ".css"}
_SHIPPED = "*.py", "*.yml", "*.ipynb", "*.md"
_SHORTEST, _SHORTEST_NUMBER = 5, 6  # characters; anything shorter would turn up by chance


def check_publishable(run: Run, files: Mapping[str, Path], own_files: Iterable[str]) -> None:
    """`files` are by their name in the book. Of `_static`, all but `own_files` is the theme's."""
    texts = {name: _text_of(path) for name, path in files.items()}
    theme = {name for name in texts if name.startswith("_static/")} - set(own_files)
    pages = {name: text for name, text in texts.items() if name not in theme}
    identifiers = [
        one
        for one in run.scans.participant_id.unique()
        if len(one) >= (_SHORTEST_NUMBER if one.isdigit() else _SHORTEST)
    ]
    named = {name: _named_in(text, identifiers) for name, text in pages.items()}
    usual = _in_every_book(texts[name] for name in theme) if any(named.values()) else set()
    places, problems = _local_paths(run), Problems()
    for name, text in pages.items():
        found = [f"the identifier {one!r}" for one in named[name] if one.casefold() not in usual][
            :3
        ]
        found += [f"the local path {path}" for path in places if _holds(text, path)]
        if name.endswith((".html", ".csv", ".tsv")) and "participant_id" in _CODE.sub("", text):
            found.append("the column participant_id, and so a row for each person")
        if name.startswith("_downloads/") and files[name].suffix not in {*_TEXT, ".png"}:
            found.append("a linked file that cannot be searched, as a CSV could")
        problems.extend(f"html/{name}: it would hold {what}." for what in found)
    if problems:
        raise InputError(
            *problems[:20],
            "The book was not written, since it is not safe to publish. Take that out of the "
            "study's names and credits, or out of your own chapters.",
        )


def _text_of(path: Path) -> str:
    if path.suffix == ".png":
        with PIL.Image.open(path) as image:
            return "\n".join(value for value in image.info.values() if isinstance(value, str))
    if path.suffix not in _TEXT:
        return ""
    text = html.unescape(_BASE64.sub(" ", path.read_text(encoding="utf-8", errors="replace")))
    return re.sub(r"[{}\\]", "", text) if path.suffix == ".tex" else text


def _in_every_book(theme: Iterable[str]) -> set[str]:
    """Words and numbers that tell nothing, even if someone's identifier is one of them."""
    folders = PACKAGE / "report", TEMPLATE / "notebooks", TEMPLATE / "book"
    paths = (path for folder in folders for kind in _SHIPPED for path in folder.glob(kind))
    texts = *theme, *(path.read_text(encoding="utf-8") for path in paths)
    return {word for text in texts for word in _WORD.findall(text.casefold())}


def _named_in(text: str, identifiers: list[str]) -> list[str]:
    text = text.casefold().replace("\\n", " ")
    words = set(_WORD.findall(text))
    likely = (one for one in identifiers if words.issuperset(_WORD.findall(one.casefold())))
    return [one for one in likely if _holds(text, one.casefold())]


def _holds(text: str, part: str) -> bool:
    """Not within a longer word or number, nor after a decimal point or a CSS colour's #."""
    colour = "(?<!#)" * bool(re.fullmatch("[0-9a-f]{6}", part))
    alone = rf"(?<![^\W_])(?<!\d\.){colour}{re.escape(part)}(?![^\W_])"
    return part in text and bool(re.search(alone, text))


def _local_paths(run: Run) -> set[str]:
    """The first two folders of every place that the run read or wrote."""
    paths = [run.study.file, run.outputs.folder, PACKAGE, Path(sys.prefix), Path.home()]
    paths += [*run.scans.image, *run.scans.segmentation, *run.scans.raw.dropna()]
    return {str(Path(*path.parts[:3])) for path in paths if len(path.parts) > 2}
