"""Results laid out for the page."""

from itertools import product

import pandas as pd

from adlib.data.layout import UNCORRECTED
from adlib.data.regions import NAMES, PAIRS
from adlib.data.splits import PERSON
from adlib.pipeline.focus import OUTCOMES
from adlib.pipeline.run import Run
from adlib.report.anatomy import feature_name, region_name
from adlib.report.cells import Cell
from adlib.report.wording import count, interval, model_name, number, percent

HEADINGS = {
    "accuracy": "Accuracy",
    "f1": "F1",
    "balanced_accuracy": "BA",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "specificity": "Specificity",
    "sensitivity": "Sensitivity",
}


def cohort_flow(run: Run) -> pd.DataFrame:
    used = run.scans.groupby("cohort").size()
    with_volumes = run.scans.loc[run.features.index].groupby("cohort").size()
    flow = pd.DataFrame(
        {"Rows in the table": used + run.left_out.sum()}
        | {f"Left out: {why[0].lower()}{why[1:]}": row for why, row in run.left_out.iterrows()}
        | {"Scans used": used, "Of those, without volumes": used.sub(with_volumes, fill_value=0)}
    )
    flow = flow.loc[list(run.study.cohorts)].astype(int).T.reset_index()
    return flow.set_axis(["", *run.study.cohorts], axis=1)


def demographics(run: Run) -> pd.DataFrame:
    rows = []
    for cohort, scans in run.scans.groupby("cohort", sort=False):
        for diagnosis, group in scans.groupby("diagnosis"):
            people = group[group.first_scan]
            ages, sexes = people.age.dropna(), people.sex.dropna()
            # Summaries of one or two people would be their own data.
            rows.append(
                {
                    "Cohort": Cell(cohort, group.role.iloc[0]),
                    "Diagnosis": diagnosis,
                    "People": len(people),
                    "Scans": len(group),
                    "Age": f"{ages.mean():.1f} ± {ages.std():.1f}" if len(ages) > 2 else "–",
                    "Female": f"{(sexes == 'F').mean():.0%}" if len(sexes) > 2 else "–",
                }
            )
    return pd.DataFrame(rows)


def split_sizes(run: Run, splits: pd.DataFrame) -> pd.DataFrame:
    placed = splits.merge(run.scans[run.scans.first_scan][[*PERSON, "diagnosis"]], on=PERSON)
    rows = []
    for (cohort, fold), people in placed.groupby(["cohort", "fold"], sort=False):
        row = {"Cohort": cohort} | ({"Fold": fold + 1} if run.study.folds else {})
        for split in ("train", "validation", "test"):
            diagnoses = people.diagnosis[people.split == split]
            parts = f"{(diagnoses == 'AD').sum()} AD, {(diagnoses == 'CN').sum()} CN"
            row[split.capitalize()] = Cell(str(len(diagnoses)), parts) if len(diagnoses) else "–"
        rows.append(row)
    return pd.DataFrame(rows)


def inputs(run: Run) -> pd.DataFrame:
    rows = []
    for cohort, scans in run.scans.groupby("cohort", sort=False):
        # A file that the study names itself may be named for its participant.
        name = "" if run.study.cohorts[cohort].image else scans.image.iloc[0].name
        correction = "not bias-corrected" if name == UNCORRECTED else "bias-corrected"
        raw = run.study.cohorts[cohort].is_raw
        mask = "as supplied" if scans["mask"].notna().all() else "from the labels"
        source = run.feature_sources[cohort]
        unused = source.unused_columns
        found = count(source.found, "feature") + f"; {count(unused, 'column')} unused" * bool(
            unused
        )
        edges = dict.fromkeys(
            f"{size ** (1 / 3):.2g}" for size in scans.voxel_mm3.agg(["min", "max"])
        )
        rows.append(
            {
                "Cohort": Cell(cohort, f"read as {scans.origin.iloc[0]}"),
                "Image": Cell("raw T1", "prepared here")
                if raw
                else Cell(name, correction)
                if name
                else "as supplied",
                "Regions": "atlas-based" if scans.atlas_based.any() else "as supplied",
                "Voxel": f"{'–'.join(edges)} mm",
                "Brain mask": "deepbet" if raw else mask,
                "Volumes": Cell(source.origin, found),
            }
        )
    return pd.DataFrame(rows)


def performance(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"Model": Cell(row["model"], row["data"])}
        | {name: Cell(number(row[m]), interval(row, m)) for m, name in HEADINGS.items()}
        for row in table.to_dict("records")
    )


