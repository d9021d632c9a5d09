"""Numbers and dates as people write them. What could be read two ways is refused."""

import re
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.errors import InputError

MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", ".", "?", "unknown"}
NOT_COLLECTED = {"-1", "-4"}  # the codes of ADNI, AIBL and NACC


def read_numbers(path: Path, cells: pd.DataFrame, *, large: bool = False) -> pd.DataFrame:
    """The cells as floats, with NaN where one is missing.

    `1,234` could be either of two numbers, so it follows the decimal mark that the other cells
    use. Where they show none, a comma is refused, and so is a point if the values can be `large`.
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
        elif len(set(found.values())) == 1 or not (large or "," in cell or "," in marks):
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


def read_dates(path: Path, cells: pd.Series, *, american: bool = False) -> pd.Series:
    """With NaT where one is missing.

    01/02/2020 follows the column's other dates. Where they do not settle it, it is refused unless
    the table's source is known to be `american`.
    """
    known = cells[~cells.str.casefold().isin(MISSING | NOT_COLLECTED)]
    written = known.str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True)

    def parsed(*formats: str) -> pd.Series:
        tried = [pd.to_datetime(written, format=each, errors="coerce") for each in formats]
        return reduce(pd.Series.fillna, (dates.astype("datetime64[s]") for dates in tried))

    plain = "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y"
    month_first = parsed("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y", *plain)
    day_first = parsed("%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y", *plain)
    dates = day_first if day_first.count() > month_first.count() else month_first
    faults = dict.fromkeys(dates.index[dates.isna()], "is not a date like the others")
    if not faults and not american and day_first.count() == month_first.count():
        faults = dict.fromkeys(dates.index[day_first != month_first][:1], "could be read two ways")
    if faults:
        raise InputError(
            *(
                f"{path}, row {row}: {cells[row]!r} {fault}. Write dates as 2020-12-31."
                for row, fault in faults.items()
            )
        )
    return dates.reindex(cells.index)
