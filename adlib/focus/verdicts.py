"""What the evidence supports for each model, with the error rate held over all of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from adlib.focus.evidence import GROUPS, Explained, Scoring, difference, null_test, score_interval

ABOVE = "above its controls"
NOT_DISTINGUISHABLE = "not distinguishable from its controls"
TOO_FEW = "too few people to tell"
ALPHA = 0.05
FEWEST_PEOPLE = 8  # in each of the two groups
NULL_MAPS, OUTSIDE = "null maps", "outside the brain"


def contests(
    model: Explained, controls: Mapping[str, Explained], scoring: Scoring, counts: pd.DataFrame
) -> pd.DataFrame:
    """The model against its null maps and each control, with people weighted equally."""
    model = model.per_person()
    p_value, typical, high = null_test(model, scoring)
    rows = {NULL_MAPS: {"df_score": typical, "p_value": p_value, "null_95th": high}}
    for name, control in controls.items():
        control = control.per_person()
        rows[name] = {"df_score": control.score(scoring)} | difference(
            model, control, scoring, counts
        )
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="control"))


def inside_test(shares: pd.DataFrame, counts: pd.DataFrame) -> float:
    """The p-value for less of the `map` than of the `voxels` lying outside the brain.

    `shares` has a row for each person. A model that reads something outside the brain can still
    rank the regions nearest to it first.
    """
    if not (shares.voxels > 0).any():
        return np.nan
    excess = counts[shares.index].to_numpy() @ (shares["map"] - shares.voxels).to_numpy()
    return float((1 + np.sum(excess >= 0)) / (1 + len(excess)))


def summary(
    model: Explained, contested: pd.DataFrame, scoring: Scoring, counts: pd.DataFrame
) -> dict[str, Any]:
    """To beat every control, a model must beat the hardest: its p-value is the greatest of them.

    A control whose maps are all constant ranks nothing, and is no contest.
    """
    model = model.per_person()
    low, high = score_interval(model, scoring, counts)
    return {
        "df_score": model.score(scoring),
        "ci_low": low,
        "ci_high": high,
        "people": min(map(model.people_in, GROUPS)),
        "p_value": contested.p_value.max() if pd.notna(contested.p_value[NULL_MAPS]) else np.nan,
    }


def holm(p_values: pd.Series) -> pd.Series:
    """A model with no p-value still counts as a test."""
    ordered = p_values.fillna(1).sort_values(kind="stable")
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index).where(p_values.notna())


def decide(summaries: pd.DataFrame) -> pd.DataFrame:
    """Add `p_holm` and `verdict` to a row of `summary` for each model."""
    adjusted = holm(summaries.p_value.astype(float))
    # Resamples that all agree say nothing of how far other people would disagree.
    enough = (summaries.people >= FEWEST_PEOPLE) & (summaries.ci_high > summaries.ci_low)
    verdict = np.select([~enough, adjusted < ALPHA], [TOO_FEW, ABOVE], NOT_DISTINGUISHABLE)
    return summaries.assign(p_holm=adjusted, verdict=verdict)
