"""Fitting and testing the volumetric models, and ranking their features."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adlib.models.volumetric import fit_volumetric, mutual_information, probability_of_ad
from adlib.pipeline.run import Run


def has_volumes(run: Run) -> bool:
    """Whether there are features to train on in every fold, and scans with them to test on."""
    return (
        not run.study.audit
        and bool(run.training_features)
        and all(_with_volumes(run, fold, "train").diagnosis.nunique() == 2 for fold in run.folds)
        and any("internal" in set(_with_volumes(run, fold, "test").role) for fold in run.folds)
    )


def _with_volumes(run: Run, fold: int, split: str) -> pd.DataFrame:
    scans = run.scans_in(fold, split)
    return scans[scans.index.isin(run.features.index)]


def _training_data(run: Run, fold: int, features: list[str]) -> dict[str, Any]:
    train = _with_volumes(run, fold, "train")
    return {
        "features": run.features.loc[train.index, features],
        "is_ad": (train.diagnosis == "AD").to_numpy(),
        "seed": run.study.seed + fold,
    }


def volumetric_probabilities(run: Run, model: str, fold: int) -> pd.Series:
    """The probability of AD for each of a fold's test scans that has volumes."""
    scans, parts = _with_volumes(run, fold, "test"), [pd.Series(dtype=float)]
    sources = run.feature_sources
    # Cohorts with the same features share one fitted model.
    for features in map(list, dict.fromkeys(tuple(s.used) for s in sources.values() if s.used)):
        cohorts = [name for name, source in sources.items() if source.used == features]
        test = run.features.loc[scans.index[scans.cohort.isin(cohorts)], features]
        if len(test):
            training = _training_data(run, fold, features)
            folder = run.store.job(_volumetric, model=model, test=test, **training)
            parts.append(pd.Series(np.load(folder / "probabilities.npy"), test.index))
    return pd.concat(parts)


def _volumetric(folder: Path, model: str, test: pd.DataFrame, **training: Any) -> None:
    np.save(
        folder / "probabilities.npy", probability_of_ad(fit_volumetric(model, **training), test)
    )


def feature_information(run: Run) -> pd.Series:
    """Each feature's mutual information with diagnosis in training data, averaged over folds."""
    if not has_volumes(run):
        return pd.Series(dtype=float)
    folders = [
        run.store.job(_information, **_training_data(run, fold, run.training_features))
        for fold in run.folds
    ]
    by_fold = [pd.read_csv(folder / "information.csv", index_col=0) for folder in folders]
    return pd.concat(by_fold, axis=1).astype(float).fillna(0).mean(axis=1)


def _information(folder: Path, **training: Any) -> None:
    mutual_information(**training).to_csv(folder / "information.csv")
