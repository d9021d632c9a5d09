"""Tables as people save them: any separator or sheet, a title above the header, stray cells."""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pandas as pd

from adlib.data.sheets import MAX_ROWS, Rows, is_workbook, readings
from adlib.errors import InputError, Problems

FIRST_COLUMN = "firstcolumn"  # its name, if the header gives it none
_ROWS_ABOVE_HEADER = 100


def fold_name(name: str) -> str:
    """A name without case or punctuation: `Participant ID` matches `participant_id`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_table(
    path: Path,
    *,
    header_has: Collection[str],
    keep: Collection[str] | None = None,
    or_else: str = "",
    whole_rows: bool = False,
) -> pd.DataFrame:
    """Stripped text cells under folded column names, indexed by row number.

    The header is the row of two or more cells that names most of `header_has`. With `keep`, only
    those columns are held, and `attrs["header"]` names them all. With `whole_rows`, a row may not
    end early.
    """
    wanted, ways, found, faults = set(map(fold_name, header_has)), readings(path), {}, Problems()
    for name, rows in ways.items():
        with faults.gather():  # quotes that are sound under one separator may not be under another
            found[name] = _best_header(rows(), wanted)
    matches = max((count for count, _ in found.values()), default=0)
    if not matches:
        faults.raise_any()
        raise InputError(
            f"{path}: found no header row with a column {next(iter(header_has))!r} beside others. "
            f"Name a column so{or_else}. Separate columns with commas, semicolons or tabs."
        )
    best, *rivals = (name for name, (count, _) in found.items() if count == matches)
    if rivals and is_workbook(path):
        raise InputError(
            f"{path}: the sheets {best!r} and {rivals[0]!r} could each be the table. Hide one, or "
            "save the right one in a file of its own."
        )
    kept = (row for row in ways[best]() if row[0] >= found[best][1])
    return _under_header(path, kept, keep, whole_rows)


def _best_header(rows: Rows, wanted: set[str]) -> tuple[int, int]:
    """How many of the names it has, and its row."""
    best = 0, 0
    for line, row in islice(rows, _ROWS_ABOVE_HEADER):
        names = set(map(fold_name, filter(None, row))) - {""}
        if len(names) > 1 and not row[0].startswith("# ") and len(names & wanted) > best[0]:
            best = len(names & wanted), line
    return best


def _under_header(
    path: Path, rows: Rows, keep: Collection[str] | None, whole_rows: bool
) -> pd.DataFrame:
    _, first = next(rows)
    header = [fold_name(first[0]) or FIRST_COLUMN, *map(fold_name, first[1:])]
    width = max(place for place, name in enumerate(header) if name) + 1
    kept = set(header if keep is None else map(fold_name, keep)) - {""}
    places = [place for place, name in enumerate(header) if name in kept]
    problems = Problems(
        f"{path}: the column {name!r} appears twice. Remove or rename one."
        for name in sorted(kept)
        if header.count(name) > 1
    )
    cells = {}
    for line, row in rows:
        if line > MAX_ROWS:
            raise InputError(f"{path}: it is past the limit of {MAX_ROWS:,} rows. Export fewer.")
        if not any(map(str.strip, row)) or row[0].startswith("# ") or row == first:
            continue
        if any(map(str.strip, row[width:])):
            problems.append(
                f"{path}, row {line}: there are more cells than columns. Put quotes round a "
                "value that holds the separator."
            )
        is_short = len(row) < width and not is_workbook(path)
        if is_short and "\n" in row[-1]:
            problems.append(f"{path}, row {line}: a quote opened above is not closed. Close it.")
        elif is_short and whole_rows:
            problems.append(
                f"{path}, row {line}: there are fewer cells than columns. Keep an empty cell for "
                "each missing value, or copy the file again."
            )
        cells[line] = [row[place].strip() if place < len(row) else "" for place in places]
    if not cells:
        problems.append(f"{path}: there are no rows under the header. Export the table again.")
    problems.raise_any()
    table = pd.DataFrame(cells.values(), list(cells), [header[p] for p in places], dtype=str)
    table.attrs["header"] = frozenset(header)
    return table
