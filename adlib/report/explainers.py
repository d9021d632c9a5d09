"""The chapter that sets the explainers side by side."""

import pandas as pd

from adlib.pipeline.maps import Maps, background_table, explained_scans, options_used, sampled_scans
from adlib.pipeline.run import Run
from adlib.report import tables
from adlib.report.cells import Cell
from adlib.report.wording import EXPLAINERS, capital, count, listed, model_name, number, percent
from adlib.settings import SLOW_METHODS


def of_lead(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the lead network."""
    return (
        table.merge(pd.DataFrame([run.study.names(run.study.lead)]))
        if run.study.lead
        else table[:0]
    )


def lead_name(run: Run) -> str:
    return model_name(run.study.names(run.study.lead)) if run.study.lead else "no network"


def findings(run: Run, focus: pd.DataFrame) -> list[str]:
    if not run.study.lead:
        return ["This study trains no network, so there is nothing to explain."]
    own = of_lead(run, focus[focus.scheme == run.scheme_name]).dropna(subset="df_score")
    if own.empty:
        return [f"{lead_name(run)} has no DF score under any explainer."]
    results = (f"{number(row.df_score)} by {EXPLAINERS[row.method]}" for row in own.itertuples())
    return [
        f"Exploratory: under scheme “{run.scheme_name}”, the DF score of {lead_name(run)} was "
        f"{listed(results)}. Chance is {number(own.chance.iloc[0])}."
    ]


def settings(run: Run) -> list[str]:
    """How each explainer ran on the lead network."""
    if not (lead := run.study.lead):
        return []
    methods, sentences = run.study.methods_of(lead), []
    if run.study.explainers.networks == "lead" and run.study.networks[1:]:
        sentences.append(
            f"Every network gets saliency. The other explainers run on {lead_name(run)} alone, "
            "which the study names before any result is known."
        )
    if slow := [EXPLAINERS[method] for method in methods if method in SLOW_METHODS]:
        people, tested = len(sampled_scans(run, lead)), explained_scans(run, lead).first_scan.sum()
        whom = "all" if people == tested else f"a random {people}, AD and CN in turn, of the"
        sentences.append(
            f"{capital(listed(slow))} ran on the first scans of {whom} {count(tested, 'person')} "
            "tested."
        )
    if "occlusion" in methods:
        used = options_used(run, Maps(lead, "occlusion"))
        change = "drop" if used["signed"] else "absolute change"
        sentences.append(
            f"Occlusion set cubes {count(used['cube'], 'voxel')} wide (about "
            f"{run.study.occlusion.cube_mm:g} mm), {used['stride']} apart, to {used['fill']:g}, "
            f"and took the {change} in the predicted class's probability."
        )
    if stepped := [EXPLAINERS[m] for m in methods if m in ("integrated_gradients", "smoothgrad")]:
        sentences.append(
            f"{capital(listed(stepped))} took {run.study.explainers.steps} gradients of each scan."
        )
    if cams := [method for method in methods if method.endswith("grad_cam")]:
        sentences.append(
            f"Grad-CAM read the layer {options_used(run, Maps(lead, cams[0]))['layer']}."
        )
    return [" ".join(sentences)]


def scores(run: Run, focus: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for model in (model for model in run.study.networks if run.study.methods_of(model)[1:]):
        names = run.study.names(model)
        for method, schemes in focus.merge(pd.DataFrame([names])).groupby("method", sort=False):
            shares = background_table(run, Maps(model, method))
            constant = shares["map"].isna().sum()
            rows.append(
                {
                    Cell("Network"): Cell(*names.values()),
                    Cell("Explainer"): Cell(capital(EXPLAINERS[method])),
                }
                | tables.score_cells(schemes)
                | {
                    Cell("Scans"): Cell(str(len(shares)), f"{constant} constant" * bool(constant)),
                    Cell("Outside the brain"): Cell(
                        percent(shares["map"].mean()), f"of voxels: {percent(shares.voxels.mean())}"
                    ),
                }
            )
    return pd.DataFrame(rows)


def regions(table: pd.DataFrame, group: str) -> pd.DataFrame:
    """One outcome group's top regions, with a column for each explainer."""
    columns = {}
    for method, ranked in table[table.group == group].groupby("method", sort=False):
        heading = Cell(capital(EXPLAINERS[method]), count(ranked.scans.iloc[0], "scan"))
        columns[heading] = tables.region_cells(ranked, with_values=False)
    return tables.side_by_side(columns)
