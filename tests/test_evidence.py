"""Scores, nulls, intervals and verdicts, against hand calculations and planted truths."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from null_studies import SCORING, Brains, coverage, population, study_of
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score
from torch import nn

from adlib.data.images import Volume
from adlib.data.regions import name_of
from adlib.explainers.deletion import SHARES, deletion_curve, mean_height
from adlib.focus import verdicts
from adlib.focus.aggregation import scaled_medians
from adlib.focus.baselines import blob
from adlib.focus.evidence import Explained, Scoring, difference, null_test, resample_people
from adlib.focus.nulls import _moved_indices, draw_shifts
from adlib.focus.scheme import read_scheme
from adlib.focus.scores import concordance, top_weights
from adlib.metrics import calibration, reliability

REGIONS = ["Left-Hippocampus", "Left-Pallidum", "CSF"]
FIRST = Scoring(read_scheme("paper"), 1)


def test_the_score_averages_the_true_positives_and_the_true_negatives():
    # One person's three visits favour the hippocampus, and another person's one does not.
    medians = pd.DataFrame(
        [[0.5, 0, 0]] * 3 + [[0, 0, 0.9], [0, 0.5, 0.1], [0, 0, 9]], columns=REGIONS
    )
    scans = pd.DataFrame(
        {"person": [0, 0, 0, 1, 2, 3], "group": [*["TP"] * 4, "TN", "FP"], "weight": 1}
    )
    explained = Explained(medians, scans)
    assert explained.score(FIRST) == 1.5
    assert explained.per_person().score(FIRST) == 0.5
    assert np.isnan(explained.on(pd.Index([0, 1, 5])).score(FIRST))


@given(st.lists(st.integers(0, 4), min_size=2, max_size=12), st.integers(1, 14))
def test_top_weights_share_ties_as_ranks_do(values, top):
    first, last = (pd.Series(values).rank(method=m, ascending=False) for m in ("min", "max"))
    expected = ((top + 1 - first) / (last + 1 - first)).clip(0, 1) * (len(set(values)) > 1)
    np.testing.assert_allclose(top_weights(np.array([[*values, np.nan]]), top)[0], [*expected, 0])


def test_the_whole_ranking_score_of_two_categories_is_an_auroc():
    values = pd.Series(np.random.default_rng(0).integers(0, 5, 30), map(name_of, range(1002, 1032)))
    scheme = dict.fromkeys(values.index[:8], 2)
    assert concordance(values, scheme) == pytest.approx(roc_auc_score(np.arange(30) < 8, values))
    assert concordance(pd.Series([3, 1, 2], REGIONS), FIRST.scheme) == pytest.approx(2 / 3)


def test_holm_by_hand():
    adjusted = verdicts.holm(pd.Series([0.04, 0.01, np.nan, 0.012]))
    np.testing.assert_allclose(adjusted, [0.08, 0.04, np.nan, 0.04])


def test_no_verdict_rests_on_few_people_or_an_interval_of_no_width():
    rows = pd.DataFrame({"people": [30, 30, 7, 30], "ci_low": [1, 1, 1, 2], "ci_high": 2})
    decided = verdicts.decide(rows.assign(p_value=[0.002, 0.06, 0.002, 0.002])).verdict
    assert decided.tolist() == [
        verdicts.ABOVE,
        verdicts.NOT_DISTINGUISHABLE,
        *[verdicts.TOO_FEW] * 2,
    ]


def test_differences_are_paired():
    rng, counts = np.random.default_rng(0), resample_people(pd.Series(np.arange(40) % 2), 300, 0)
    noisy = pd.DataFrame(rng.random((40, 3)), columns=REGIONS)
    same = difference(study_of(noisy), study_of(noisy), FIRST, counts)
    assert same == {"difference": 0, "ci_low": 0, "ci_high": 0, "p_value": 1}
    apart = difference(
        study_of(noisy.add([1, 0, 0])), study_of(noisy.add([0, 0, 1])), FIRST, counts
    )
    assert (apart["difference"], apart["p_value"]) == (2, 1 / 301)
    assert (counts.iloc[:, ::2].sum(axis=1) == 20).all()


def test_a_map_that_prefers_the_outside_of_the_brain_fails():
    counts = resample_people(pd.Series(np.arange(20) % 2), 199, 0)
    shares = pd.DataFrame({"map": np.linspace(0.3, 0.5, 20), "voxels": 0.6})
    assert verdicts.inside_test(shares, counts) == 1 / 200
    assert verdicts.inside_test(shares.assign(voxels=0.3), counts) == 1


@given(st.tuples(*[st.integers(1, 9)] * 3))
def test_a_shift_moves_every_voxel_once_and_both_sides_as_mirror_images(shape):
    for size, table in zip(shape, tables := _moved_indices(shape, draw_shifts(5, 0)), strict=True):
        assert (np.sort(table) == np.arange(size)).all() and table[0].tolist() == list(range(size))
    if shape[0] % 2 == 0:
        assert (tables[0] == shape[0] - 1 - tables[0][:, ::-1]).all()


@pytest.fixture(scope="module")
def brains(simulated):
    return Brains(simulated.parent, shifts=99)


def test_an_unshifted_null_map_is_the_map(brains):
    scan = brains.scans[0]
    values = Volume(next(brains.random_maps(np.random.default_rng(3), "centre", 0)), scan.affine)
    expected = scaled_medians(values, brains.regions[0])
    found = brains.nulls[0].medians(values)
    assert np.corrcoef(found[0], expected)[0, 1] > 0.97 > np.corrcoef(found[1], expected)[0, 1]


def test_a_blob_is_as_good_as_its_own_nulls_and_the_disease_is_better(brains):
    assert null_test(brains.explained(map(blob, brains.scans), True), SCORING)[0] > 0.2
    assert brains.trial(0, "disease", 0.1) == (0.01, True)
    nulls = [
        brains.trial(seed, kind, 0.7) for seed in range(3) for kind in ("flat", "centre", "edges")
    ]
    assert sum(positive for _, positive in nulls) <= 1 and np.median([p for p, _ in nulls]) > 0.15


def test_intervals_cover_the_score_of_the_population(brains):
    rng = np.random.default_rng(0)
    tables = [population(brains, rng, "centre", 0.3, 3) for _ in range(2)]
    score, paired, width = coverage(tables, rng, 40, 20)
    assert score >= 0.9 and paired >= 0.85 and width < 1


def test_calibration_matches_scikit_learn():
    rng = np.random.default_rng(0)
    probability = pd.Series(rng.random(300))
    is_ad = pd.Series(rng.random(300) < probability**2)
    observed, predicted = calibration_curve(is_ad, probability, n_bins=5)
    bins, found = reliability(is_ad, probability), calibration(is_ad, probability)
    np.testing.assert_allclose(bins[["observed", "predicted"]].T, [observed, predicted])
    assert found["brier"] == pytest.approx(brier_score_loss(is_ad, probability))
    assert found["calibration_error"] == pytest.approx(1 / 6, abs=0.05)


def test_deletion_goes_by_volume_and_follows_the_class_first_predicted():
    # The model reads the first region, a tenth of the brain. Each of its voxels is worth 1.
    labels = np.r_[[17] * 4, [2] * 36, [0] * 5].reshape(5, 3, 3)
    model = nn.Sequential(nn.Flatten(), nn.Linear(45, 1))
    model[1].weight.data, model[1].bias.data = (
        torch.tensor(labels == 17).view(1, 45) * 1.0,
        -torch.ones(1),
    )
    first, last = (
        deletion_curve(model, torch.ones(1, 5, 3, 3), labels, o, 0) for o in ([17, 2], [2, 17])
    )
    np.testing.assert_allclose(first, 1 / (1 + np.exp([-3, -2, -1, 1, 1, 1, 1, 1])))
    assert mean_height(last) == pytest.approx(first[0]) and len(first) == len(SHARES)
