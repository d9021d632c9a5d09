"""Mutual information between a class and each of many features (Ross 2014).

It gives the values of scikit-learn's `mutual_info_classif`, which builds trees for each feature.
On a line, sorting finds the same neighbours, for every feature at once.
"""

import numpy as np
from scipy.special import digamma
from sklearn.preprocessing import scale
from sklearn.utils import check_random_state

_NEIGHBOURS = 3


def information(values: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
    """For each column of (scans, features) `values`."""
    values = scale(values, with_mean=False)
    jitter = 1e-10 * np.maximum(1, np.abs(values).mean(axis=0))  # which breaks ties
    values = values + jitter * check_random_state(seed).standard_normal(values.shape)
    groups = [np.sort(values[classes == label].T) for label in np.unique(classes)]
    groups = [group for group in groups if group.shape[1] > 1]
    everyone = np.sort(np.hstack(groups))
    total = np.zeros(len(everyone))
    for group in groups:
        size = group.shape[1]
        neighbours = min(_NEIGHBOURS, size - 1)
        within = _count_within(everyone, group, _distance_to(neighbours, group))
        total += size * (digamma(neighbours) - digamma(size)) - digamma(within).sum(axis=1)
    return (digamma(everyone.shape[1]) + total / everyone.shape[1]).clip(0)


def _distance_to(k: int, ordered: np.ndarray) -> np.ndarray:
    """From each value to its kth neighbour, which ends the tightest run of k + 1 round it."""
    padded = np.pad(ordered, ((0, 0), (k, k)), constant_values=(-np.inf, np.inf))
    ends = [padded[:, start : start + ordered.shape[1]] for start in range(2 * k + 1)]
    return np.min([np.maximum(ordered - ends[i], ends[i + k] - ordered) for i in range(k + 1)], 0)


def _count_within(ordered: np.ndarray, points: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """How many values lie nearer than `reach` to each point."""
    counts = np.empty(points.shape, int)
    for row, own, far, count in zip(ordered, points, reach, counts, strict=True):
        low, high = row.searchsorted(own - far), row.searchsorted(own + far, "right") - 1
        # The kth neighbour is on one end, and rounding can put it on either side.
        count[:] = high - low + 1 - (own - row[low] >= far) - (row[high] - own >= far)
    return counts.clip(1)
