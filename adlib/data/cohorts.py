"""A cohort's table: who was seen, when, and with what diagnosis."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from adlib.data.cohort_files import read_cells
from adlib.data.sources import SPELLINGS, Codes, Fields
from adlib.data.tables import fold_name
from adlib.data.visits import in_visit_order, months, session_key
from adlib.errors import InputError, Problems

COLUMNS = ("participant_id", "session_id", "diagnosis", "age", "sex", "site", "split")


@dataclass(frozen=True)
class CohortTable:
    """Indexed by the file's row numbers.

    `fields.cells` is the text as written. `visits` counts all of a person's rows, those left out
    too.
    """

    scans: pd.DataFrame
    fields: Fields
    visits: pd.Series
    left_out: dict[str, int]

    @property
    def cells(self) -> pd.DataFrame:
        return self.fields.cells

    def leaving_out(self, reason: str, rows: pd.Series) -> "CohortTable":
        kept = ~rows.reindex(self.scans.index)
        fields, counted = replace(self.fields, cells=self.cells[kept]), {reason: int((~kept).sum())}
        return CohortTable(self.scans[kept], fields, self.visits[kept], self.left_out | counted)


def read_cohort(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    codes: Mapping[str, Codes] | None = None,
) -> pd.DataFrame:
    """A row per usable scan: participant_id, session_id, diagnosis ("AD" or "CN"), age and sex.

    `site` and `split` follow if the table has them. `columns` maps these names to the table's
    own, and `codes` maps its values to ours, as in `{"diagnosis": {"1": "CN", "2": "AD"}}`.
    """
    return read_cohort_table(Path(path), columns or {}, codes or {}).scans.reset_index(drop=True)


def read_cohort_table(
    path: Path,
    columns: Mapping[str, str],
    codes: Mapping[str, Codes],
    *,
    also: Collection[str] = (),
    joined: Sequence[Path] = (),
) -> CohortTable:
    """The visits of those who are AD, or CN, from their baseline on."""
    allowed = ("columns", columns, (*COLUMNS, "date")), ("codes", codes, SPELLINGS)
    problems = Problems(
        f"{path}: `{section}:` names {name!r}, which is not one of {', '.join(known)}."
        for section, given, known in allowed
        for name in given
        if name not in known
    )
    problems.raise_any()
    cells, source = read_cells(path, columns, also, joined)
    fields = Fields(path, cells, source.mapped({"split": columns.get("split", "split")}), codes)
    written = {name: fields.text(name) for name in COLUMNS}
    scans = pd.DataFrame(written)
    with problems.gather():
        scans["age"] = _ages(fields, scans.session_id)
    others = {}
    for name in SPELLINGS:
        with problems.gather():
            scans[name] = fields.coded(name)
    for name in ("cause", "baseline_diagnosis", "earlier_diagnosis"):
        with problems.gather():
            others[name] = fields.coded(name, "diagnosis")
    sessions = scans.session_id.map({s: session_key(s) for s in scans.session_id.unique()})
    problems.extend(_identity_problems(path, scans, None if source.repeats_visits else sessions))
    problems.raise_any()

    scans["diagnosis"], changed = _diagnoses(scans, pd.DataFrame(others), source.fills_gaps)
    named = {fold_name(name): text for name, text in written.items() if fields.has(name)}
    table = CohortTable(
        scans.drop(columns=[name for name in ("site", "split") if not fields.has(name)]),
        replace(fields, cells=cells.assign(**named)),
        scans.groupby("participant_id").participant_id.transform("size"),
        {},
    )
    table = table.leaving_out("No diagnosis", scans.diagnosis.isna())
    table = table.leaving_out("Diagnosis changed between visits", changed)
    table = table.leaving_out("Neither AD nor CN", scans.diagnosis == "other")
    if source.repeats_visits:
        again = table.scans.duplicated(["participant_id", "session_id"])
        table = table.leaving_out("Visit listed again", again)
    if table.scans.empty:
        raise InputError(f"{path}: nobody is AD or CN at every visit. Check the diagnoses.")
    return table


def _diagnoses(
    scans: pd.DataFrame, others: pd.DataFrame, fills_gaps: bool
) -> tuple[pd.Series, pd.Series]:
    """Each visit's, and whether the person's ever changed: judged before any visit is dropped."""
    person, at_baseline = scans.participant_id, scans.session_id.map(months) == 0
    diagnosis = scans.diagnosis.mask((scans.diagnosis == "AD") & (others.cause == "other"), "other")
    diagnosis = diagnosis.fillna(others.baseline_diagnosis.where(at_baseline))
    has_baseline = (at_baseline & diagnosis.notna()).groupby(person).transform("any")
    history = pd.concat(
        [diagnosis, others.earlier_diagnosis, others.baseline_diagnosis.mask(has_baseline)]
    )
    kinds = history.groupby(pd.concat([person] * 3).to_numpy()).nunique()
    if fills_gaps:  # but only between two diagnoses: after the last, the person may have changed
        ordered = diagnosis[in_visit_order(scans).index].groupby(person)
        diagnosis = diagnosis.fillna(ordered.ffill().where(ordered.bfill().notna()))
    return diagnosis, person.map(kinds) > 1


def _ages(fields: Fields, sessions: pd.Series) -> pd.Series:
    years = fields.numbers("years").fillna(fields.numbers("months") / 12)
    years = years.fillna(sessions.map(months) / 12)
    ages = fields.numbers("age").fillna(fields.numbers("baseline_age") + years)
    if fields.has("birth_year") and fields.has("date"):
        dates = fields.dates()  # a birthday is taken to be in the middle of its year
        now = dates.dt.year + dates.dt.day_of_year / 365.25
        ages = ages.fillna((now - fields.numbers("birth_year") - 0.5).round(1))
    Problems(
        f"{fields.path}, row {line}: {age:g} is not an age. Give years, or leave the cell empty."
        for line, age in ages[(ages < 0) | (ages > 125)].items()
    ).raise_any()
    return ages


def _identity_problems(path: Path, scans: pd.DataFrame, sessions: pd.Series | None) -> list[str]:
    """With `sessions`, a repeated one is a problem too."""
    problems = [
        f"{path}, row {line}: there is no participant_id. Fill it in, or remove the row."
        for line in scans.index[scans.participant_id == ""]
    ]
    named = scans[scans.participant_id != ""].assign(visit=sessions)
    people = named.groupby(named.participant_id.str.casefold())
    counts = named.replace({"split": {"": None}}).groupby(people.ngroup()).nunique()
    sizes = people.size().to_numpy()
    faults = {
        "is spelt in more than one case. Use one spelling.": counts.participant_id > 1,
        "has one visit twice. Give each scan its own session_id.": (
            (counts.visit < sizes) & (sessions is not None)
        ),
        "is in two splits, which leaks information. Put all of a person's scans in one split.": (
            counts.split > 1
        ),
    }
    for fault, applies in faults.items():
        problems += [
            f"{path}, rows {', '.join(map(str, rows.index))}: participant "
            f"{rows.participant_id.iloc[0]!r} {fault}"
            for _, rows in named[people.ngroup().map(applies)].groupby(people.ngroup())
        ]
    return problems
