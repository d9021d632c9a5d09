"""The verdicts in words, and the chapter that shows each score beside its controls."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adlib.focus import verdicts
from adlib.focus.baselines import BASELINES
from adlib.pipeline.networks import SHUFFLED, UNTRAINED
from adlib.pipeline.run import Run
from adlib.report.cells import Cell
from adlib.report.explainers import lead_name
from adlib.report.figures import CHANCE, COLOURS, MARKERS, panels
from adlib.report.wording import (
    EXPLAINERS,
    capital,
    count,
    ends,
    listed,
    model_name,
    model_names,
    number,
    p_value,
    percent,
)

_CONTROLS = {
    verdicts.NULL_MAPS: "its own maps shifted at random",
    UNTRAINED: "an untrained network",
    SHUFFLED: "a network trained on shuffled labels",
    "blob": "a central blob",
    "edges": "the image's edges",
    "outline": "the brain's outline",
    verdicts.OUTSIDE: "an even spread of the map beyond the brain",
}


def _kind(control: str) -> str:
    return UNTRAINED if control.startswith(UNTRAINED) else control


def plan(run: Run) -> str:
    if not run.study.networks:
        return "This study trains no network, so there are no verdicts."
    return (
        f"Verdicts rest on {EXPLAINERS[run.study.primary]} and scheme “{run.primary_scheme}”, "
        "which the study's settings name. They weight people equally, and are Holm-corrected over "
        f"{count(len(run.study.networks), 'model')}. Every other DF score is exploratory."
    )


def sentences(
    run: Run, table: pd.DataFrame, contests: pd.DataFrame, focus: pd.DataFrame
) -> list[str]:
    primary, said = focus[focus.analysis == "primary"], []
    for row in table.to_dict("records"):
        own, scores = (
            t[(t.model == row["model"]) & (t.data == row["data"])] for t in (contests, primary)
        )
        said.append(
            f"{model_name(row)}: {row['verdict']}. {_grounds(row, own)} "
            f"{_scope(run, row, scores.iloc[0])}"
        )
    return said


def _grounds(row: dict[str, Any], contests: pd.DataFrame) -> str:
    if row["people"] < verdicts.FEWEST_PEOPLE:
        return (
            f"A verdict needs {verdicts.FEWEST_PEOPLE} true positives and as many true negatives, "
            f"and the smaller group has {count(row['people'], 'person')}."
        )
    score = f"Its DF score is {number(row['df_score'])}"
    if row["verdict"] == verdicts.TOO_FEW:
        return f"{score}, but its interval has no width, and so supports no verdict."
    score += f" (95% interval {ends(row['ci_low'], row['ci_high'])})"
    if row["verdict"] == verdicts.ABOVE:
        return f"{score}, and it beats every control (corrected p {p_value(row['p_holm'])})."
    unbeaten = dict.fromkeys(map(_kind, contests.control[contests.p_value >= verdicts.ALPHA]))
    if not unbeaten:
        return (
            f"{score}. It beats each control, but not once corrected (p {p_value(row['p_holm'])})."
        )
    return f"{score}. It does not beat {listed((_CONTROLS[name] for name in unbeaten), 'or')}."


def _scope(run: Run, row: dict[str, Any], scores: pd.Series) -> str:
    if row["verdict"] == verdicts.TOO_FEW or run.study.first_method != "saliency":
        return ""
    these = f"these {run.study.folds} networks" if run.study.folds else "this one network"
    if scores.seeds == 1:
        return f"With one seed, that speaks of {these} alone."
    where = (
        " in the first fold" if run.study.folds and run.study.controls.networks == "lead" else ""
    )
    spread = " to ".join(dict.fromkeys(map(number, [scores.seed_low, scores.seed_high])))
    if pd.isna(scores.seed_low):
        return f"That speaks of {these} alone."
    return f"That speaks of {these}; over {scores.seeds} seeds{where} the score was {spread}."


def controls_run(run: Run) -> list[str]:
    """Which controls this study has, and which it lacks."""
    study, controls = run.study, run.study.controls
    if not study.networks:
        return []
    said = [f"Each map was shifted {controls.nulls} times for its p-value."]
    if study.untrained_seeds:
        trunk = " Those of a pretrained model keep its trunk." * study.pretrains
        said.append(f"Untrained networks come from {count(study.untrained_seeds, 'seed')}.{trunk}")
    if study.audit:
        lacking = ["other training seeds", "shuffled labels", "the planted truths"]
        lacking += ["untrained networks", "randomised weights"] * (not study.untrained_seeds)
        lacking += ["Grad-CAM"] * study.audit.is_exported
        lacking += ["other explainers", "region deletion"] * bool(study.audit.maps)
        said.append(f"An audit trains nothing, and this one leaves out {listed(lacking)}.")
        return [" ".join(said)]
    again = [count(controls.seeds - 1, "extra seed")] * (controls.seeds > 1)
    if again := again + ["shuffled labels"] * controls.shuffled:
        whom = "Every network"
        if controls.networks == "lead":
            whom = f"Only {lead_name(run)}{', in its first fold,' * bool(study.folds)}"
        said.append(f"{whom} was also trained with {listed(again)}.")
    return [" ".join(said)]


def draw_nulls(axis: Axes, contests: pd.DataFrame, names: list[str], shift: float = 0) -> Artist:
    rows = contests.dropna(subset="null_95th")
    y = np.array([names.index(name) for name in model_names(rows)]) + shift
    return axis.hlines(y, 0, rows.null_95th, "0.85", lw=7, zorder=0, label="95% of the null maps")


def figure(run: Run, table: pd.DataFrame, contests: pd.DataFrame) -> Figure | None:
    """A row for each model: its score and interval, and a mark for each control."""
    if table.df_score.isna().all():
        return None
    drawn, ((axis,),) = panels(1, 1, 1.3 + 0.5 * len(table))
    names = model_names(table)
    axis.hlines(range(len(table)), table.ci_low, table.ci_high, color="black", linewidth=1.2)
    axis.plot(table.df_score, range(len(table)), "o", color="black", ms=7, label="the model")
    draw_nulls(axis, contests, names, 0.28)
    kinds = [UNTRAINED, SHUFFLED, *BASELINES]
    for index, (kind, marker) in enumerate(zip(kinds, "xsoD^", strict=True)):
        rows = contests[contests.control.map(_kind) == kind].dropna(subset="df_score")
        y = np.array([names.index(name) for name in model_names(rows)]) + 0.28
        if len(rows):
            axis.plot(
                rows.df_score,
                y,
                marker,
                color=COLOURS[index],
                mfc="none",
                mew=1.3,
                ms=6,
                label=kind,
            )
    labels = [f"{name}\n{verdict}" for name, verdict in zip(names, table.verdict, strict=True)]
    axis.set(yticks=range(len(table)), yticklabels=labels, ylim=(len(table) - 0.4, -0.5))
    axis.set(
        xlabel=f"DF score under scheme “{run.primary_scheme}”, with 95% interval",
        xlim=(-0.05, 2.05),
    )
    drawn.legend(loc="outside lower center", ncols=7, columnspacing=1, handletextpad=0.2)
    return drawn


def scores(focus: pd.DataFrame) -> pd.DataFrame:
    """Every map's score under one scheme, with all that it carries."""
    return pd.DataFrame(
        {
            Cell("Model"): Cell(row["model"], f"{row['data']}, {EXPLAINERS[row['method']]}"),
            Cell("DF score", "95% interval"): Cell(
                number(row["df_score"]), ends(row["ci_low"], row["ci_high"])
            ),
            Cell("Analysis"): row["analysis"],
            Cell("p", "uncorrected"): number(row["p_value"], 3),
            Cell("Seeds", "range"): Cell(
                str(row["seeds"]), ends(row["seed_low"], row["seed_high"]) * (row["seeds"] > 1)
            ),
            Cell("Chance"): number(row["chance"]),
            Cell("Untrained", "range"): Cell(
                number(row["untrained"]), ends(row["untrained_low"], row["untrained_high"])
            ),
        }
        | {Cell(capital(name)): number(row[name]) for name in (SHUFFLED, *BASELINES)}
        | {
            Cell("Whole", "ranking"): number(row["concordance"]),
            Cell("Outside", "of voxels"): Cell(
                percent(row["map_outside"]), percent(row["voxels_outside"])
            ),
        }
        for row in focus[focus.method.isin(EXPLAINERS)].to_dict("records")
    )


