"""Training, validation and test sets, by participant."""

import zlib

import numpy as np
import pandas as pd

from adlib.errors import InputError, Problems
from adlib.study import Study

PERSON = ["cohort", "participant_id"]


def make_splits(study: Study, scans: pd.DataFrame) -> pd.DataFrame:
    """A row for each person in each fold: cohort, participant_id, fold, split.

    Each cohort is split alone, so that neither another cohort nor the order of rows moves anyone.
    """
    problems = Problems(_shared_people(study, scans))
    parts = []
    for name, rows in scans.groupby("cohort", sort=False):
        people = rows.groupby("participant_id")[["diagnosis", "split"]].first()
        with problems.gather():
            for fold, split in enumerate(_split_cohort(study, name, people)):
                parts.append(split.rename("split").reset_index().assign(cohort=name, fold=fold))
    problems.raise_any()
    splits = pd.concat(parts, ignore_index=True)[[*PERSON, "fold", "split"]]
    if not study.audit:
        _check_groups(study, splits.merge(scans[[*PERSON, "diagnosis"]], on=PERSON))
    elif not (splits.split == "test").any():
        raise InputError(
            f"{study.file}: its tables put nobody in the test split, so nobody can be audited."
        )
    return splits


def _split_cohort(study: Study, name: str, people: pd.DataFrame) -> list[pd.Series]:
    cohort, folds = study.cohorts[name], study.folds or 1
    table, stated = study.path(cohort.table), people.split.dropna()
    if study.audit and stated.empty:
        return [pd.Series("test", people.index)]
    if cohort.role == "external":
        if (stated != "test").any():
            raise InputError(
                f"{table}: its split column trains on some people, but an external cohort is only "
                "tested on. Remove the column, or set `role: internal`."
            )
        return [pd.Series("test", people.index)] * folds
    if len(stated):
        if study.folds:
            raise InputError(f"{table}: its split column conflicts with `folds:`. Remove one.")
        if len(stated) < len(people):
            unplaced = people.index.difference(stated.index)[0]
            raise InputError(f"{table}: participant {unplaced!r} has no split. Fill it in.")
        return [stated]

    rng = np.random.default_rng([study.seed, zlib.crc32(name.encode())])
    result = [pd.Series("train", people.index) for _ in range(folds)]
    dealt = 0
    for diagnosis, group in people.groupby("diagnosis"):
        order = rng.permutation(group.index.to_numpy())
        if len(order) < max(folds, 2):
            raise InputError(
                f"{table}: its {len(order)} {diagnosis} participants are too few to split; it "
                f"takes {max(folds, 2)}. Add people{', or lower `folds:`' if folds > 2 else ''}."
            )
        position = np.arange(len(order))
        for fold, split in enumerate(result):
            if study.folds:
                tested = (dealt + position) % folds == fold
            else:
                tested = position < np.clip(round(study.split.test * len(order)), 1, len(order) - 1)
            rest = rng.permutation(order[~tested])
            validating = min(
                int(np.ceil(study.split.validation * len(order) - 1e-9)), len(rest) - 1
            )
            split[order[tested]] = "test"
            split[rest[:validating]] = "validation"
        dealt += len(order)
    return result


def _shared_people(study: Study, scans: pd.DataFrame) -> list[str]:
    """Cohorts with scans in different places may both number people 1, 2, 3. Else it is a leak."""
    places = {name: c.image or c.fastsurfer for name, c in study.cohorts.items() if not c.own_ids}
    people = scans.loc[scans.cohort.isin(places), PERSON].drop_duplicates(ignore_index=True)
    numbered = people.participant_id.str.fullmatch(r"(sub-)?\d+")
    folded = people.participant_id.str.casefold()
    folded = folded.mask(numbered, folded + " in " + people.cohort.map(places))
    return [
        f"{' and '.join(str(study.path(study.cohorts[name].table)) for name in rows.cohort)}: "
        f"participant {rows.participant_id.iloc[0]!r} is in more than one cohort, so could be in "
        "two splits. Keep them in one, or set `own_ids: true` if these are different people."
        for _, rows in people[folded.duplicated(keep=False)].groupby(folded)
    ]


def _check_groups(study: Study, placed: pd.DataFrame) -> None:
    internal = [name for name, cohort in study.cohorts.items() if cohort.role == "internal"]
    tables = ", ".join(str(study.path(study.cohorts[name].table)) for name in internal)
    needed = ["train", "test"] + ["validation"] * (study.training.selection != "last")
    present = placed[placed.cohort.isin(internal)].groupby(["fold", "split", "diagnosis"]).size()
    Problems(
        f"{tables}: the {split} split has no {diagnosis} participant. Add one, or change the split."
        for fold in range(study.folds or 1)
        for split in needed
        for diagnosis in ("AD", "CN")
        if (fold, split, diagnosis) not in present
    ).raise_any()
