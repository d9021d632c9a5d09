"""Classifiers that cannot see the disease: what they achieve, a network may get for nothing."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from adlib.data.aligned import centred_grid, without_aliasing
from adlib.data.images import Volume
from adlib.data.sampling import resample
from adlib.data.scans import Scan

_MASK_MM, _MASK_SHAPE = 8.0, (22, 27, 22)


def mask_features(scan: Scan) -> np.ndarray:
    """The share of each cell of a coarse grid that the brain mask fills."""
    mask = without_aliasing(Volume(scan.brain.astype(np.float32), scan.affine), _MASK_MM)
    return resample(mask, centred_grid(scan, _MASK_SHAPE, _MASK_MM)).ravel()


def _classifier(standardise: bool) -> Pipeline:
    # Balanced, so that the threshold of 0.5 is fair to it when one diagnosis is rare.
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler(with_std=standardise), regression)


def held_out(
    train: np.ndarray, is_ad: np.ndarray, test: np.ndarray, standardise: bool
) -> np.ndarray:
    return _classifier(standardise).fit(train, is_ad).predict_proba(test)[:, 1]


def cross_validated(
    features: np.ndarray, is_ad: np.ndarray, people: np.ndarray, standardise: bool
) -> np.ndarray:
    """For an audit, which has nobody to train on but the people tested."""
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(
        _classifier(standardise), features, is_ad, groups=people, cv=folds, method="predict_proba"
    )[:, 1]
