"""Each scan's volumetric features, and where each cohort's came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.data.features import (
    check_stats_files,
    comparable_features,
    flatten,
    region_of,
    unit_ratios,
)
from adlib.data.stats import read_stats
from adlib.data.volumes import read_own_volumes, read_volumes
from adlib.errors import Problems
from adlib.pipeline.scans import stored_features
from adlib.study import Study

_OF_THE_HEAD = ["eTIV", "BrainSegVol"]


@dataclass(frozen=True)
class FeatureSource:
    """`used` is what a cohort's models read: for an external one, what it shares with training.

    `heads` has each scan's eTIV and BrainSegVol, which a stats file keeps apart from its features.
    """

    origin: str
    found: int
    unused_columns: int
    heads: pd.DataFrame
    used: list[str]


def gather_features(
    study: Study, scans: pd.DataFrame, problems: Problems
) -> tuple[pd.DataFrame, dict[str, FeatureSource]]:
    """The features of the scans that have any, and where each cohort's came from."""
    parts, found = [pd.DataFrame()], {}
    for name, rows in scans.groupby("cohort", sort=False):
        with problems.gather():
            features, origin, unused, heads = _cohort_features(study, name, rows, problems)
            parts.append(features)
            found[name] = origin, features.shape[1], unused, heads
    features = pd.concat(parts)
    ratios = unit_ratios(features, scans.cohort)
    problems.extend(
        f"{study.file}: the volumes of cohort {name!r} are {1 / ratio:.0f} times smaller than "
        "another cohort's. Give every cohort's volumes in mm³."
        for name, ratio in ratios[ratios < 0.2].items()
    )

    def used(cohort: str) -> list[str]:
        # An external cohort has no say in what the internal ones are trained and tested on.
        return comparable_features(
            features, scans[(scans.role == "internal") | (scans.cohort == cohort)]
        )

    sources = {name: FeatureSource(*facts, used(name)) for name, facts in found.items()}
    # A scan with none of the features in use would be all imputed, so it has no volumes either.
    for name, source in sources.items():
        if source.used:
            rows = features.loc[scans.cohort[features.index] == name, source.used]
            features = features.drop(rows.index[rows.isna().all(axis=1)])
    return features, sources


def _cohort_features(
    study: Study, name: str, scans: pd.DataFrame, problems: Problems
) -> tuple[pd.DataFrame, str, int, pd.DataFrame]:
    cohort, unused, heads = study.cohorts[name], 0, {}
    if cohort.volumes:
        origin = "a table of volumes"
        features, unused = read_volumes(study.path(cohort.volumes), scans, cohort.columns)
    elif scans.measure.all():
        origin = "measured from the images"
        folders = scans.folder.dropna()
        features = pd.DataFrame(list(map(stored_features, folders)), folders.index)
    else:
        read = {}
        for index, path in scans.stats.dropna().items():
            with problems.gather():
                read[index], heads[index] = _read_own(path)
        features = pd.DataFrame(list(read.values()), list(read))
        check_stats_files(features, scans.stats)
        # A file that the study names itself may be named for its participant.
        known = sorted({path.name for path in scans.stats.dropna() if not cohort.stats})
        origin = ", ".join(known) or "stats files"
    # A segmentation that failed leaves every structure at 0.
    structures = features.drop(columns=[f for f in features if not region_of(f)])
    whole = pd.DataFrame(heads.values(), list(heads)) if any(heads.values()) else features
    whole = whole.reindex(columns=_OF_THE_HEAD).replace(0, np.nan)
    return features[(structures.fillna(0) != 0).any(axis=1)], origin, unused, whole


def _read_own(path: Path) -> tuple[pd.Series, dict[str, float]]:
    if path.suffix.lower() == ".csv":
        return pd.Series(read_own_volumes(path)), {}
    stats = read_stats(path)
    return flatten(stats), stats.attrs
