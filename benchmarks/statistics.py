"""Mutual information, intervals and null maps, beside scikit-learn and SciPy in a loop."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import roc_auc_score

from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.data.scans import network_input, read_scan
from adlib.focus.nulls import NullMaps, draw_shifts
from adlib.metrics import summarise
from adlib.models.information import information
from benchmarks.common import compare, files_of, show, timed


def _information(people: int) -> None:
    is_ad = np.arange(people) % 2
    values = np.random.default_rng(0).normal(is_ad[:, None], 1, (people, 700))
    compare(
        f"mutual information of 700 features, {people} scans",
        partial(information, values, is_ad, 0),
        {"scikit-learn": partial(mutual_info_classif, values, is_ad, random_state=0)},
        repeats=1,
    )


def _intervals(people: int, resamples: int = 500) -> None:
    rng, is_ad = np.random.default_rng(0), np.arange(people) % 2 == 1
    scores = rng.normal(0.4 + 0.2 * is_ad, 0.2)
    table = pd.DataFrame({"probability": scores, "diagnosis": np.where(is_ad, "AD", "CN")})
    table = table.assign(participant_id=table.index, fold=0)

    def ours() -> list[float]:
        summary = summarise(table, resamples=resamples, seed=0)
        return [summary["auroc_ci_low"], summary["auroc_ci_high"]]

    def loop() -> np.ndarray:
        groups = np.flatnonzero(is_ad), np.flatnonzero(~is_ad)
        draws = (np.concatenate([rng.choice(g, len(g)) for g in groups]) for _ in range(resamples))
        return np.percentile([roc_auc_score(is_ad[d], scores[d]) for d in draws], [2.5, 97.5])

    compare(f"7 intervals, {people} people", ours, {"scikit-learn's 1": loop}, tolerance=0.04)


def _nulls(folder: Path, draws: int = 999) -> None:
    """The peer only rolls the map at 3 mm, and fits nothing, so the answers are not compared."""
    scan = read_scan(*files_of(folder))
    coarse, shifts = network_input(scan, 3.0), draw_shifts(draws, 0)
    values, ids = np.abs(coarse.image), np.unique(coarse.labels)[1:]

    def ours() -> np.ndarray:
        nulls = NullMaps(coarse, Parcellation(Volume(scan.labels, scan.affine)), shifts)
        return nulls.medians(Volume(values, coarse.affine))

    def loop() -> list[np.ndarray]:
        moved = (np.roll(values, shift, (0, 1, 2)) for shift in (shifts * values.shape).astype(int))
        return [
            ndimage.labeled_comprehension(each, coarse.labels, ids, np.median, float, np.nan)
            for each in moved
        ]

    show(f"{draws} null maps of one scan, against SciPy", timed(ours, 3)[1], timed(loop)[1])


def main(folders: list[Path]) -> None:
    for people in (100, 2000):
        _information(people)
        _intervals(people)
    _nulls(folders[0])
