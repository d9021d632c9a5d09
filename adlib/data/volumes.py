"""One table of volumes for a whole cohort, such as asegstats2table writes."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import pandas as pd

from adlib.data import regions
from adlib.data.stats import MEASURES
from adlib.data.tables import fold_name, read_numbers, read_table
from adlib.errors import InputError, Problems

_WHOLE_BRAIN = """
    BrainSegVol BrainSegVolNotVent CortexVol lhCortexVol rhCortexVol CerebralWhiteMatterVol
    lhCerebralWhiteMatterVol rhCerebralWhiteMatterVol SubCortGrayVol TotalGrayVol
    SupraTentorialVol SupraTentorialVolNotVent MaskVol
"""
_GLOBAL = {fold_name(name): name for name in _WHOLE_BRAIN.split()} | {
    fold_name(name): "eTIV"
    for name in ("eTIV", "EstimatedTotalIntraCranialVol", "ICV", "IntraCranialVol")
}
_ID_COLUMNS = ("participant_id", "Measure:volume", "subject")


def read_volumes(
    path: Path, scans: pd.DataFrame, columns: Mapping[str, str]
) -> tuple[pd.DataFrame, int]:
    """The features of those `scans` that a table of volumes lists, and its unused columns' count.

    Only columns that name a structure are features: a rating or an age must not slip in.
    """
    id_columns = [columns.get("participant_id", "participant_id"), *_ID_COLUMNS]
    cells = read_table(path, header_has=id_columns)
    names = pd.Series({column: _feature(column) for column in cells.columns}).dropna()
    if names.empty:
        raise InputError(
            f"{path}: no column names a structure. Use FreeSurfer's names, as in Left-Hippocampus."
        )
    if names.duplicated().any():
        raise InputError(f"{path}: two columns hold {names[names.duplicated()].iloc[0]}. Keep one.")
    values = read_numbers(path, cells[names.index]).rename(columns=names)
    # asegstats2table writes 0 for a whole-brain measure that it lacks; ADNI writes -1 or -4.
    values = values.mask((values < 0) | ((values == 0) & values.columns.isin(_GLOBAL.values())))

    person = next(fold_name(name) for name in id_columns if fold_name(name) in cells)
    sessions = [columns.get("session_id", "session_id"), "session_id"]
    session = next((fold_name(name) for name in sessions if fold_name(name) in cells), None)
    listed = cells[person]
    if person == "measurevolume":  # asegstats2table was given folders
        listed = listed.map(lambda cell: PurePosixPath(cell).name)
    lines = _match(path, scans, listed, cells[session] if session else None)
    features = values.loc[lines].set_axis(lines.index).dropna(how="all")
    return features, len(cells.columns) - len(names) - 1 - bool(session)


def _feature(column: str) -> str | None:
    for measure in MEASURES:
        if column.endswith(fold_name(measure)):
            region = regions.find_region(column.removesuffix(fold_name(measure)))
            return region and f"{region}_{measure}"
    region = regions.find_region(column)
    return f"{region}_Volume_mm3" if region else _GLOBAL.get(column)


def _match(
    path: Path, scans: pd.DataFrame, listed: pd.Series, sessions: pd.Series | None
) -> pd.Series:
    """The line that holds each scan's volumes."""
    if sessions is not None and (scans.session_id != "").any():
        listed = listed + "_" + sessions
    lines = listed.groupby(listed).groups
    # A spreadsheet turns 007 into 7, and such a scan would seem to have no volumes.
    unclaimed = set(lines) - {*scans.participant_id, *scans.participant_id + "_" + scans.session_id}
    lookalikes = {key.lstrip("0").casefold(): key for key in unclaimed}
    matched, problems = {}, Problems()
    for scan, person, session, visits in scans[
        ["participant_id", "session_id", "visits"]
    ].itertuples():
        keys = f"{person}_{session}", person
        key = next((key for key in keys if key in lines), None)
        if key is None:
            problems.extend(
                f"{path}, row {lines[other][0]}: {other!r} is written {wanted!r} in the cohort's "
                "table. Write it alike in both."
                for wanted in keys
                if (other := lookalikes.get(wanted.lstrip("0").casefold()))
            )
            continue
        if len(lines[key]) > 1 or (key == person and visits > 1):
            problems.append(
                f"{path}, row {lines[key][-1]}: it is not clear which of {person!r}'s scans this "
                "is. Give each scan one row, with a session_id column."
            )
        matched[scan] = lines[key][0]
    if not matched:
        problems.append(
            f"{path}: no row matches a scan: it has {listed.iloc[0]!r}, and the cohort's table has "
            f"{scans.participant_id.iloc[0]!r}. Write participants and sessions alike in both."
        )
    problems.raise_any()
    return pd.Series(matched)
