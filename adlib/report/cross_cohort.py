"""The chapter on the DenseNet across cohorts: the second paper's Tables 1 and 2."""

from itertools import product

import pandas as pd

from adlib.pipeline.inputs import input_form, with_inputs
from adlib.pipeline.networks import training_sets
from adlib.pipeline.run import Run
from adlib.report.cells import Cell
from adlib.report.wording import count, interval, listed, number
from adlib.rows import DENSENET

_SETS = {"train": "Training", "validation": "Validation", "test": "Test"}
_HEADINGS = {"balanced_accuracy": "BA", "f1": "F1", "weighted_f1": "Weighted F1"}


def demographics(table: pd.DataFrame, cases: str = "AD") -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Cohort": row["cohort"],
            "Set": _SETS[row["split"]],
            "Scans": Cell(
                f"{row['scans']:,}", count(row["people"], "person") if "people" in row else ""
            ),
            "Male": "–" if pd.isna(row["male"]) else f"{row['male']:,}",
            "Female": "–" if pd.isna(row["female"]) else f"{row['female']:,}",
            "Age": "–"
            if pd.isna(row["age_mean"])
            else f"{row['age_mean']:.2f} ± {row['age_sd']:.2f}",
            "CN": f"{row['cn']:,}",
            cases: f"{row['ad']:,}",
        }
        for row in table.to_dict("records")
    )


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each training set, and a group of columns for each cohort tested."""
    rows, metrics = [], [metric for metric in _HEADINGS if metric in table]
    for trained_on, tested in table.groupby("trained_on", sort=False):
        cells = {Cell("Trained on"): Cell(trained_on)}
        for row, metric in product(tested.to_dict("records"), metrics):
            ends = interval(row, metric) if f"{metric}_ci_low" in row else ""
            cells[Cell(_HEADINGS[metric], row["tested_on"])] = Cell(number(row[metric]), ends)
        rows.append(cells)
    return pd.DataFrame(rows)


def findings(run: Run, table: pd.DataFrame) -> list[str]:
    if DENSENET not in run.study.networks:
        return [
            f"This study's `models` leave out {DENSENET}, so no network is compared across cohorts."
        ]
    if len(run.study.cohorts) == 1:
        return ["This study has one cohort, so the DenseNet can be tested on no other."]
    sentences = []
    for cohort, rows in table.dropna(subset="balanced_accuracy").groupby("tested_on", sort=False):
        results = (
            f"{number(row['balanced_accuracy'])} after training on {row['trained_on']}"
            for row in rows.to_dict("records")
        )
        sentences.append(
            f"On {cohort} ({run.study.cohorts[cohort].role}, "
            f"{count(rows.people.max(), 'person')}), the DenseNet's balanced accuracy was "
            f"{listed(results)}."
        )
    return sentences


def left_out(run: Run) -> list[str]:
    """What the table lacks, and why."""
    if DENSENET not in run.study.networks:
        return []
    internal = [name for name, cohort in run.study.cohorts.items() if cohort.role == "internal"]
    sentences = [
        f"No DenseNet was trained on {name} alone, since its training set lacks a diagnosis."
        for name in internal
        if name not in training_sets(run)
    ]
    if not input_form(run, DENSENET).aligned:
        sentences.append(
            "These scans are not of whole, labelled brains, so the DenseNet takes them centred and "
            "padded, not aligned to the template."
        )
    if lost := len(run.scans) - len(with_inputs(run, DENSENET, run.scans)):
        sentences.append(
            f"The DenseNet leaves out {count(lost, 'scan')} that could not be aligned to the "
            "template, being partial or having regions out of place."
        )
    return sentences
