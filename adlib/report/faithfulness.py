"""The chapters that test the explainers: on the study's own network, and on planted truths."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from adlib.data.simulation.people import TRUTHS
from adlib.pipeline.faithfulness import RANDOM_ORDER
from adlib.pipeline.planted import VOXEL_MM
from adlib.pipeline.run import Run
from adlib.report.anatomy import region_name
from adlib.report.cells import Cell
from adlib.report.explainers import lead_name, of_lead
from adlib.report.figures import COLOURS, MARKERS, panels
from adlib.report.wording import EXPLAINERS, capital, count, ends, listed, number


def findings(run: Run, table: pd.DataFrame) -> str:
    own = of_lead(run, table)
    if own.empty:
        return "No network of this study has more than one explainer, so none are compared."
    better = [EXPLAINERS[method] for method in own.method[own.gain_ci_low > 0]]
    whose = f"the order of {listed(better)}" if better else "no explainer's order"
    return (
        f"For {lead_name(run)}, on {count(own.people.max(), 'person')}, {whose} lowered the "
        "prediction clearly faster than a random one."
    )


def scores(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            Cell("Network"): Cell(row.model, row.data),
            Cell("Explainer"): capital(EXPLAINERS[row.method]),
            Cell("Mean probability", "lower is better"): number(row.deletion_area),
            Cell("Below random order", "95% interval"): Cell(
                number(row.gain), ends(row.gain_ci_low, row.gain_ci_high)
            ),
            Cell("Like random weights", "lower is better"): number(row.similarity),
        }
        for row in table.itertuples()
    )


def curves(run: Run, table: pd.DataFrame) -> Figure | None:
    if (own := of_lead(run, table)).empty:
        return None
    figure, ((axis,),) = panels(1, 1, 3.4)
    for index, (method, rows) in enumerate(own.groupby("method", sort=False)):
        style = {
            "color": COLOURS[index],
            "marker": MARKERS[index],
            "ms": 4,
            "label": capital(EXPLAINERS.get(method, "random order")),
        }
        if method == RANDOM_ORDER:
            style |= {"color": "black", "linestyle": "--", "marker": ""}
        axis.plot(rows.share_deleted, rows.probability, **style)
    axis.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axis.set(
        xlabel="Share of the brain's volume deleted", ylabel="Probability of the predicted class"
    )
    axis.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def planted_findings(run: Run, table: pd.DataFrame) -> list[str]:
    if table.empty:
        return [
            "This study trains no network, or sets `controls.planted: 0`, so nothing was planted."
        ]
    said = [
        f"Each truth has its own {run.study.controls.planted} simulated people at {VOXEL_MM:g} mm, "
        "and a narrow ResNet. None of this study's scans takes part."
    ]
    for truth, rows in table.groupby("truth", sort=False):
        first = rows.dropna(subset="verdict").iloc[0]
        found = [EXPLAINERS[m] for m in rows.method[rows.found_in_top >= rows.planted / 2]]
        where = listed(region_name(name).lower() for name in TRUTHS[truth])
        said.append(
            f"With the change planted in the {truth} ({where}), the network's AUROC was "
            f"{number(first.auroc)} and its verdict “{first.verdict}”. "
            f"{capital(listed(found)) if found else 'No explainer'} found at least half of the "
            "planted regions."
        )
    return said


def planted(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for method, truths in table.groupby("method", sort=False):
        cells = {Cell("Explainer"): Cell(capital(EXPLAINERS[method]))}
        for row in truths.itertuples():
            found = f"{number(row.found_in_top, 1)} of {row.planted}"
            cells[Cell("Found", row.truth)] = Cell(found, count(row.scans, "scan"))
            cells[Cell("Whole ranking", row.truth)] = Cell(number(row.concordance))
        rows.append(cells)
    return pd.DataFrame(rows)
