"""The rows of a table's file, a few at a time: delimited text, or the sheets of an xlsx."""

import csv
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from adlib.errors import InputError, reading

# NACC's whole export, of some 200,000 rows and 2,000 columns, is the largest that we know of.
MAX_MB, MAX_XLSX_MB, MAX_ROWS = 4000, 1000, 1_000_000
Rows = Iterator[tuple[int, list[str]]]
_END = "\3"  # a last line, which an open quote would swallow


def readings(path: Path) -> dict[str, Callable[[], Rows]]:
    """Each way to read the file as numbered rows: by its separator, or by its sheet's name."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this format is not supported. Save it as .xlsx or 'CSV UTF-8'.")
    if not is_workbook(path):
        return {separator: partial(_text_rows, path, separator) for separator in ",;\t| "}
    with reading(path, MAX_MB):
        book = _workbook(path)
    names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    book.close()
    return {name: partial(_sheet_rows, path, name) for name in names}


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _text_rows(path: Path, separator: str) -> Rows:
    with reading(path, MAX_MB), path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(chain(file, [_END]), delimiter=separator, skipinitialspace=True)
        try:
            start = 1
            for row in reader:
                if row and row[-1].endswith(_END):
                    if row == [_END]:
                        return
                    raise InputError(f"{path}, row {start}: a quote here is not closed. Close it.")
                yield reader.line_num, row
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}. Check its quotes.") from None


def _workbook(path: Path) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist()) / 1e6
        if size > MAX_XLSX_MB:
            raise InputError(
                f"{path}: unpacked, it is past the limit of {MAX_XLSX_MB:,} MB. Save it as CSV."
            )
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            return openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError):
        raise _broken(path) from None


def _broken(path: Path) -> InputError:
    return InputError(f"{path}: this is not a whole, unlocked xlsx file. Save it again.")


def _sheet_rows(path: Path, name: str) -> Rows:
    book = _workbook(path)
    try:
        book[name].reset_dimensions()  # some programs state them wrongly, which would drop rows
        for number, row in enumerate(book[name].iter_rows(), start=1):
            yield number, [_as_shown(cell) for cell in row]
    except (zipfile.BadZipFile, SyntaxError):
        raise _broken(path) from None
    finally:
        book.close()


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    if type(value) in (int, float) and value == int(value):
        # The identifier 007 can be stored as 7, with the format 000.
        width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(width)
    return "" if value is None else str(value)
