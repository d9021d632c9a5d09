"""A DF score with its uncertainty: resampled people, null maps and paired differences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adlib.focus.scheme import Scheme
from adlib.focus.scores import scores_of, top_scores

GROUPS = ("TP", "TN")
_TILT = 1.0  # standard errors


@dataclass(frozen=True)
class Scoring:
    scheme: Scheme
    top: int

    def __call__(self, means: np.ndarray, regions: pd.Index) -> np.ndarray:
        """The mean of the two groups' scores, from (2, N, regions) mean M_r."""
        tables = (pd.DataFrame(group, columns=regions) for group in means)
        # Rounded, so that equal scores compare as equal.
        return np.mean(
            [top_scores(table, self.scheme, self.top) for table in tables], axis=0
        ).round(10)


@dataclass(frozen=True)
class Explained:
    """One set of maps, reduced to regions.

    `medians` has a row for each scan. Under the same index, `scans` has its `person`, its `group`
    (TP and TN are scored) and its `weight`. `nulls` reads one scan's (shifts, regions) medians.
    """

    medians: pd.DataFrame
    scans: pd.DataFrame
    nulls: Callable[[Any], np.ndarray] | None = None

    def only(self, other: "Explained") -> "Explained":
        """On the scans and regions that the other has too."""
        regions = self.medians.columns.intersection(other.medians.columns).sort_values()
        return replace(self, medians=self.medians[regions]).on(other.medians.index)

    def on(self, scans: pd.Index) -> "Explained":
        kept = self.medians.index.intersection(scans)
        return Explained(self.medians.loc[kept], self.scans.loc[kept])

    def per_person(self) -> "Explained":
        """Each person counts once in a group, however many scans they have in it."""
        visits = self.scans.groupby(["person", "group"]).person.transform("size")
        return replace(self, scans=self.scans.assign(weight=1 / visits))

    def people_in(self, group: str) -> int:
        return self.scans.person[self.scans.group == group].nunique()

    def means(self, counts: pd.DataFrame | None = None) -> np.ndarray:
        """(2, N, regions), for N rows of `counts`, which say how often each person is drawn."""
        drawn = (
            np.ones((1, len(self.scans)))
            if counts is None
            else counts[self.scans.person].to_numpy()
        )
        weights = drawn * self._weights()[:, None]
        values = self.medians.to_numpy(float)
        with np.errstate(invalid="ignore"):
            return (weights @ np.nan_to_num(values)) / (weights @ ~np.isnan(values))

    def null_means(self) -> np.ndarray:
        assert self.nulls is not None
        totals, counts = np.zeros(1), np.zeros(1)
        for weights, nulls in zip(
            self._weights().T, map(self.nulls, self.scans.index), strict=True
        ):
            totals = totals + np.multiply.outer(weights, np.nan_to_num(nulls))
            counts = counts + np.multiply.outer(weights, ~np.isnan(nulls[:1]))
        with np.errstate(invalid="ignore"):
            return totals / counts

    def _weights(self) -> np.ndarray:
        return np.array(
            [self.scans.weight * (self.scans.group == group) for group in GROUPS], float
        )

    def score(self, scoring: Scoring) -> float:
        return float(scoring(self.means(), self.medians.columns)[0])


def resample_people(diagnoses: pd.Series, resamples: int, seed: int) -> pd.DataFrame:
    """How often each person, a column, is drawn in each resample. Diagnoses keep their sizes."""
    rng, counts = np.random.default_rng(seed), np.zeros((resamples, len(diagnoses)))
    for members in diagnoses.groupby(diagnoses).indices.values():
        counts[:, members] = rng.multinomial(
            len(members), np.full(len(members), 1 / len(members)), resamples
        )
    return pd.DataFrame(counts, columns=diagnoses.index)


def _reach(estimate: float, resampled: np.ndarray) -> np.ndarray:
    """A symmetric 95% interval. Noise pulls a top ten towards chance, and resampling adds that
    noise a second time, so plain percentiles would often lie on the wrong side of the truth."""
    misses = np.abs(resampled[~np.isnan(resampled)] - estimate)
    reach = np.quantile(misses, 0.95, method="higher") if misses.size else np.nan
    return estimate + np.array([-reach, reach])


def _tilted(explained: Explained, scoring: Scoring, resampled: np.ndarray) -> np.ndarray:
    """The scores if every region's error went against the scheme, or all went with it.

    Where many regions are nearly level, resampling stays near the order that luck gave them.
    """
    values = explained.medians.columns
    lean = scores_of(values, scoring.scheme) - 1
    # What moves all regions together changes no rank.
    centred = np.ma.masked_invalid(resampled)
    errors = (centred - centred.mean(axis=2, keepdims=True)).std(axis=1, keepdims=True).filled(0)
    return scoring(explained.means() + _TILT * np.array([[-1], [1]]) * lean * errors, values)


def _widest(*intervals: np.ndarray) -> np.ndarray:
    return np.round([np.min(intervals), np.max(intervals)], 10)


def score_interval(explained: Explained, scoring: Scoring, counts: pd.DataFrame) -> np.ndarray:
    """95%. There is none for a group of one person, who cannot be resampled."""
    if min(map(explained.people_in, GROUPS)) < 2:
        return np.full(2, np.nan)
    means = explained.means(counts)
    resampled = _reach(explained.score(scoring), scoring(means, explained.medians.columns))
    return _widest(resampled, _tilted(explained, scoring, means)).clip(0, 2)


def null_test(explained: Explained, scoring: Scoring) -> tuple[float, float, float]:
    """The p-value against the null maps, and their scores' mean and 95th percentile."""
    if np.isnan(score := explained.score(scoring)):
        return np.nan, np.nan, np.nan
    unshifted, *nulls = scoring(explained.null_means(), explained.medians.columns)
    # The nulls read a sample of each region. The lower of the two scores keeps the test valid.
    beaten = np.less(nulls, np.fmin(score, unshifted))
    p_value = (1 + np.sum(~beaten)) / (1 + len(nulls))
    return float(p_value), float(np.mean(nulls)), float(np.quantile(nulls, 0.95))


def difference(
    first: Explained, second: Explained, scoring: Scoring, counts: pd.DataFrame
) -> dict[str, float]:
    """Paired, over the scans that both have. The p-value is for the first being the higher."""
    first, second = first.only(second), second.only(first)
    estimate = round(first.score(scoring) - second.score(scoring), 10)
    if np.isnan(estimate):
        return dict.fromkeys(["difference", "ci_low", "ci_high", "p_value"], np.nan)
    ours, theirs, regions = first.means(counts), second.means(counts), first.medians.columns
    resampled = scoring(ours, regions) - scoring(theirs, regions)
    apart = (ours - theirs) / 2  # each takes half of the error that they do not share
    tilted = _tilted(first, scoring, apart) - _tilted(second, scoring, apart)[::-1]
    low, high = _widest(_reach(estimate, resampled), tilted).clip(-2, 2)
    p_value = (1 + np.sum(~(resampled > 0))) / (1 + len(resampled)) if estimate > 0 else 1.0
    return {"difference": estimate, "ci_low": low, "ci_high": high, "p_value": p_value}
