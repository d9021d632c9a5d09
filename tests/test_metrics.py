import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap
from sklearn import metrics

from adlib.metrics import summarise, weighted_metrics


def predictions(people, is_ad, probability, fold=0):
    diagnosis = np.where(is_ad, "AD", "CN")
    return pd.DataFrame(
        {"participant_id": people, "diagnosis": diagnosis, "probability": probability, "fold": fold}
    )


@given(st.integers(0, 10**6), st.integers(2, 40))
def test_metrics_match_scikit_learn_with_ties_and_weights(seed, size):
    rng = np.random.default_rng(seed)
    truth = np.r_[True, False, rng.random(size) < 0.4]
    scores, weights = rng.random(size + 2).round(1), np.r_[1, 1, rng.integers(0, 4, size)]
    y, p = truth.repeat(weights), scores.repeat(weights)
    expected = [
        metrics.accuracy_score(y, p >= 0.5),
        metrics.f1_score(y, p >= 0.5),
        metrics.balanced_accuracy_score(y, p >= 0.5),
        metrics.roc_auc_score(y, p),
        metrics.average_precision_score(y, p),
        metrics.recall_score(~y, p < 0.5),
        metrics.recall_score(y, p >= 0.5),
        metrics.f1_score(y, p >= 0.5, average="weighted"),
    ]
    assert weighted_metrics(truth, scores, weights[None])[0] == pytest.approx(expected)


def test_folds_are_scored_apart_then_averaged():
    table = predictions(list("abcd"), [0, 1, 0, 1], [0.1, 0.2, 0.8, 0.9], fold=[0, 0, 1, 1])
    assert summarise(table, resamples=100, seed=0)["auroc"] == 1  # pooled, it would be 0.75


def test_the_interval_matches_scipy_and_does_not_shrink_with_repeat_scans():
    rng = np.random.default_rng(0)
    is_ad = np.arange(60) < 25
    table = predictions(np.arange(60), is_ad, rng.normal(0.4 + 0.2 * is_ad, 0.2))
    once = summarise(table, resamples=4000, seed=0)
    groups = table.probability[is_ad], table.probability[~is_ad]
    expected = bootstrap(groups, lambda a, c: np.mean(a[:, None] > c), method="percentile", rng=rng)
    ends = [once["auroc_ci_low"], once["auroc_ci_high"]]
    assert ends == pytest.approx(list(expected.confidence_interval), abs=0.015)
    assert summarise(pd.concat([table] * 5), resamples=4000, seed=0) == pytest.approx(once)
    in_every_fold = pd.concat(table.assign(fold=fold) for fold in range(3))
    assert summarise(in_every_fold, resamples=4000, seed=0) == pytest.approx(once)


def test_one_class_gives_only_the_metrics_that_it_defines():
    summary = summarise(predictions(list("ab"), [0, 0], [0.2, 0.7]), resamples=100, seed=0)
    assert summary["specificity"] == summary["accuracy"] == 0.5
    assert np.isnan([summary[name] for name in ("auroc", "auprc", "sensitivity", "f1")]).all()


def test_intervals_cover_chance_in_small_folds_and_are_absent_in_the_smallest():
    rng, people = np.random.default_rng(0), np.arange(40)
    tables = [predictions(people, people % 2, rng.random(40), people // 8) for _ in range(200)]
    ends = pd.DataFrame(summarise(table, resamples=300, seed=0) for table in tables)
    assert ((ends.auroc_ci_low <= 0.5) & (ends.auroc_ci_high >= 0.5)).mean() >= 0.92
    pairs = summarise(tables[0].assign(fold=people // 2), resamples=100, seed=0)
    assert np.isnan(pairs["auroc_ci_low"]) and not np.isnan(pairs["auroc"])
