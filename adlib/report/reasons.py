"""The chapter on whether a model is right for the right reason."""

import pandas as pd
from matplotlib.figure import Figure

from adlib.report.cells import Cell
from adlib.report.figures import CHANCE, COLOURS, panels
from adlib.report.tables import by_cohort
from adlib.report.wording import capital, count, interval, listed, model_name, number


def findings(confounds: pd.DataFrame) -> list[str]:
    return [
        f"{evidence} alone gave an AUROC of "
        f"{listed(f'{number(row.auroc)} in {row.cohort}' for row in rows.itertuples())}."
        for evidence, rows in confounds.dropna(subset="auroc").groupby("evidence", sort=False)
    ] or ["Too few people of one diagnosis were tested to measure what confounds achieve."]


def confounds(table: pd.DataFrame) -> pd.DataFrame:
    return by_cohort(table.assign(model=table.evidence, data="logistic regression"))


def subgroups(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each subgroup, and each model's AUROC and balanced accuracy in a column."""
    rows = []
    for (by, group), models in table.groupby(["by", "group"], sort=False):
        first = models.iloc[0]
        size = f"{count(first.people, 'person')}, {first.with_ad} AD"
        cells = {Cell("Subgroup"): Cell(f"{capital(by)}: {group}", size)}
        for row in models.to_dict("records"):
            data = row["data"].replace("Volumetric Features", "volumes")
            cells[Cell(row["model"], data)] = Cell(number(row["auroc"]), interval(row, "auroc"))
        rows.append(cells)
    return pd.DataFrame(rows)


def calibration(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (model, data), cohorts in table.groupby(["model", "data"], sort=False):
        cells = {Cell("Model"): Cell(model, data)}
        for row in cohorts.itertuples():
            base = f"base rate {number(row.brier_of_base_rate)}"
            cells[Cell("Brier", row.cohort)] = Cell(number(row.brier), base)
            cells[Cell("Error", row.cohort)] = Cell(number(row.calibration_error))
        rows.append(cells)
    return pd.DataFrame(rows)


def reliability(curves: pd.DataFrame) -> Figure | None:
    if curves.empty:
        return None
    figure, ((axis,),) = panels(1, 1, 4.2)
    for index, (_, rows) in enumerate(curves.groupby(["model", "data"], sort=False)):
        line = "s--" if rows.data.iloc[0] == "Volumetric Features" else "o-"
        style = {"color": COLOURS[index % len(COLOURS)], "label": model_name(rows.iloc[0])}
        axis.plot(rows.predicted, rows.observed, line, ms=4, lw=1, **style)
    axis.plot([0, 1], [0, 1], **CHANCE)
    axis.set(xlabel="Predicted probability of AD", ylabel="Share with AD", aspect=1)
    axis.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure
