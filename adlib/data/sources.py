"""Recognising a table by its columns, and reading its fields as `sources.yml` describes them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path

import pandas as pd
import yaml

from adlib.data.tables import fold_name
from adlib.data.values import MISSING, NOT_COLLECTED, read_dates, read_numbers
from adlib.errors import Problems

Codes = Mapping[str, str]
# For each coded field, its values and the ways that people write them.
SPELLINGS = {
    "diagnosis": {
        "AD": "ad dementia demented alzheimer alzheimers alzheimersdisease probablead",
        "CN": "cn control controls hc nc nl cu normal healthy healthycontrol cognitivelynormal "
        "nondemented",
        "other": "other mci emci lmci smci pmci smc scd ftd dlb converted",
    },
    "sex": {"F": "f female woman w", "M": "m male man", "other": "other o x"},
    "split": {
        "train": "train training",
        "validation": "validation val valid",
        "test": "test testing",
    },
}


@dataclass(frozen=True)
class Source:
    name: str
    marks: list[str]
    fields: dict[str, dict[str, Codes]]
    patterns: dict[str, str] = field(default_factory=dict)
    fills_gaps: bool = False
    repeats_visits: bool = False
    american_dates: bool = False

    def columns(self, *names: str) -> list[str]:
        """The folded columns behind these fields, or else behind all of them."""
        written = (column for name in names or self.fields for column in self.fields.get(name, {}))
        return [fold_name(part) for column in written for part in column.split("+")]

    def fits(self, header: Collection[str], *needed: str) -> bool:
        """Whether a table has the marks, a participant, and one of the `needed` fields."""
        groups = [[fold_name(mark)] for mark in self.marks]
        groups += [self.columns("participant_id"), self.columns(*needed)]
        return all(any(column in header for column in group) for group in groups)

    def mapped(self, columns: Mapping[str, str]) -> "Source":
        """With a study's own `columns`. Its own diagnosis is taken as it stands."""
        dropped = ("baseline_diagnosis", "earlier_diagnosis", "cause") * ("diagnosis" in columns)
        fields = {name: found for name, found in self.fields.items() if name not in dropped}
        fields |= {name: {fold_name(column): {}} for name, column in columns.items()}
        patterns = {name: found for name, found in self.patterns.items() if name not in columns}
        return replace(self, fields=fields, patterns=patterns)


@cache
def sources(kind: str) -> list[Source]:
    """Of `cohorts` or of `images`."""
    written = yaml.load(Path(__file__).with_suffix(".yml").read_bytes(), yaml.BaseLoader)[kind]
    return [Source(name, **facts) for name, facts in written.items()]


@dataclass(frozen=True)
class Fields:
    """One table's fields. `codes` are the study's, and go before the source's."""

    path: Path
    cells: pd.DataFrame
    source: Source
    codes: Mapping[str, Codes] = field(default_factory=dict)

    def _columns(self, name: str) -> list[tuple[pd.Series, Codes]]:
        found = []
        for column, codes in self.source.fields.get(name, {}).items():
            parts = [fold_name(part) for part in column.split("+")]
            if set(parts) <= set(self.cells):
                first, *others = (self.cells[part] for part in parts)
                joined = first.str.cat(others, "-") if others else first
                found.append((joined.mask(first.isin(NOT_COLLECTED), ""), codes or {}))
        return found

    def has(self, name: str) -> bool:
        return bool(self._columns(name))

    def text(self, name: str) -> pd.Series:
        """As written, and empty where it is missing."""
        text = pd.Series("", self.cells.index, str, name)
        for cells, _ in self._columns(name):
            text = text.mask(text == "", cells)
        pattern = self.source.patterns.get(name)
        return text.str.extract(pattern, expand=False).fillna("") if pattern else text

    def numbers(self, name: str) -> pd.Series:
        # BIDS writes every age above 88 as 89+.
        values = read_numbers(self.path, self.text(name).str.removesuffix("+").to_frame())[name]
        return values.mask(values.isin([-1, -4]))

    def dates(self) -> pd.Series:
        return read_dates(self.path, self.text("date"), american=bool(self.source.american_dates))

    def coded(self, name: str, kind: str | None = None) -> pd.Series:
        """One of the SPELLINGS of `kind`, which is by default the field's name, or else NaN."""
        kind, problems, found = kind or name, Problems(), []
        for cells, codes in self._columns(name):
            # A cause and a change have codes of their own, which are not those of a diagnosis.
            apart = codes and name in ("cause", "earlier_diagnosis")
            own = {} if apart else self.codes.get(kind, {})
            with problems.gather():
                found.append(_decode(self.path, cells, kind, {**codes, **own}))
        problems.raise_any()
        return reduce(pd.Series.fillna, found, pd.Series(None, self.cells.index, "str"))


def _code(written: object) -> str:
    """Once through pandas or a German spreadsheet, 1 is 1.0 and 0.5 is 0,5."""
    text = str(written).casefold()
    return f"{float(text.replace(',', '.')):g}" if re.fullmatch(r"-?\d*[.,]\d+", text) else text


def _decode(path: Path, cells: pd.Series, kind: str, codes: Codes) -> pd.Series:
    values = SPELLINGS[kind]
    known = {spelling: value for value, written in values.items() for spelling in written.split()}
    stated = {_code(code): meaning for code, meaning in codes.items()}
    decoded, problems = {}, Problems()
    for cell, lines in cells.groupby(cells).groups.items():
        meaning = stated.get(_code(cell), stated.get("*", cell))
        decoded[cell] = known.get(fold_name(meaning))
        # A query, as in `AD?`, is not a spelling.
        unknown = decoded[cell] is None or "?" in meaning
        if unknown and _code(meaning) not in {*MISSING, *NOT_COLLECTED, "~"}:
            more = f" and {len(lines) - 1} more" if len(lines) > 1 else ""
            problems.append(
                f"{path}, row {lines[0]}{more}: the {kind} {meaning!r} is unknown. Correct it, or "
                f"state its meaning ({', '.join(values)}) under the cohort in the study file: "
                f"`codes: {{{kind}: {{{cell!r}: {next(iter(values))}}}}}`."
            )
    problems.raise_any()
    return cells.map(decoded).astype("str")