def differences(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Model": Cell(row.model, row.data),
            "Minus": Cell(row.other_model, row.other_data),
            "Difference": number(row.difference),
            "95% interval": ends(row.ci_low, row.ci_high),
        }
        for row in table[table.scheme == run.primary_scheme].itertuples()
    )


def sensitivity(run: Run, table: pd.DataFrame) -> Figure | None:
    """The primary explainer's score against the cut-off, by scheme and regional statistic."""
    table = table[table.method == run.study.primary].dropna(subset="df_score")
    if table.empty:
        return None
    schemes, statistics = list(table.scheme.unique()), list(table.statistic.unique())
    drawn, axes = panels(
        len(schemes), len(statistics), 0.9 + 2 * len(schemes), sharex=True, sharey=True
    )
    handles = {}
    for index, (_, rows) in enumerate(table.groupby(["model", "data"], sort=False)):
        for (scheme, statistic), line in rows.groupby(["scheme", "statistic"]):
            axis = axes[schemes.index(scheme), statistics.index(statistic)]
            style = {"color": COLOURS[index], "marker": MARKERS[index % 8], "ms": 4, "lw": 1}
            (handles[model_name(rows.iloc[0])],) = axis.plot(line.top, line.df_score, **style)
            axis.set(title=f"{scheme}, {statistic}", ylim=(-0.05, 2.05), xticks=line.top)
    for axis in axes.flat:
        axis.axvline(run.study.focus.top, **CHANCE)
    for axis in axes[-1]:
        axis.set_xlabel("Regions counted")
    for axis in axes[:, 0]:
        axis.set_ylabel("DF score")
    drawn.legend(handles.values(), handles, loc="outside lower center", ncols=3)
    return drawn


def audited(run: Run) -> str:
    audit = run.study.audit
    assert audit is not None
    tested = run.scans_in(0, "test")
    whom = f"{count(len(tested), 'scan')} of {count(tested.first_scan.sum(), 'person')}"
    what = "maps made by another tool" if audit.maps else "a network trained elsewhere"
    unscored = (
        " No predictions came with the maps, so every scan counts as rightly classified."
        if audit.maps and not audit.predictions
        else ""
    )
    return f"{run.study.name}: an audit of {what}, on {whom}.{unscored}"
