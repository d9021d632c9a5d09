"""Studies of maps alone, on simulated brains at 4 mm, where the truth is known."""

import numpy as np
import pandas as pd
from scipy import ndimage

from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.data.regions import ids_of, name_of
from adlib.data.scans import network_input, read_scan
from adlib.focus import verdicts
from adlib.focus.aggregation import scaled_medians
from adlib.focus.baselines import BASELINES, radius_mm
from adlib.focus.evidence import (
    Explained,
    Scoring,
    difference,
    null_test,
    resample_people,
    score_interval,
)
from adlib.focus.nulls import NullMaps, draw_shifts
from adlib.focus.scheme import read_scheme

SCORING = Scoring(read_scheme("literature"), 10)
PLANTED = ids_of("Hippocampus", "Amygdala", "entorhinal", "Inf-Lat-Vent")


def edge_strength(scan):
    return np.linalg.norm(np.gradient(scan.image), axis=0)


# None of these is the control of the same name, so that the test is not one of its own assumptions.
WEIGHTINGS = {
    "flat": lambda scan: 1.0,
    "centre": lambda scan: 1 / (1 + (radius_mm(scan) / 35) ** 4),
    "edges": lambda scan: 0.05 + ndimage.gaussian_filter(edge_strength(scan), 0.7),
    "outline": lambda scan: np.exp(-ndimage.distance_transform_edt(scan.brain) / 2) * scan.brain,
    "disease": lambda scan: 1 + 6 * ndimage.gaussian_filter(np.isin(scan.labels, PLANTED) * 1.0, 1),
}


class Brains:
    def __init__(self, folder, people=20, shifts=199):
        names = "orig_nu", "aparc.DKTatlas+aseg.deep", "mask"
        folders = sorted(folder.glob("*/*_M00/mri"))[:people]
        scans = [network_input(read_scan(*(f / f"{n}.mgz" for n in names)), 4.0) for f in folders]
        self.box = tuple(np.max([scan.image.shape for scan in scans], axis=0))
        self.scans = [scan.padded(self.box) for scan in scans]
        self.regions = [Parcellation(Volume(scan.labels, scan.affine)) for scan in self.scans]
        moves = draw_shifts(shifts, 0)
        self.nulls = [NullMaps(s, r, moves) for s, r in zip(self.scans, self.regions, strict=True)]
        self.weights = {k: [weigh(scan) for scan in self.scans] for k, weigh in WEIGHTINGS.items()}
        self.counts = resample_people(pd.Series(np.arange(people) % 2), 400, 0)
        self.baselines = {k: self.explained(map(make, self.scans)) for k, make in BASELINES.items()}

    def explained(self, maps, with_nulls=False):
        volumes = [Volume(values, s.affine) for values, s in zip(maps, self.scans, strict=True)]
        medians = pd.DataFrame(map(scaled_medians, volumes, self.regions)).reset_index(drop=True)
        medians = medians.loc[:, medians.notna().mean() >= 0.9]
        nulls = [
            pd.DataFrame(null.medians(volume), columns=map(name_of, null.ids))
            .reindex(columns=medians.columns)
            .to_numpy()
            for null, volume in zip(self.nulls, volumes, strict=True)
            if with_nulls
        ]
        return study_of(medians, nulls.__getitem__)

    def random_maps(self, rng, weighting, shared):
        """Smooth and positive. Everyone has `shared` of the variance in common."""
        width = rng.uniform(0.7, 3.5)  # 7 to 33 mm FWHM

        def field():
            values = ndimage.gaussian_filter(
                rng.standard_normal(self.box, np.float32), width, mode="wrap"
            )
            return values / values.std()

        common = field()
        if rng.random() < 0.5:
            common = (common + common[::-1]) / np.sqrt(2)
        for weights in self.weights[weighting]:
            yield weights * np.exp(0.5 * (shared**0.5 * common + (1 - shared) ** 0.5 * field()))

    def trial(self, seed, weighting, shared):
        """The p-value, and whether the verdict was positive, for a study of one model."""
        model = self.explained(
            self.random_maps(np.random.default_rng(seed), weighting, shared), True
        )
        contested = verdicts.contests(model, self.baselines, SCORING, self.counts)
        row = verdicts.decide(
            pd.DataFrame([verdicts.summary(model, contested, SCORING, self.counts)])
        )
        return null_test(model, SCORING)[0], row.verdict[0] == verdicts.ABOVE


def study_of(medians, nulls=None):
    people = np.arange(len(medians))
    scans = pd.DataFrame({"person": people, "group": np.where(people % 2, "TP", "TN"), "weight": 1})
    return Explained(medians.reset_index(drop=True), scans, nulls)


def population(brains, rng, weighting, shared, rounds):
    """Region medians of many people whose maps have one part in common."""
    seed = rng.integers(2**31)
    tables = []
    for turn in range(rounds):
        own = brains.random_maps(np.random.default_rng([seed, turn]), "flat", 0)
        common = next(brains.random_maps(np.random.default_rng(seed), "flat", 1))
        maps = (w * common**shared * m for w, m in zip(brains.weights[weighting], own, strict=True))
        tables.append(brains.explained(maps).medians)
    return pd.concat(tables).dropna(axis=1)


def coverage(tables, rng, people, studies):
    """How often intervals hold the first population's score, and its lead on the second."""
    regions = tables[0].columns.intersection(tables[1].columns)
    tables = [table[regions] for table in tables]
    true = [SCORING(np.tile(table.mean(), (2, 1, 1)), regions)[0] for table in tables]
    counts, covered = resample_people(pd.Series(np.arange(people) % 2), 400, 0), []
    for _ in range(studies):
        drawn = rng.integers(len(tables[0]), size=people)
        first, second = (study_of(table.iloc[drawn]) for table in tables)
        low, high = score_interval(first, SCORING, counts)
        paired, lead = difference(first, second, SCORING, counts), round(true[0] - true[1], 10)
        covered.append(
            [low <= true[0] <= high, paired["ci_low"] <= lead <= paired["ci_high"], high - low]
        )
    return np.mean(covered, axis=0)
