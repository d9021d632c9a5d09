"""A cohort's table: who was scanned, when, and with what diagnosis."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from adlib.data.tables import MISSING, fold_name, read_numbers, read_table
from adlib.errors import InputError, Problems, suggestion

COLUMNS = ("participant_id", "session_id", "diagnosis", "age", "sex", "site", "split")
# For each coded column, its values and the ways that people write them.
_SPELLINGS = {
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
_BASELINE_SESSIONS = {"bl", "baseline", "sc", "screening"}


@dataclass(frozen=True)
class CohortTable:
    """Indexed by the file's line numbers.

    `cells` is the text as written. `visits` counts all of a person's rows, those left out too.
    """

    scans: pd.DataFrame
    cells: pd.DataFrame
    visits: pd.Series
    left_out: dict[str, int]


def read_cohort(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    codes: Mapping[str, Mapping[str, str]] | None = None,
) -> pd.DataFrame:
    """A row per usable scan: participant_id, session_id, diagnosis ("AD" or "CN"), age and sex.

    `site` and `split` follow if the table has them. `columns` maps these names to the table's
    own, and `codes` maps its values to ours, as in `{"diagnosis": {"1": "CN", "2": "AD"}}`.
    """
    return read_cohort_table(Path(path), columns or {}, codes or {}).scans.reset_index(drop=True)


def read_cohort_table(
    path: Path, columns: Mapping[str, str], codes: Mapping[str, Mapping[str, str]]
) -> CohortTable:
    problems = Problems(
        f"{path}: `{section}:` names {name!r}, which is not one of {', '.join(known)}."
        for section, given, known in (("columns", columns, COLUMNS), ("codes", codes, _SPELLINGS))
        for name in given
        if name not in known
    )
    problems.raise_any()
    cells = _read_cells(path, columns)
    scans = pd.DataFrame({name: cells.get(fold_name(name), "") for name in COLUMNS})
    with problems.gather():
        scans["age"] = _ages(path, scans[["age"]])
    for name in _SPELLINGS:
        with problems.gather():
            scans[name] = _decode(path, scans[name], codes.get(name, {}))
    problems.extend(_identity_problems(path, scans))
    problems.raise_any()

    # Stability is judged on the whole history, before any visit is dropped.
    reasons = {
        "No diagnosis": scans.diagnosis.isna(),
        "Diagnosis changed between visits": (
            scans.groupby("participant_id").diagnosis.transform("nunique") > 1
        ),
        "Neither AD nor CN": scans.diagnosis == "other",
    }
    kept, left_out = pd.Series(True, index=scans.index), {}
    for reason, applies in reasons.items():
        left_out[reason] = int((kept & applies).sum())
        kept &= ~applies
    if not kept.any():
        raise InputError(f"{path}: nobody is AD or CN at every visit. Check the diagnoses.")
    absent = [name for name in ("site", "split") if name not in cells]
    visits = scans.groupby("participant_id").participant_id.transform("size")
    return CohortTable(scans[kept].drop(columns=absent), cells[kept], visits[kept], left_out)


def _read_cells(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    required = {name: name for name in ("participant_id", "diagnosis")} | dict(columns)
    mapping = ", or map yours in the study file: `columns: {participant_id: its name}`"
    cells = read_table(path, header_has=list(required.values()), or_else=mapping)
    Problems(
        f"{path}: there is no column {theirs!r}.{suggestion(fold_name(theirs), cells.columns)} "
        f"Rename the column, or name it in the study file: `columns: {{{ours}: its name}}`."
        for ours, theirs in required.items()
        if fold_name(theirs) not in cells
    ).raise_any()
    return cells.assign(**{fold_name(a): cells[fold_name(b)] for a, b in required.items()})


def _ages(path: Path, cells: pd.DataFrame) -> pd.Series:
    ages = read_numbers(path, cells).age
    ages = ages.mask(ages.isin([-1, -4]))  # ADNI's and AIBL's codes for a missing value
    Problems(
        f"{path}, row {line}: {age:g} is not an age. Give years, or leave the cell empty."
        for line, age in ages[(ages < 0) | (ages > 125)].items()
    ).raise_any()
    return ages


def _decode(path: Path, cells: pd.Series, codes: Mapping[str, str]) -> pd.Series:
    values = _SPELLINGS[str(cells.name)]
    known = {spelling: value for value, written in values.items() for spelling in written.split()}
    stated = {str(code).casefold(): meaning for code, meaning in codes.items()}
    decoded, problems = {}, Problems()
    for cell, lines in cells.groupby(cells).groups.items():
        meaning = stated.get(cell.casefold(), cell)
        decoded[cell] = known.get(fold_name(meaning))
        # A query, as in `AD?`, is not a spelling.
        if (decoded[cell] is None or "?" in meaning) and meaning.casefold() not in MISSING:
            more = f" and {len(lines) - 1} more" if len(lines) > 1 else ""
            problems.append(
                f"{path}, row {lines[0]}{more}: the {cells.name} {meaning!r} is unknown. Correct "
                f"it, or state its meaning ({', '.join(values)}) under the cohort in the study "
                f"file: `codes: {{{cells.name}: {{{cell!r}: {next(iter(values))}}}}}`."
            )
    problems.raise_any()
    return cells.map(decoded).astype("str")


def _identity_problems(path: Path, scans: pd.DataFrame) -> list[str]:
    problems = [
        f"{path}, row {line}: there is no participant_id. Fill it in, or remove the row."
        for line in scans.index[scans.participant_id == ""]
    ]
    named = scans[scans.participant_id != ""]
    for _, rows in named.groupby(named.participant_id.str.casefold()):
        person = rows.participant_id.iloc[0]
        where = f"{path}, rows {', '.join(map(str, rows.index))}: participant {person!r}"
        if rows.participant_id.nunique() > 1:
            problems.append(f"{where} is spelt in more than one case. Use one spelling.")
        if rows.session_id.duplicated().any():
            problems.append(f"{where} has one visit twice. Give each scan its own session_id.")
        if len(splits := set(rows.split.dropna()) - {""}) > 1:
            problems.append(
                f"{where} is in two splits ({' and '.join(sorted(splits))}), which leaks "
                "information. Put all of a person's scans in one split."
            )
    return problems


def in_visit_order(scans: pd.DataFrame) -> pd.DataFrame:
    """Sort by participant, then by age if all their ages are known, then by session."""

    def natural(session: str) -> str:
        if fold_name(session).removeprefix("ses") in _BASELINE_SESSIONS:
            return ""
        return re.sub(r"\d+", lambda number: number[0].zfill(12), session.casefold())

    dated = scans.age.notna().groupby(scans.participant_id).transform("all")
    keys = scans.assign(age=scans.age.where(dated, 0), session_id=scans.session_id.map(natural))
    return scans.loc[keys.sort_values(["participant_id", "age", "session_id"]).index]
