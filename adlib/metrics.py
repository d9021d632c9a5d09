"""Classification metrics, with intervals from resampling participants."""

import warnings

import numpy as np
import pandas as pd

THRESHOLD = 0.5
METRICS = ["accuracy", "f1", "balanced_accuracy", "auroc", "auprc", "specificity", "sensitivity"]
WITH_WEIGHTED_F1 = [*METRICS, "weighted_f1"]
_RESAMPLES_AT_ONCE = 500


def with_intervals(metrics: list[str]) -> list[str]:
    """The columns of a table of these metrics."""
    return [*metrics, *(f"{metric}_ci_{end}" for metric in metrics for end in ("low", "high"))]


def weighted_metrics(is_ad: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """WITH_WEIGHTED_F1 for each row of `weights`, which says how often each scan counts.

    F1 is the AD class's; the weighted F1 averages both classes' by their sizes. AUPRC is average
    precision. A metric that needs a class with no scans is NaN.
    """
    order = np.argsort(-probability, kind="stable")
    scores, is_ad, weights = probability[order], is_ad[order], weights[:, order]
    starts = np.flatnonzero(np.r_[True, scores[1:] != scores[:-1]])  # of each run of tied scores
    ad = np.add.reduceat(weights * is_ad, starts, axis=1)
    cn = np.add.reduceat(weights * ~is_ad, starts, axis=1)
    ad_so_far, cn_so_far = ad.cumsum(axis=1), cn.cumsum(axis=1)
    all_ad, all_cn = ad_so_far[:, -1], cn_so_far[:, -1]
    called_ad = scores[starts] >= THRESHOLD
    true, false = ad[:, called_ad].sum(axis=1), cn[:, called_ad].sum(axis=1)
    precision = ad_so_far / np.maximum(ad_so_far + cn_so_far, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        sensitivity, specificity = true / all_ad, 1 - false / all_cn
        both = np.where((all_ad > 0) & (all_cn > 0), 1, np.nan)
        wrong = false + all_ad - true
        f1_ad, f1_cn = (2 * right / (2 * right + wrong) for right in (true, all_cn - false))
        return np.column_stack(
            [
                (true + all_cn - false) / (all_ad + all_cn),
                np.where(all_ad > 0, f1_ad, np.nan),
                (sensitivity + specificity) / 2,
                (cn * (ad_so_far - ad / 2)).sum(axis=1) / (all_ad * all_cn),
                both * (ad * precision).sum(axis=1) / all_ad,
                specificity,
                sensitivity,
                both * (all_ad * f1_ad + all_cn * f1_cn) / (all_ad + all_cn),
            ]
        )


def summarise(predictions: pd.DataFrame, *, resamples: int, seed: int) -> dict[str, float]:
    """Each metric with its 95% interval, for one model's predictions of one cohort.

    Scans are scored within each fold, and the folds averaged. A resample draws whole people, within
    their diagnosis and fold; someone who is tested in every fold counts as often in each.
    A person alone in their diagnosis and fold cannot be resampled, and then there is no interval.
    """
    person, _ = pd.factorize(predictions.participant_id, sort=True)
    strata = predictions.groupby(person).agg({"diagnosis": "first", "fold": "min"})
    members = list(strata.groupby(["diagnosis", "fold"]).indices.values())
    is_ad, probability = (
        (predictions.diagnosis == "AD").to_numpy(),
        predictions.probability.to_numpy(),
    )
    folds = list(predictions.groupby("fold").indices.values())

    def score(counts: np.ndarray) -> np.ndarray:
        by_fold = [weighted_metrics(is_ad[f], probability[f], counts[:, person[f]]) for f in folds]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # NaN in every fold
            return np.nanmean(by_fold, axis=0)

    rng, scores = np.random.default_rng(seed), []
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        counts = np.empty((min(_RESAMPLES_AT_ONCE, resamples - done), len(strata)))
        for group in members:
            # Drawing one fewer (Rao and Wu's bootstrap) keeps small groups from looking precise.
            size = len(group)
            draws = rng.multinomial(size - 1, np.full(size, 1 / size), len(counts))
            counts[:, group] = draws * size / max(size - 1, 1)
        scores.append(score(counts))
    estimate = score(np.ones((1, len(strata))))[0]
    low, high = np.percentile(np.concatenate(scores), [2.5, 97.5], axis=0)
    if min(map(len, members)) == 1:
        low = high = np.full(len(estimate), np.nan)
    summary = dict(zip(WITH_WEIGHTED_F1, estimate, strict=True))
    for name, *interval in zip(WITH_WEIGHTED_F1, low, high, strict=True):
        summary[f"{name}_ci_low"], summary[f"{name}_ci_high"] = interval
    return summary


def reliability(is_ad: pd.Series, probability: pd.Series) -> pd.DataFrame:
    """In each fifth of the probability's range: the mean `predicted`, and the share `observed`."""
    scans = pd.DataFrame({"predicted": probability, "observed": is_ad.astype(float)})
    bins = scans.groupby(np.searchsorted([0.2, 0.4, 0.6, 0.8], probability))
    return bins.mean().assign(scans=bins.size())


def calibration(is_ad: pd.Series, probability: pd.Series) -> dict[str, float]:
    bins = reliability(is_ad, probability)
    return {
        "brier": np.mean((probability - is_ad) ** 2),
        "brier_of_base_rate": is_ad.mean() * (1 - is_ad.mean()),
        "calibration_error": np.average((bins.predicted - bins.observed).abs(), weights=bins.scans),
    }
