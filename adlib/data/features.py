"""Volumetric features, named `<structure>_<measure>`, and when two scans' can be compared."""

from functools import cache

import numpy as np
import pandas as pd

from adlib.data import regions
from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.data.scans import Scan
from adlib.data.stats import MEASURES, WHOLE_BRAIN
from adlib.errors import InputError

# A feature is used if each cohort has it for this share of the scans that have any.
MIN_COVERAGE = 0.9
# Marks what was measured in part of a brain, so that it matches no measure of the whole.
_PARTIAL = "_in_view"
_FASTSURFER_WHITE_MATTER = 105
# An atlas cannot place these, and a model must not take its zeros for measurements.
_NOT_FROM_AN_ATLAS = ["Left-choroid-plexus", "Right-choroid-plexus", "WM-hypointensities"]


def flatten(stats: pd.DataFrame) -> pd.Series:
    """One scan's features, from its stats table."""
    names = _names(tuple(stats.index.tolist()), tuple(stats.columns.tolist()))
    return pd.Series(stats.to_numpy().ravel(), names)


@cache
def _names(structures: tuple[str, ...], measures: tuple[str, ...]) -> pd.Index:
    """Thousands of scans share one copy."""
    return pd.Index([f"{structure}_{measure}" for structure in structures for measure in measures])


def measure_stats(image: Volume, labels: Volume) -> pd.DataFrame:
    """FastSurfer's seven measures, with no partial-volume correction and zeros where empty."""
    voxel_volume = abs(np.linalg.det(labels.affine))
    table = dict.fromkeys(regions.FASTSURFER_ROWS, (0.0,) * len(MEASURES))
    for label, region in Parcellation(labels).split(image):
        values = region.astype(float)
        count, low, high = values.size, values.min(), values.max()
        spread = values.std(ddof=1) if count > 1 else 0.0
        table[label] = (count, count * voxel_volume, values.mean(), spread, low, high, high - low)
    names = pd.Index(map(regions.name_of, table), name="StructName")
    return pd.DataFrame(np.array(list(table.values())), names, MEASURES)


def measure_features(scan: Scan, *, atlas_based: bool = False) -> dict[str, float]:
    """Features from the images, with intensities brought to FastSurfer's scale."""
    labelled, white = scan.labels > 0, np.isin(scan.labels, regions.WHITE_MATTER)
    level = np.median(np.abs(scan.image[white if white.any() else labelled])) or 1
    image = Volume(scan.image * (_FASTSURFER_WHITE_MATTER / level), scan.affine)
    stats = measure_stats(image, Volume(scan.labels, scan.affine))
    features = flatten(stats.drop(_NOT_FROM_AN_ATLAS if atlas_based else []))
    # A whole brain tapers at both ends of every axis; one that is cut off does not.
    areas = [labelled.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    cut_off = any(area[area > 0][[0, -1]].max() > area.max() / 4 for area in areas)
    return {name + _PARTIAL * cut_off: value for name, value in features.items()}


def region_of(feature: str) -> str | None:
    """The region that a feature measures, or None for a measure of the whole brain."""
    feature = feature.removesuffix(_PARTIAL)
    for measure in MEASURES:
        if feature.endswith(f"_{measure}"):
            return regions.find_region(feature.removesuffix(f"_{measure}"))
    return None


def check_stats_files(features: pd.DataFrame, paths: pd.Series) -> None:
    if (repeated := paths[paths.notna() & paths.duplicated()]).size:
        raise InputError(
            f"{repeated.iloc[0]}: more than one scan has this stats file. Check that `stats:` "
            "names every column it needs."
        )
    # Where the corpus callosum is labelled, white matter is smaller, so the tables must agree.
    filled = features.filter(regex=r"^CC_.*_Volume_mm3$").sum(axis=1) > 0
    if filled.nunique() > 1:
        raise InputError(
            f"{paths[filled.idxmax()]}: this table measures the corpus callosum, and "
            f"{paths[filled.idxmin()]} does not. Use one kind of table for the whole cohort."
        )


def comparable_features(features: pd.DataFrame, scans: pd.DataFrame) -> list[str]:
    """The features that mean the same in all these scans, and that nearly all of them have."""
    scans = scans[scans.index.isin(features.index)]
    coverage = features.loc[scans.index].notna().groupby(scans.cohort).mean()
    names = features.columns[(coverage >= MIN_COVERAGE).all() & (len(scans) > 0)]
    # One version measures the corpus callosum, say, and another leaves its rows at 0.
    measured = features.loc[scans.index, names].fillna(0).ne(0).groupby(scans.cohort).any()
    names = names[measured.all() | ~measured.any()]
    if scans.voxel_mm3.max() > 1.01 * scans.voxel_mm3.min():  # a count would betray the voxel size
        names = names[~names.str.contains("_NVoxels")]
    return sorted(names)


def unit_ratios(features: pd.DataFrame, cohorts: pd.Series) -> pd.Series:
    """Each cohort's typical volume as a multiple of the largest cohort's.

    OASIS gives eTIV in cm³ beside structures in mm³, so a measure of the whole brain counts alone.
    """
    medians = features.groupby(cohorts).median()
    ratios = medians.where(medians > 0) / medians.max()
    whole = ratios.loc[:, ratios.columns.isin(WHOLE_BRAIN.values())]
    return whole.assign(parts=ratios.filter(like="_Volume_mm3").median(axis=1)).min(axis=1)
