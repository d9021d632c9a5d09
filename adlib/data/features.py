"""Volumetric features, named `<structure>_<measure>` and matched by name alone."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import pandas as pd

from adlib.data import regions
from adlib.data.stats import MEASURES
from adlib.data.tables import fold_name, read_numbers, read_table
from adlib.errors import InputError, Problems

# A feature is used if every cohort has it for this share of the scans that have any.
MIN_COVERAGE = 0.9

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


def flatten(stats: pd.DataFrame) -> dict[str, float]:
    """One scan's features, from its stats table."""
    names = [
        f"{region}_{measure}"
        for region in stats.index.tolist()
        for measure in stats.columns.tolist()
    ]
    return dict(zip(names, stats.to_numpy().ravel().tolist(), strict=True))


def region_of(feature: str) -> str | None:
    """The region that a feature measures, or None for a measure of the whole brain."""
    for measure in MEASURES:
        if feature.endswith(f"_{measure}"):
            return regions.find_region(feature.removesuffix(f"_{measure}"))
    return None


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
    visits = scans.participant_id.value_counts()
    matched, problems = {}, Problems()
    for scan, person, session in scans[["participant_id", "session_id"]].itertuples():
        key = next((key for key in (f"{person}_{session}", person) if key in lines), None)
        if key is None:
            continue
        if len(lines[key]) > 1 or (key == person and visits[person] > 1):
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


def refuse_mixed_corpus_callosum(features: pd.DataFrame, paths: pd.Series) -> None:
    """Where the corpus callosum is labelled, white matter is smaller, so tables must agree."""
    filled = features.filter(regex=r"^CC_.*_Volume_mm3$").sum(axis=1) > 0
    if filled.nunique() > 1:
        raise InputError(
            f"{paths[filled.idxmax()]}: this table measures the corpus callosum, and "
            f"{paths[filled.idxmin()]} does not. Use one kind of table for the whole cohort."
        )


def shared_features(features: pd.DataFrame, cohorts: pd.Series) -> pd.DataFrame:
    coverage = features.notna().groupby(cohorts).mean()
    shared = features.loc[:, (coverage >= MIN_COVERAGE).all()]
    return shared.sort_index(axis=1).dropna(how="all")
