"""The second paper's tables: who is in each set, and the DenseNet from cohort to cohort."""

import pandas as pd

from adlib.metrics import summarise, with_intervals
from adlib.pipeline.networks import Net, network_probabilities, training_sets
from adlib.pipeline.run import Run
from adlib.rows import DENSENET

_METRICS = ["balanced_accuracy", "f1", "weighted_f1", "auroc"]
_PREDICTIONS = [
    "trained_on",
    "cohort",
    "participant_id",
    "session_id",
    "fold",
    "diagnosis",
    "probability",
]
# A mean or a count of fewer people would be their own data.
FEWEST_PEOPLE = 3


def cross_predictions(run: Run) -> pd.DataFrame:
    """Each DenseNet's probability for the first scan of everyone tested."""
    parts = []
    for name, cohort in training_sets(run).items():
        for fold in run.folds:
            probability = network_probabilities(run, Net(DENSENET, fold, cohort))
            scans = run.scans.loc[probability.index]
            scans = scans.assign(trained_on=name, fold=fold, probability=probability)
            parts.append(scans.loc[scans.first_scan, _PREDICTIONS])
    return pd.concat(parts) if parts else pd.DataFrame(columns=_PREDICTIONS)


def cross_cohort(run: Run) -> pd.DataFrame:
    rows = [
        {"trained_on": trained_on, "tested_on": cohort, "people": scans.participant_id.nunique()}
        | summarise(scans, resamples=run.study.bootstrap, seed=run.study.seed)
        for trained_on, predictions in cross_predictions(run).groupby("trained_on", sort=False)
        for cohort, scans in predictions.groupby("cohort", sort=False)
    ]
    return pd.DataFrame(
        rows, columns=["trained_on", "tested_on", *with_intervals(_METRICS), "people"]
    )


def demographics(run: Run) -> pd.DataFrame:
    """Scans by cohort, fold and split. As in the paper, a test set has one scan for each person."""
    rows = []
    for cohort in run.study.cohorts:
        for fold in run.folds:
            for split in ("train", "validation", "test"):
                scans = run.scans_in(fold, split)
                scans = scans[(scans.cohort == cohort) & (scans.first_scan | (split != "test"))]
                if len(scans):
                    rows.append({"cohort": cohort, "fold": fold, "split": split} | _summary(scans))
    return pd.DataFrame(rows).astype({"male": "Int64", "female": "Int64"})


def _summary(scans: pd.DataFrame) -> dict[str, float | None]:
    known = {
        column: scans.participant_id[scans[column].notna()].nunique() >= FEWEST_PEOPLE
        for column in ("age", "sex")
    }
    return {
        "people": scans.participant_id.nunique(),
        "scans": len(scans),
        "male": (scans.sex == "M").sum() if known["sex"] else None,
        "female": (scans.sex == "F").sum() if known["sex"] else None,
        "age_mean": scans.age.mean() if known["age"] else None,
        "age_sd": scans.age.std() if known["age"] else None,
        "cn": (scans.diagnosis == "CN").sum(),
        "ad": (scans.diagnosis == "AD").sum(),
    }