def by_cohort(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each model, with its AUROC and BA in each cohort."""
    rows = []
    for (model, data), cohorts in table.groupby(["model", "data"], sort=False):
        cells = {Cell("Model"): Cell(model, data)}
        for row, metric in product(cohorts.to_dict("records"), ("auroc", "balanced_accuracy")):
            value = Cell(number(row[metric]), interval(row, metric))
            cells[Cell(HEADINGS[metric], row["cohort"])] = value
        rows.append(cells)
    return pd.DataFrame(rows)


def region_cells(ranked: pd.DataFrame, *, with_values: bool) -> list[Cell]:
    """A column of ranked regions. A tie for the last places says what share each one counts."""
    cells = []
    for row in ranked.dropna(subset="region").to_dict("records"):
        details = [number(row["m_r"], 3)] if with_values else []
        details += [f"tied, counts {row['weight']:.2f}"] if row.get("weight", 1) < 1 else []
        cells.append(
            Cell(region_name(row["region"], short=True), ", ".join(details), row["category"])
        )
    return cells or [Cell("empty")]


def side_by_side(columns: dict[Cell, list[Cell]]) -> pd.DataFrame:
    table = pd.DataFrame({heading: pd.Series(cells) for heading, cells in columns.items()})
    table.insert(0, "", [str(place) for place in range(1, len(table) + 1)])
    return table


def with_last_row(table: pd.DataFrame, cells: list[Cell]) -> pd.DataFrame:
    return pd.concat([table, pd.DataFrame([["DF", *cells]], columns=table.columns)])


def regions_by_model(table3: pd.DataFrame) -> pd.DataFrame:
    columns, scores = {}, []
    for (model, group), ranked in table3.groupby(["model", "group"], sort=False):
        first = ranked.iloc[0]
        size = f", {count(first.scans, 'scan')}" if "scans" in first else ""
        columns[Cell(model, group + size)] = region_cells(ranked, with_values=False)
        score = Cell(number(first.df_score), f"chance {number(first.chance)}")
        scores.append(score if group == "TP" else Cell(""))
    return with_last_row(side_by_side(columns), scores)


def headline_network(run: Run, table4: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The network that the paper's Table IV is about, or else the study's first, and its rows."""
    for model in ("pretrained_augmented_mri", *run.study.networks):
        if model in run.study.networks:
            names = run.study.names(model)
            return model_name(names), table4.merge(pd.DataFrame([names]))
    return "no network", table4


def regions_by_outcome(table4: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for group, ranked in table4.groupby("group", sort=False):
        size = count(ranked.scans.iloc[0], "scan") if "scans" in ranked else ""
        columns[Cell(OUTCOMES[group], size)] = region_cells(ranked, with_values=True)
    return side_by_side(columns)


def features(table5: pd.DataFrame) -> pd.DataFrame:
    if table5.empty:
        return table5
    rows = table5.to_dict("records")
    columns = {
        Cell("Feature"): [
            Cell(feature_name(row["feature"]), category=row["category"]) for row in rows
        ]
    }
    score = [Cell(number(rows[0]["df_score"]), f"chance {number(rows[0]['chance'])}")]
    if "mutual_information" in table5:
        columns[Cell("Mutual information", "nats")] = [
            Cell(
                number(row["mutual_information"], 3),
                f"tied, counts {row['weight']:.2f}" if row["weight"] < 1 else "",
            )
            for row in rows
        ]
        score.append(Cell(""))
    return with_last_row(side_by_side(columns), score)


def score_cells(schemes: pd.DataFrame) -> dict[Cell, Cell]:
    return {
        Cell("DF score", f"scheme {row.scheme}"): Cell(
            number(row.df_score), f"chance {number(row.chance)}"
        )
        for row in schemes.itertuples()
    }


def scores(focus: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {Cell("Model"): Cell(model, data)} | score_cells(schemes)
        for (model, data), schemes in focus.groupby(["model", "data"], sort=False)
    )


def background(shares: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Network": Cell(row["model"], row["data"]),
            "Share of the map": percent(row["map"]),
            "Share of the voxels": percent(row["voxels"]),
        }
        for row in shares.to_dict("records")
    )


def schemes(run: Run) -> pd.DataFrame:
    def members(scheme: dict[str, int], score: int) -> str:
        names = [name for name, value in scheme.items() if value == score]
        for structure, pair in PAIRS.items():
            if (sides := {NAMES[label] for label in pair}) <= set(names):
                names = [structure if name in sides else name for name in names]
        return ", ".join(dict.fromkeys(map(region_name, names)))

    return pd.DataFrame(
        {"Scheme": name, "C1, scoring 2": members(scheme, 2), "C2, scoring 1": members(scheme, 1)}
        for name, scheme in run.schemes.items()
    )
