"""Charts. Each returns None when the study has nothing for it."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from adlib.focus.scores import categories
from adlib.pipeline.run import Run
from adlib.report.anatomy import feature_name
from adlib.report.wording import model_name, model_names

sns.set_theme("paper", "ticks", "colorblind")
rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False})
rcParams["text.parse_math"] = False  # a dollar sign in a cohort's name is a dollar sign
_WIDTH = 8.0
COLOURS = [*sns.color_palette("colorblind"), (0, 0, 0), (0.4, 0.2, 0.6)]
MARKERS = "osD^vP*X"
CHANCE = {"color": "0.45", "linestyle": ":", "linewidth": 1}


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def colour_scale(values: np.ndarray, colours: str = "inferno") -> ScalarMappable:
    """For a map's values in the brain. One with both signs gets a scale with 0 in its middle."""
    top = np.percentile(np.abs(values), 99.9) or 1
    if values.min() < 0:
        return ScalarMappable(Normalize(-top, top), "RdBu_r")
    return ScalarMappable(Normalize(0, top), colours)


def mark_sides(axis: Axes, normal: int, colour: str) -> None:
    """On a slice across this axis of a volume."""
    for x, side in zip((0.06, 0.94), "LR" if normal else "PA", strict=True):
        axis.text(x, 0.03, side, color=colour, ha="center", transform=axis.transAxes)


def curves(predictions: pd.DataFrame) -> Figure | None:
    """ROC and precision-recall curves for each cohort, averaged over folds like the tables."""
    predictions = predictions[
        predictions.groupby(["cohort", "key", "fold"])
        .diagnosis.transform("nunique")
        .eq(2)
        .to_numpy()
    ]
    if predictions.empty:
        return None
    cohorts, keys = predictions.groupby("cohort", sort=False), list(predictions.key.unique())
    figure, axes = panels(cohorts.ngroups, 2, 0.7 + 2.9 * cohorts.ngroups)
    handles = {}
    for (roc, pr), (cohort, rows) in zip(axes, cohorts, strict=True):
        for key, scans in rows.groupby("key", sort=False):
            name = model_name(scans.iloc[0])
            dashed = scans.data.iloc[0] == "Volumetric Features"
            style = {"color": COLOURS[keys.index(key)], "linestyle": "--" if dashed else "-"}
            grid, sensitivity, precision = _mean_curves(scans)
            (handles[name],) = roc.plot([0, *grid], [0, *sensitivity], **style)
            pr.plot(grid, precision, **style)
        roc.plot([0, 1], [0, 1], **CHANCE)
        pr.axhline((rows.diagnosis == "AD").mean(), **CHANCE)
        roc.set(title=f"{cohort}: ROC", xlabel="1 − specificity", ylabel="Sensitivity")
        pr.set(title=f"{cohort}: precision–recall", xlabel="Sensitivity", ylabel="Precision")
        pr.set(ylim=(-0.05, 1.05))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3)
    return figure


def _mean_curves(scans: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    grid, sensitivity, precision = np.linspace(0, 1, 501), [], []
    for _, fold in scans.groupby("fold"):
        false, true, _ = roc_curve(fold.diagnosis == "AD", fold.probability)
        sensitivity.append(np.interp(grid, false, true))
        precise, recall, _ = precision_recall_curve(fold.diagnosis == "AD", fold.probability)
        precision.append(precise[::-1][np.searchsorted(recall[::-1], grid)])
    return grid, np.mean(sensitivity, axis=0), np.mean(precision, axis=0)


def learning_curves(run: Run, history: pd.DataFrame) -> Figure | None:
    if history.empty:
        return None
    networks = run.study.networks
    columns = min(len(networks), 3)
    rows = -(-len(networks) // columns)
    figure, axes = panels(rows, columns, 0.4 + 2.1 * rows)
    handles = {}
    for axis, model in zip(axes.flat, networks, strict=False):
        for _, fold in history[history.key == model].groupby("fold"):
            for colour, part in zip(COLOURS, ("train", "validation"), strict=False):
                if part in fold:
                    line = "-" if part == "train" else "--"
                    (handles[part],) = axis.plot(fold.epoch, fold[part], line, color=colour, lw=1)
                    axis.plot(fold.epoch[fold.kept], fold[part][fold.kept], "o", color=colour, ms=3)
        axis.axhline(np.log(2), **CHANCE)
        axis.set(title=model_name(run.study.names(model)), xlabel="Epoch", ylabel="Cross-entropy")
        axis.set_ylim(bottom=0)
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axis in axes.flat[len(networks) :]:
        axis.remove()
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=2)
    return figure


def scan_scores(run: Run, scores: pd.DataFrame) -> Figure | None:
    """The spread of single scans' DF scores, for each network."""
    if scores.empty or scores.df_score.isna().all():
        return None
    scores = scores.assign(name=model_names(scores))
    figure, ((axis,),) = panels(1, 1, 1 + 0.5 * len(run.study.networks))
    sns.boxplot(
        scores, x="df_score", y="name", hue="diagnosis", hue_order=["AD", "CN"],
        whis=(5, 95), showfliers=False, gap=0.2, ax=axis,
    )  # fmt: skip
    axis.axvline(scores.chance.mean(), label=f"chance, {scores.chance.mean():.2f}", **CHANCE)
    axis.set(xlabel="DF score of a single scan", ylabel="", xlim=(-0.05, 2.05))
    axis.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def information(run: Run, values: pd.Series, shown: int = 25) -> Figure | None:
    if values.empty:
        return None
    table = pd.DataFrame(
        {"value": values, "category": categories(values.index, run.scheme)}
    ).nlargest(shown, "value")
    figure, ((axis,),) = panels(1, 1, 0.8 + 0.19 * len(table))
    colours = table.category.map({"C1": COLOURS[3], "C2": COLOURS[0], "C3": COLOURS[7]})
    axis.barh(
        table.index.map(feature_name) + " (" + table.category + ")",
        table.value,
        color=colours.tolist(),
    )
    axis.set(xlabel="Mutual information with diagnosis (nats)", ylim=(len(table) - 0.5, -0.5))
    return figure
