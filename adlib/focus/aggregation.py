"""From a map to a value for each region."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import torch

from adlib.data import regions
from adlib.data.images import ImageLike, Volume, describe, read_image
from adlib.data.parcellation import Parcellation
from adlib.errors import InputError

# A region is ranked if this share of the scans has it.
IN_VIEW = 0.9
# Of a region's sorted values. The median is the paper's.
STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    "median": lambda ordered: (
        (float(ordered[(len(ordered) - 1) // 2]) + float(ordered[len(ordered) // 2])) / 2
    ),
    "mean": lambda ordered: float(ordered.mean(dtype=float)),
    "90th percentile": lambda ordered: float(ordered[int(0.9 * len(ordered))]),
}


def region_medians(map: ImageLike, segmentation: ImageLike) -> pd.Series:
    """M_r by region name: the median in each region of the map, once scaled to [0, 1].

    A map on another grid is interpolated onto the segmentation's, so no small region is lost.
    A constant map gives zeros and a warning.
    """
    values = read_image(map)
    medians = scaled_medians(values, Parcellation(read_image(segmentation), describe(segmentation)))
    if medians.empty:
        raise InputError(
            f"{describe(map)}: it covers no region of {describe(segmentation)}. Check that the two "
            "are of the same scan and in the same space."
        )
    if medians.isna().any():
        warnings.warn(f"{describe(map)}: the map is constant, so it ranks no region", stacklevel=2)
    return medians.fillna(0)


def scaled_medians(values: Volume, parcellation: Parcellation) -> pd.Series:
    """As `region_medians`, but NaN for a constant map."""
    medians = scaled_statistics(values, parcellation, ["median"])["median"]
    return medians.rename("M_r").rename_axis("region")


def scaled_statistics(
    values: Volume,
    parcellation: Parcellation,
    names: Iterable[str] = STATISTICS,
    device: torch.device | None = None,
) -> dict[str, pd.Series]:
    low, high = values.extremes
    ordered = {regions.name_of(label): v for label, v in parcellation.split(values, device)}
    # Scaling is linear, so the statistics can be scaled in place of every voxel.
    return {
        name: (pd.Series(map(STATISTICS[name], ordered.values()), list(ordered), float) - low)
        / (high - low or np.nan)
        for name in names
    }


def regions_in_view(medians: pd.DataFrame) -> pd.DataFrame:
    """The columns of a scan-by-region table that nearly every scan with a map has."""
    return medians.loc[:, medians.dropna(how="all").notna().mean() >= IN_VIEW]


def share_outside(values: np.ndarray, brain: np.ndarray) -> float:
    """The share of the scaled map's sum that lies outside the brain; NaN if it is constant."""
    raised = values - values.min()
    return float(raised[~brain].sum() / total) if (total := raised.sum()) else np.nan
