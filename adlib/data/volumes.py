"""Tables of volumes, such as asegstats2table and SynthSeg write."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from adlib.data import regions
from adlib.data.stats import MEASURES, WHOLE_BRAIN
from adlib.data.tables import FIRST_COLUMN, fold_name, read_table
from adlib.data.values import read_numbers
from adlib.data.visits import months, session_key, unpadded
from adlib.errors import InputError, Problems

_ID_COLUMNS = (
    "participant_id", "Measure:volume", "subject", "subject_id", "PTID", "ID", FIRST_COLUMN,
)  # fmt: skip
_SESSION_COLUMNS = "session_id", "VISCODE2", "VISCODE"


def read_volumes(
    path: Path, scans: pd.DataFrame, columns: Mapping[str, str]
) -> tuple[pd.DataFrame, int]:
    """The features of those `scans` that the table lists, and its count of other columns."""
    id_columns = [columns.get("participant_id", "participant_id"), *_ID_COLUMNS]
    cells, values = _read(path, id_columns)
    person, session = (
        next((fold_name(name) for name in names if fold_name(name) in cells), None)
        for names in (id_columns, [columns.get("session_id", "session_id"), *_SESSION_COLUMNS])
    )
    if person is None:
        raise InputError(f"{path}: no column says whose each row is. Name one `participant_id`.")
    listed = cells[person]
    if person != fold_name(id_columns[0]):  # the tool was given folders or files
        listed = listed.map(_name_of)
    lines = _match(path, scans, listed, cells[session] if session else None)
    features = values.loc[lines].set_axis(lines.index).dropna(how="all")
    return features, len(cells.columns) - len(values.columns) - 1 - bool(session)


def read_own_volumes(path: Path) -> dict[str, float]:
    """From the table that SynthSeg writes for one image."""
    _, values = _read(path, ["subject"])
    if len(values) > 1:
        raise InputError(f"{path}: it has {len(values)} rows. Name it under `volumes:` instead.")
    return values.iloc[0].to_dict()


def _read(path: Path, id_columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Only columns that name a structure are features: a rating or an age must not slip in."""
    cells = read_table(path, header_has=[*id_columns, *regions.NAMES.values()], whole_rows=True)
    names = pd.Series({column: _feature(column) for column in cells.columns}).dropna()
    if names.empty:
        raise InputError(
            f"{path}: no column names a structure. Use FreeSurfer's names, as in Left-Hippocampus."
        )
    if names.duplicated().any():
        raise InputError(f"{path}: two columns hold {names[names.duplicated()].iloc[0]}. Keep one.")
    values = read_numbers(path, cells[names.index], large=True).rename(columns=names)
    # asegstats2table writes 0 for a whole-brain measure that it lacks; ADNI writes -1 or -4.
    lacking = (values == 0) & values.columns.isin(WHOLE_BRAIN.values())
    return cells, values.mask((values < 0) | lacking)


def _feature(column: str) -> str | None:
    for measure in MEASURES:
        if column.endswith(fold_name(measure)):
            region = regions.find_region(column.removesuffix(fold_name(measure)))
            return region and f"{region}_{measure}"
    region = regions.find_region(column)
    return f"{region}_Volume_mm3" if region else WHOLE_BRAIN.get(column)


def _name_of(path: object) -> str:
    """What a tool calls a scan: its folder's name, or its file's without the extension."""
    text = re.sub(r"(/stats/[^/]+|/mri/[^/]+|/)$", "", str(path).replace("\\", "/"))
    return re.sub(r"(?i)\.(nii|nii\.gz|mgz)$", "", text.rpartition("/")[2])


def _loosely(key: str) -> str:
    """Equal for 007_bl, 007_ses-M00 and 7_m0."""
    person, joined, session = key.rpartition("_")
    known = joined and pd.notna(month := months(session))
    return unpadded(f"{person}_m{month}" if known else key)


def _match(
    path: Path, scans: pd.DataFrame, listed: pd.Series, sessions: pd.Series | None
) -> pd.Series:
    """The line that holds each scan's volumes: by its visit, its file's name, or its person."""
    people, visits = scans.participant_id, scans.session_id
    if sessions is not None and (visits != "").any():
        listed, visits = listed + "_" + sessions.map(session_key), visits.map(session_key)
    # A name that scans share, such as T1w, tells nothing.
    files = scans.reindex(columns=["raw", "image"]).astype(object).bfill(axis=1).raw.dropna()
    own = files.map(_name_of).drop_duplicates(keep=False)
    keys = pd.DataFrame(
        {"visit": people + "_" + visits, "file": own, "person": people}, scans.index
    )
    lines = listed.groupby(listed).groups
    # A spreadsheet turns 007 into 7, and such a scan would seem to have no volumes.
    lookalikes = {_loosely(key): key for key in set(lines) - set(keys.to_numpy().ravel())}
    matched, problems = {}, Problems()
    for scan, *names in keys.itertuples():
        key = next((key for key in names if key in lines), None)
        if key is None:
            problems.extend(
                f"{path}, row {lines[other][0]}: {other!r} is written {wanted!r} in the cohort's "
                "table. Write it alike in both."
                for wanted in names
                if (other := lookalikes.get(_loosely(str(wanted))))
            )
            continue
        if len(lines[key]) > 1 or (key not in names[:2] and scans.visits[scan] > 1):
            problems.append(
                f"{path}, row {lines[key][-1]}: it is not clear which of {names[2]!r}'s scans this "
                "is. Give each scan one row, with a session_id column."
            )
        matched[scan] = lines[key][0]
    if not matched:
        problems.append(
            f"{path}: no row matches a scan: it has {listed.iloc[0]!r}, and the cohort's table has "
            f"{people.iloc[0]!r}. Write participants and sessions alike in both."
        )
    problems.raise_any()
    return pd.Series(matched)
