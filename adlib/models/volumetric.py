"""Classic models of the volumetric features, with their libraries' default settings."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from adlib.models.information import information


def _imputer() -> SimpleImputer:
    return SimpleImputer(strategy="median", keep_empty_features=True)


def fit_volumetric(model: str, features: pd.DataFrame, is_ad: np.ndarray, seed: int) -> Pipeline:
    """Imputing and scaling are part of the model, so they too learn from these scans alone."""
    classifier = {
        "svm": SVC(),
        "xgboost": XGBClassifier(random_state=seed),
        "random_forest": RandomForestClassifier(random_state=seed),
        "logistic_regression": LogisticRegression(max_iter=5000),
    }[model]
    return make_pipeline(_imputer(), StandardScaler(), classifier).fit(features, is_ad.astype(int))


def probability_of_ad(pipeline: Pipeline, features: pd.DataFrame) -> np.ndarray:
    if isinstance(pipeline[-1], SVC):
        # Platt scaling would cross-validate by scan, and move the SVM's own decision boundary.
        return expit(pipeline.decision_function(features))
    return pipeline.predict_proba(features)[:, 1].astype(float)


def mutual_information(features: pd.DataFrame, is_ad: np.ndarray, seed: int) -> pd.Series:
    """In nats. Constant features are left out: the estimator's jitter would give them a score."""
    varying = features.loc[:, features.max() > features.min()]
    if varying.empty or len(is_ad) < 3:  # the estimator needs a neighbour in the same class
        return pd.Series(dtype=float)
    values = varying.fillna(varying.median()).to_numpy(float)
    return pd.Series(information(values, is_ad, seed), varying.columns)
