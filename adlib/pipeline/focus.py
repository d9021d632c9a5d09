"""Tables III to V: the top regions and features, and their DF scores."""

import numpy as np
import pandas as pd

from adlib.focus.scores import categories, mean_score, ranking, top_scores
from adlib.metrics import THRESHOLD
from adlib.pipeline.maps import background_table, region_table
from adlib.pipeline.performance import predictions_of
from adlib.pipeline.run import Run
from adlib.pipeline.volumetric import feature_information
from adlib.rows import VOLUMETRIC

OUTCOMES = {
    "TP": "True positive",
    "TN": "True negative",
    "FP": "False positive",
    "FN": "False negative",
}
_SCORE_COLUMNS = ["model", "data", "method", "scheme", "df_score", "chance", "candidates"]
_REGION_COLUMNS = [
    "model",
    "data",
    "group",
    "scans",
    "rank",
    "region",
    "m_r",
    "weight",
    "category",
    "method",
]
_FEATURE_COLUMNS = ["rank", "feature", "mutual_information", "weight", "category"]


def _by_outcome(run: Run, model: str, method: str) -> tuple[pd.DataFrame, pd.Series]:
    """The region table without its constant maps, and whether each scan is a TP, TN, FP or FN."""
    medians = region_table(run, model, method).dropna(how="all")
    scans = predictions_of(run, model).loc[medians.index]
    called_ad = scans.probability >= THRESHOLD
    correct = np.where(called_ad == (scans.diagnosis == "AD"), "T", "F")
    return medians, pd.Series(correct + np.where(called_ad, "P", "N"), medians.index)


def _ranked(run: Run, values: pd.Series) -> pd.DataFrame:
    table = ranking(values, run.study.focus.top)
    return table.assign(category=categories(table["name"], run.scheme))


def explanations(run: Run, only: str | None = None) -> list[tuple[str, str]]:
    """Each network with each of its explainers, or with `only` that one."""
    return [
        (model, method)
        for model in run.study.networks
        for method in run.study.methods_of(model)
        if only in (None, method)
    ]


def top_regions(run: Run, only: str | None = None) -> pd.DataFrame:
    """Each explanation's top regions in each outcome group. An empty group has one blank row."""
    rows = []
    for model, method in explanations(run, only):
        medians, outcome = _by_outcome(run, model, method)
        for group in OUTCOMES:
            members = medians[outcome == group]
            ranked = _ranked(run, members.mean()).rename(columns={"name": "region", "value": "m_r"})
            shared = run.study.names(model) | {
                "method": method,
                "group": group,
                "scans": len(members),
            }
            rows += [shared | row for row in ranked.to_dict("records") or [{}]]
    return pd.DataFrame(rows, columns=_REGION_COLUMNS).astype({"rank": "Int64"})


def network_scores(run: Run, only: str | None = None) -> pd.DataFrame:
    """The mean of the true positives' and the true negatives' DF scores, under each scheme."""
    rows = []
    for model, method in explanations(run, only):
        medians, outcome = _by_outcome(run, model, method)
        means = medians.groupby(outcome).mean().reindex(["TP", "TN"])
        for name, scheme in run.schemes.items():
            scores = top_scores(means, scheme, run.study.focus.top)
            rows.append(
                run.study.names(model)
                | {"method": method, "scheme": name, "df_score": scores.mean(skipna=False)}
                | {"chance": mean_score(medians.columns, scheme), "candidates": medians.shape[1]}
                | {"df_tp": scores["TP"], "df_tn": scores["TN"], "scans": len(medians)}
            )
    return pd.DataFrame(rows, columns=[*_SCORE_COLUMNS, "df_tp", "df_tn", "scans"]).astype(
        {"scans": "Int64"}
    )


def scan_scores(run: Run) -> pd.DataFrame:
    """Each explained scan's own DF score under the study's scheme, for every network."""
    parts = []
    for model in run.study.networks:
        medians = region_table(run, model)
        scores = top_scores(medians, run.scheme, run.study.focus.top).to_frame("df_score")
        chance = mean_score(medians.columns, run.scheme)
        parts.append(
            scores.assign(diagnosis=run.scans.diagnosis, chance=chance, **run.study.names(model))
        )
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def background_shares(run: Run) -> pd.DataFrame:
    """The mean shares of each network's maps, and of the voxels, that lie outside the brain."""
    return pd.DataFrame(
        run.study.names(model) | background_table(run, model).mean().to_dict()
        for model in run.study.networks
    )


def headline(focus: pd.DataFrame) -> pd.DataFrame:
    """One score for each model and scheme: the first paper's."""
    return focus[focus.method.isin(["saliency", "mutual_information"])]


def top_features(run: Run) -> pd.DataFrame:
    ranked = _ranked(run, feature_information(run))
    return ranked.rename(columns={"name": "feature", "value": "mutual_information"})[
        _FEATURE_COLUMNS
    ]


def feature_scores(run: Run) -> pd.DataFrame:
    information = feature_information(run)
    rows = [
        {"model": "Mutual information", "data": VOLUMETRIC, "method": "mutual_information"}
        | {"scheme": name, "chance": mean_score(information.index, scheme)}
        | {"df_score": top_scores(information.to_frame().T, scheme, run.study.focus.top).iloc[0]}
        | {"candidates": len(information)}
        for name, scheme in run.schemes.items()
        if len(information)
    ]
    return pd.DataFrame(rows, columns=_SCORE_COLUMNS)
