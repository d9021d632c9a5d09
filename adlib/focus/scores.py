"""The disease-focus (DF) score: the mean of the top regions' scores, from 0 to 2."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.data.features import region_of
from adlib.data.regions import NAMES, find_region
from adlib.errors import InputError, Problems, suggestion
from adlib.focus.scheme import Scheme, read_scheme


def df_score(regions: Iterable[str], scheme: str | Path = "paper") -> float:
    """The mean score of the named regions or volumetric features. A repeat counts again."""
    if isinstance(regions, pd.Series) and pd.api.types.is_numeric_dtype(regions):
        raise InputError("Give region names, not their values: `medians.nlargest(10).index`.")
    written = [regions] if isinstance(regions, str) else [str(name) for name in regions]
    Problems(
        f"{name!r} is not a region.{suggestion(name, NAMES.values()) or ' Use FreeSurfer names.'}"
        for name in written
        if not _region(name)
    ).raise_any()
    return mean_score(written, read_scheme(scheme))


@cache
def _region(name: str) -> str | None:
    return find_region(name) or region_of(name)


def scores_of(names: Iterable[str], scheme: Scheme) -> np.ndarray:
    return np.array([scheme.get(_region(name) or name, 0) for name in names], dtype=int)


def categories(names: Iterable[str], scheme: Scheme) -> list[str]:
    return [f"C{3 - score}" for score in scores_of(names, scheme)]


def mean_score(names: Iterable[str], scheme: Scheme) -> float:
    """Over all the candidates this is the chance level: a random top ten's average score."""
    scores = scores_of(names, scheme)
    return float(scores.mean()) if scores.size else np.nan


def top_weights(values: np.ndarray, top: int) -> np.ndarray:
    """1 for each row's `top` greatest values and 0 for the rest; ties share the places left.

    NaN takes no place. A row whose values are all equal has no ranking, and is all 0.
    """
    if not values.size:
        return np.zeros(values.shape)
    known = ~np.isnan(values)
    values = np.where(known, values, -np.inf)
    last = np.sort(values, axis=1)[:, [-min(top, values.shape[1])]]
    above, tied = values > last, known & (values == last)
    share = (top - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True).clip(1)
    varies = (known & (values < values.max(axis=1, keepdims=True))).any(axis=1, keepdims=True)
    return (above + tied * share.clip(max=1)) * varies


def top_scores(values: pd.DataFrame, scheme: Scheme, top: int) -> pd.Series:
    """Each row's DF score, or NaN where it has no ranking."""
    weights = top_weights(values.to_numpy(float), top)
    totals = pd.Series(weights @ scores_of(values.columns, scheme), values.index)
    return totals / weights.sum(axis=1)


def concordance(values: pd.Series, scheme: Scheme) -> float:
    """A score of the whole ranking: how often the higher category ranks higher. Chance is 0.5.

    It counts every pair of regions in different categories, and a tie as a half.
    """
    values = values.dropna()
    scores = scores_of(values.index, scheme)
    pairs = np.sign(np.subtract.outer(values.to_numpy(), values.to_numpy()))[
        scores[:, None] > scores
    ]
    return float(pairs.mean() + 1) / 2 if pairs.size and values.nunique() > 1 else np.nan


def ranking(values: pd.Series, top: int) -> pd.DataFrame:
    """The top entries, greatest first: rank, name, value and weight."""
    table = pd.DataFrame(
        {
            "rank": values.rank(method="min", ascending=False).astype("Int64"),
            "value": values,
            "weight": top_weights(values.to_numpy(float)[None], top)[0],
        }
    )
    table = table[table.weight > 0].rename_axis("name").reset_index()
    return table.sort_values(["rank", "name"], ignore_index=True)
