"""A book's sources: those that adlib ships, or a user's own copy of them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import yaml

from adlib.code_digest import PACKAGE
from adlib.errors import InputError, Problems, read_text
from adlib.study import Study

# A wheel carries the notebooks inside the package; a checkout has them beside it.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
_CONTENTS, _FOR_AUDITS = "_toc.yml", "_audit_toc.yml"
_PICTURES = ".png", ".jpg", ".jpeg", ".svg", ".gif"


@dataclass(frozen=True)
class Chapters:
    """`files` go into the book as they are, and `notebooks` are executed. Both are by name."""

    config: dict[str, Any]
    files: dict[str, Path]
    notebooks: dict[str, Path]
    helpers: dict[str, Path]  # what else lies beside the notebooks, for them to import or read


def files_in(folder: Path) -> dict[str, Path]:
    """By relative path, without hidden files and Python's caches."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {
        name.as_posix(): path
        for name, path in paths.items()
        if not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }


def read_chapters(study: Study) -> Chapters:
    folder = study.path(study.book) if study.book else TEMPLATE
    contents = folder / "book" / (_FOR_AUDITS if study.audit else _CONTENTS)
    if not contents.is_file():
        raise InputError(f"{contents}: there is no such file. `adlib notebooks` writes a `book:`.")
    files, beside = (
        files_in(folder / "book") | {_CONTENTS: contents},
        files_in(folder / "notebooks"),
    )
    files.pop(_FOR_AUDITS, None)
    notebooks, problems = {}, Problems()
    for page in _pages(_read_yaml(contents)):
        name = "audit" if study.audit and page == "index" else page
        if "/" not in page and (path := beside.get(f"{name}.ipynb")):
            notebooks[page] = path
        elif f"{page}.md" not in files:
            problems.append(
                f"{contents}: it lists {page!r}. Add notebooks/{Path(page).name}.ipynb under that "
                f"name alone, or book/{page}.md, or remove the line."
            )
    problems.raise_any()
    helpers = {name: p for name, p in beside.items() if p.suffix != ".ipynb" and "/" not in name}
    pictures = {name: path for name, path in beside.items() if path.suffix.lower() in _PICTURES}
    return Chapters(_read_yaml(folder / "_config.yml"), pictures | files, notebooks, helpers)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(read_text(path)))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path}: this is not valid YAML. {error}") from None


def _pages(entry: Any) -> Iterator[str]:
    for key, value in entry.items() if isinstance(entry, dict) else enumerate(entry):
        if key in ("root", "file"):
            yield str(value).removesuffix(".ipynb").removesuffix(".md")
        elif isinstance(value, dict | list):
            yield from _pages(value)


def copy_chapters(study: Study, folder: Path, out: Path) -> None:
    """An editable copy, whose notebooks open this study and share the store under `out`."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: this already holds files. Name a new or empty folder.")
    sources = {"_config.yml": TEMPLATE / "_config.yml"} | {
        f"{part}/{name}": path
        for part in ("book", "notebooks")
        for name, path in files_in(TEMPLATE / part).items()
    }
    places = (
        os.path.relpath(p.resolve(), folder.resolve() / "notebooks") for p in (study.file, out)
    )
    parameters = "study = {!r}\nout = {!r}".format(*places)
    for name, source in sources.items():
        (copy := folder / name).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.read_bytes())
        if copy.suffix == ".ipynb":
            notebook = nbformat.read(copy, as_version=4)
            for cell in notebook.cells:
                if cell.source.startswith("study = "):
                    cell.source = parameters
            nbformat.write(notebook, copy)
