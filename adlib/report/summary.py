"""The first screen: the study's two questions, answered in a sentence each and one figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adlib.focus.verdicts import ABOVE, FEWEST_PEOPLE, NOT_DISTINGUISHABLE, NULL_MAPS, TOO_FEW
from adlib.report.figures import CHANCE, COLOURS, MARKERS
from adlib.report.verdicts import draw_nulls
from adlib.report.wording import count, listed, model_names, number
from adlib.rows import VOLUMETRIC

_SHORT = {
    ABOVE: "above controls",
    NOT_DISTINGUISHABLE: "not distinguishable",
    TOO_FEW: "cannot tell",
}


def classification(performance: pd.DataFrame) -> str:
    scored = performance.dropna(subset="auroc")
    if scored.empty:
        return "No model has an AUROC: each cohort's test scans are all of one diagnosis."
    ranges = [
        f"{' to '.join(dict.fromkeys(map(number, rows.auroc.agg(['min', 'max']))))} for the "
        f"{'volumetric models' if volumetric else 'networks'}"
        for volumetric, rows in scored.groupby(scored.data == VOLUMETRIC)
    ]
    return f"On people that they did not train on, AUROC was {listed(ranges)}; 0.5 is chance."


def focus(verdicts: pd.DataFrame) -> str:
    if verdicts.empty:
        return "This study trains no network, so it has no maps to judge."
    above, few = verdicts[verdicts.verdict == ABOVE], (verdicts.verdict == TOO_FEW).sum()
    if (verdicts.people < FEWEST_PEOPLE).all():
        return "There were too few people to tell whether any network looks at the disease."
    found = f" ({listed(model_names(above))})" if len(above) else ""
    rest = f" For {few} the data cannot tell." * bool(few)
    return (
        f"Of {count(len(verdicts), 'network')}, {len(above) or 'none'}{found} clearly looked at "
        f"the regions that AD damages more than its controls did.{rest}"
    )


def figure(performance: pd.DataFrame, verdicts: pd.DataFrame, contests: pd.DataFrame) -> Figure:
    """A row for each model: its AUROC in each cohort, then its DF score, controls and verdict."""
    order = list(dict.fromkeys(model_names(performance)))
    drawn = Figure((9.5, 0.95 + 0.21 * max(len(order), 4)), layout="constrained")
    left, *others = drawn.subplots(1, 1 + bool(len(verdicts)), sharey=True, squeeze=False)[0]
    cohorts, handles = performance.groupby("cohort", sort=False), {}
    for index, (cohort, rows) in enumerate(cohorts):
        y = _places(rows, order) + 0.75 * ((index + 0.5) / cohorts.ngroups - 0.5)
        colour = COLOURS[index % len(COLOURS)]
        left.hlines(y, rows.auroc_ci_low, rows.auroc_ci_high, color=colour, linewidth=0.8)
        marker = MARKERS[index % len(MARKERS)]
        (handles[cohort],) = left.plot(rows.auroc, y, marker, color=colour, ms=3.5)
    left.axvline(0.5, **CHANCE)
    left.set(xlabel="AUROC, with 95% interval", yticks=range(len(order)), yticklabels=order)
    left.set(ylim=(len(order) - 0.5, -0.5), xlim=(None, 1.01))
    for right in others:
        handles |= _focus(right, order, verdicts, contests.dropna(subset="df_score"))
    drawn.legend(handles.values(), handles, loc="outside lower center", ncols=min(len(handles), 7))
    return drawn


def _places(table: pd.DataFrame, order: list[str]) -> np.ndarray:
    return np.array([order.index(name) for name in model_names(table)], float)


def _focus(axis: Axes, order: list[str], verdicts: pd.DataFrame, contests: pd.DataFrame) -> dict:
    y = _places(verdicts, order)
    nulls, others = draw_nulls(axis, contests, order), contests[contests.control != NULL_MAPS]
    (controls,) = axis.plot(others.df_score, _places(others, order), "|", color=COLOURS[3], ms=8)
    axis.hlines(y, verdicts.ci_low, verdicts.ci_high, color="black", linewidth=1)
    (scores,) = axis.plot(verdicts.df_score, y, "o", color="black", ms=5)
    for place, verdict in zip(y, verdicts.verdict, strict=True):
        weight = "bold" if verdict == ABOVE else "normal"
        axis.text(2.1, place, _SHORT[verdict], va="center", fontsize="small", weight=weight)
    axis.set(xlabel="Disease-focus (DF) score, with 95% interval", xlim=(-0.05, 2.05))
    return {"DF score": scores, "Other controls": controls, "95% of null maps": nulls}
