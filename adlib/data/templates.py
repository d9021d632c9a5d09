"""Paths with `{column}` in them, filled from a cohort's table."""

import glob
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pandas as pd

from adlib.data.tables import fold_name
from adlib.data.visits import unpadded
from adlib.errors import InputError, Problems, suggestion

_FIELD = re.compile(r"\{([^{}]*)\}")
_STAR = "\1"  # stands for the template's own *, since one in a cell is only text


def columns_in(*templates: str | None) -> list[str]:
    return [name for template in templates for name in _FIELD.findall(template or "")]


def fill(
    template: str, cells: pd.DataFrame, place: Callable[[str], Path], table: Path
) -> pd.Series:
    """A path for each row. A `*` may match one thing at most."""
    for name in columns_in(template):
        if fold_name(name) not in cells:
            raise InputError(
                f"{table}: the path {template!r} needs a column {name!r}, which this table lacks."
                + (suggestion(fold_name(name), cells.columns) or " Add it, or correct the path.")
            )
    texts, problems = pd.Series("", cells.index, object), Problems()
    for place_in_template, part in enumerate(_FIELD.split(template)):
        is_name = place_in_template % 2
        texts += cells[fold_name(part)].astype(object) if is_name else part.replace("*", _STAR)

    def matched(text: str) -> Path:
        path = str(place(text))
        pattern = glob.escape(path).replace(_STAR, "*")
        found = sorted(glob.glob(pattern)) if _STAR in path else []  # noqa: PTH207
        if len(found) > 1:
            problems.append(f"{found[0]} and {found[1]}: both match {template!r}. Narrow it.")
        return Path(found[0] if found else path.replace(_STAR, "*"))

    paths = texts.map(matched)
    problems.raise_any()
    return paths


def lookalikes(absent: pd.Series, present: pd.Series) -> pd.Series:
    """For those absent paths that have one, a path that differs in case or leading zeros alone."""
    claimed = {part for path in present for part in (path, *path.parents)}

    @cache
    def entries(folder: Path) -> dict[str, Path]:
        return {unpadded(p.name): p for p in folder.glob("*") if p not in claimed}

    def lookalike(path: Path) -> Path | None:
        first = [part for part in (path, *path.parents) if not part.exists()][-1]
        if first.is_symlink():
            return None
        return entries(first.parent).get(unpadded(first.name))

    return absent.map(lookalike).dropna()
