"""Tables III to V: the top regions and features, and their DF scores."""

import pandas as pd

from adlib.focus.scores import categories, mean_score, ranking, top_scores
from adlib.pipeline.evidence import SCORE_COLUMNS, explained, explanations
from adlib.pipeline.maps import Maps, background_table, region_table
from adlib.pipeline.run import Run
from adlib.pipeline.volumetric import feature_information
from adlib.rows import VOLUMETRIC
from adlib.settings import SUPPLIED

OUTCOMES = {
    "TP": "True positive",
    "TN": "True negative",
    "FP": "False positive",
    "FN": "False negative",
}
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


def _ranked(run: Run, values: pd.Series) -> pd.DataFrame:
    table = ranking(values, run.study.focus.top)
    return table.assign(category=categories(table["name"], run.scheme))


def top_regions(run: Run, only: str | None = None) -> pd.DataFrame:
    """Each explanation's top regions in each outcome group. An empty group has one blank row."""
    rows = []
    for maps in explanations(run, only):
        own = explained(run, maps)
        for group in OUTCOMES:
            members = own.medians[own.scans.group == group]
            ranked = _ranked(run, members.mean()).rename(columns={"name": "region", "value": "m_r"})
            shared = run.study.names(maps.model) | {
                "method": maps.method,
                "group": group,
                "scans": len(members),
            }
            rows += [shared | row for row in ranked.to_dict("records") or [{}]]
    return pd.DataFrame(rows, columns=_REGION_COLUMNS).astype({"rank": "Int64"})


def scan_scores(run: Run) -> pd.DataFrame:
    """Each explained scan's own DF score under the study's scheme, for every network."""
    parts = []
    for model in run.study.networks:
        medians = region_table(run, Maps(model, run.study.first_method))
        scores = top_scores(medians, run.scheme, run.study.focus.top).to_frame("df_score")
        chance = mean_score(medians.columns, run.scheme)
        parts.append(
            scores.assign(diagnosis=run.scans.diagnosis, chance=chance, **run.study.names(model))
        )
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def background_shares(run: Run) -> pd.DataFrame:
    """The mean shares of each network's maps, and of the voxels, that lie outside the brain."""
    return pd.DataFrame(
        run.study.names(model)
        | background_table(run, Maps(model, run.study.first_method)).mean().to_dict()
        for model in run.study.networks
    )


def headline(focus: pd.DataFrame) -> pd.DataFrame:
    """One score for each model and scheme: the first paper's."""
    return focus[focus.method.isin(["saliency", SUPPLIED, "mutual_information"])]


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
        | {"candidates": len(information), "analysis": "exploratory"}
        for name, scheme in run.schemes.items()
        if len(information)
    ]
    return pd.DataFrame(rows, columns=[*SCORE_COLUMNS, "analysis"])
