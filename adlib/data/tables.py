"""Delimited text as people save it: any separator, a title above the header, decimal commas."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.errors import InputError, Problems, read_text

MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", ".", "?", "unknown"}


def fold_name(name: str) -> str:
    """A name without case or punctuation: `Participant ID` matches `participant_id`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_table(path: Path, *, header_has: Collection[str], or_else: str = "") -> pd.DataFrame:
    """Stripped text cells under folded column names, indexed by line number.

    The header is the first row of two or more cells that names any of `header_has`.
    """
    text = read_text(path)
    wanted = {fold_name(name) for name in header_has}
    for separator in ",;\t|":
        rows = _split(path, text, separator)
        for line, cells in rows.items():
            header = [fold_name(cell) for cell in cells]
            if wanted.intersection(header) and sum(map(bool, header)) > 1:
                body = {n: row for n, row in rows.items() if n > line and row != cells}
                return _under_header(path, header, body)
    raise InputError(
        f"{path}: found no header row with a column {next(iter(header_has))!r} beside others. "
        f"Name a column so{or_else}. Separate columns with commas, semicolons or tabs."
    )


def _split(path: Path, text: str, separator: str) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: {error}. Check its quotes.") from None
    return {line: row for line, row in rows if any(row) and not row[0].startswith("# ")}


def _under_header(path: Path, header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    named = {position: name for position, name in enumerate(header) if name}
    problems = Problems(
        f"{path}: the column {name!r} appears twice. Remove or rename one."
        for name in named.values()
        if header.count(name) > 1
    )
    for line, row in rows.items():
        if any(row[max(named) + 1 :]):
            problems.append(
                f"{path}, row {line}: there are more cells than columns. Put quotes round a "
                "value that holds the separator."
            )
        if any(cell.count("\n") and len(row) < len(named) for cell in row):
            problems.append(f"{path}, row {line}: a quote opened above is not closed. Close it.")
    if not rows:
        problems.append(f"{path}: there are no rows under the header. Export the table again.")
    problems.raise_any()
    cells = [[row[i] if i < len(row) else "" for i in named] for row in rows.values()]
    return pd.DataFrame(cells, index=list(rows), columns=list(named.values()), dtype=str)


def read_numbers(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """The cells as floats, with NaN where one is missing.

    `1,234` could be either of two numbers, so it follows the decimal mark that the other cells
    use. Where they show none, a point is a decimal point and a comma is refused.
    """
    written = {cell: re.sub(r"[\s'’]", "", cell) for cell in pd.unique(cells.to_numpy().ravel())}
    readings = {cell: _readings(text) for cell, text in written.items()}
    marks = {next(iter(found)) for found in readings.values() if len(found) == 1}
    values, faults = {}, {}
    for cell, found in readings.items():
        usable = set(found) & marks if len(found) > 1 else set(found)
        if cell.casefold() in MISSING:
            values[cell] = np.nan
        elif not found:
            faults[cell] = "is not a number. Correct it, or leave the cell empty"
        elif len(usable) == 1:
            values[cell] = found[usable.pop()]
        elif "," not in cell and "," not in marks:
            values[cell] = found["."]
        else:
            faults[cell] = "could be read two ways. Save the table without thousands separators"
    if faults:
        stacked = cells.stack()
        raise InputError(
            *(
                f"{path}, row {line}, column {column!r}: {cell!r} {faults[cell]}."
                for (line, column), cell in stacked[stacked.isin(faults)].items()
            )
        )
    return cells.map(values.get).astype(float)


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that fits it."""
    found = {}
    for mark, group in (".,", ",."):
        whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
        if re.fullmatch(rf"[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d\d?)?", text):
            found[mark] = float(text.replace(group, "").replace(mark, "."))
    return found
