"""A cohort's own atrophy map, and how well another map agrees with it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats

# A covariate is used if this share of the people have it. The rest take its mean.
_KNOWN = 0.9
TOP_SHARE = 0.1


def design(is_ad: pd.Series, covariates: pd.DataFrame) -> pd.DataFrame:
    """An intercept, the diagnosis, and those covariates that add something to them."""
    columns = pd.DataFrame({"intercept": 1.0, "AD": is_ad.astype(float)})
    for name, values in covariates.astype(float).items():
        wider = columns.join((values - values.mean()).fillna(0).rename(name))
        independent = np.linalg.matrix_rank(wider) == wider.shape[1] < len(wider) - 1
        if values.notna().mean() >= _KNOWN and independent:
            columns = wider
    return columns


def group_difference(
    columns: pd.DataFrame, maps: Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares coefficient of AD at each voxel, and its t. One map is held at a time."""
    rows = columns.to_numpy()
    products, squares = np.zeros(1), np.zeros(1)
    for row, values in zip(rows, maps, strict=True):
        products = products + np.multiply.outer(row, values)
        squares = squares + np.square(values, dtype=float)
    inverse = np.linalg.inv(rows.T @ rows)
    coefficients = np.tensordot(inverse, products, 1)
    variance = (squares - np.sum(coefficients * products, axis=0)) / (len(rows) - rows.shape[1])
    ad = columns.columns.get_loc("AD")
    return coefficients[ad], coefficients[ad] / np.sqrt(
        np.maximum(variance, 1e-12) * inverse[ad, ad]
    )


def agreement(values: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Spearman's correlation, and the share of the reference's top tenth that is in the map's.

    Voxels tied for the last places share them, so a blocky map is not helped by voxel order.
    """
    if np.ptp(values) == 0 or np.ptp(reference) == 0:
        return {"correlation": np.nan, "overlap": np.nan}
    return {
        "correlation": float(stats.spearmanr(values, reference).statistic),
        "overlap": float(_top(values) @ _top(reference) / (TOP_SHARE * len(values))),
    }


def _top(values: np.ndarray) -> np.ndarray:
    first, last = (stats.rankdata(-values, method) for method in ("min", "max"))
    return np.clip((TOP_SHARE * len(values) + 1 - first) / (last + 1 - first), 0, 1)
