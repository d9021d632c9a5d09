"""A cohort's cells, from its table and from those that go with it, and whose table it is."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from adlib.data.sources import Source, sources
from adlib.data.tables import fold_name, read_table
from adlib.errors import InputError, Problems, suggestion

_DIAGNOSES = "diagnosis", "baseline_diagnosis"
_OF_A_PERSON = "sex", "birth_year", "baseline_age", "baseline_diagnosis"


def read_cells(
    path: Path, columns: Mapping[str, str], also: Collection[str], joined: Sequence[Path]
) -> tuple[pd.DataFrame, Source]:
    """The columns that any source or the study names, and those `also` asked for."""
    known = sources("cohorts")
    named = ["participant_id", *columns.values(), *(c for s in known for c in s.columns())]
    keep = [*named, *also]
    mapping = ", or map yours in the study file: `columns: {participant_id: its name}`"
    cells = read_table(path, header_has=[*named, "subject"], keep=keep, or_else=mapping)
    header = cells.attrs.pop("header")
    if path.stem == "participants" and "participantid" in cells and "sessionid" not in cells:
        cells = _with_sessions(path, cells, keep, fold_name(columns.get("diagnosis", "diagnosis")))
    source = next((s for s in known if s.fits(cells, *_DIAGNOSES)), known[0]).mapped(columns)
    for other in joined:
        cells = _join(cells, other, source, keep)
    required = dict(columns)
    for name, fields in {"participant_id": ["participant_id"], "diagnosis": _DIAGNOSES}.items():
        if not set(source.columns(*fields)) & set(cells):
            required.setdefault(name, name)
    lacking = {ours: theirs for ours, theirs in required.items() if fold_name(theirs) not in cells}
    if lacking and any(listing.fits(header, "date") for listing in sources("images")):
        raise InputError(
            f"{path}: this lists images, and any group in it is the one at enrolment. Name it "
            "under `images:`, with a table of each visit's diagnosis under `table:`."
        )
    Problems(
        f"{path}: there is no column {theirs!r}.{suggestion(fold_name(theirs), header)} Rename "
        f"the column, or name it in the study file: `columns: {{{ours}: its name}}`."
        for ours, theirs in lacking.items()
    ).raise_any()
    return cells, source


def _with_sessions(
    path: Path, people: pd.DataFrame, keep: list[str], diagnosis: str
) -> pd.DataFrame:
    """BIDS keeps each person's visits in a file of their own. Rows are named by file and line."""
    files = {p: path.parent / f"{p}/{p}_sessions.tsv" for p in people.participantid}
    if diagnosis in people or not any(file.is_file() for file in files.values()):
        return people
    rows, problems = {}, Problems()
    for line, person in people.to_dict("index").items():
        if not (file := files[person["participantid"]]).is_file():
            rows[str(line)] = person
            continue
        # An age in participants.tsv is not that of every visit.
        person = {"agebl": person.pop("age", "")} | person
        with problems.gather():
            visits = read_table(file, header_has=["session_id"], keep=keep).to_dict("index")
            rows |= {f"{n} of {file.name}": person | visit for n, visit in visits.items()}
    problems.raise_any()
    return pd.DataFrame.from_dict(rows, "index").fillna("").astype(str)


def _join(cells: pd.DataFrame, path: Path, source: Source, keep: list[str]) -> pd.DataFrame:
    """Add the columns of another table of the same people, by visit where they can change."""
    identifiers = source.columns("participant_id")
    other = read_table(path, header_has=identifiers, keep=keep)
    person, session = (
        [column for column in source.columns(name) if column in cells and column in other][:1]
        for name in ("participant_id", "session_id")
    )
    if not person or not other[person[0]].isin(cells[person[0]]).any():
        raise InputError(f"{path}: it shares no participant with the cohort's table. Check it.")
    constant = source.columns(*_OF_A_PERSON)
    for column in other.columns.difference(cells.columns):
        keys = person + session * (column not in constant)
        filled = other[~other[column].isin(["", "-1", "-4"])].drop_duplicates([*keys, column])
        # Where the table disagrees with itself, the value is unknown.
        agreed = filled.drop_duplicates(keys, keep=False).set_index(keys)[column]
        cells = cells.join(agreed, keys).fillna("")
    return cells
