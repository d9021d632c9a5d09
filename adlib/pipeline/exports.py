"""The CSV files of a run, each from the store."""

from collections.abc import Callable

import pandas as pd

from adlib.pipeline import focus
from adlib.pipeline.outputs import as_csv
from adlib.pipeline.performance import PREDICTION_COLUMNS, all_predictions, performance
from adlib.pipeline.run import Run


def _performance(role: str, *, first_scans: bool = False) -> Callable[[Run], pd.DataFrame]:
    return lambda run: performance(run, all_predictions(run), role, first_scans=first_scans)


def _with_score(run: Run, table: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Put the DF score under the study's scheme, and its chance level, on every row."""
    own = scores[scores.scheme == run.scheme_name]
    shared = [name for name in ("model", "data") if name in table]
    own = own[[*shared, "scheme", "df_score", "chance"]]
    return table.merge(own, on=shared) if shared else table.merge(own, how="cross")


def _table3(run: Run) -> pd.DataFrame:
    regions = focus.top_regions(run)
    return _with_score(run, regions[regions.group.isin(["TP", "TN"])], focus.network_scores(run))


TABLES: dict[str, Callable[[Run], pd.DataFrame]] = {
    "private/splits": lambda run: run.splits,
    "private/predictions": lambda run: all_predictions(run)[PREDICTION_COLUMNS],
    "tables/table1": _performance("internal"),
    "tables/table2": _performance("external"),
    "tables/table1_first_scan": _performance("internal", first_scans=True),
    "tables/table2_first_scan": _performance("external", first_scans=True),
    "tables/table3": _table3,
    "tables/table4": focus.top_regions,
    "tables/table5": lambda run: _with_score(
        run, focus.top_features(run), focus.feature_scores(run)
    ),
    "tables/focus": lambda run: pd.concat([focus.network_scores(run), focus.feature_scores(run)]),
}


def export(run: Run, name: str) -> pd.DataFrame:
    """Write one of TABLES as `<name>.csv`, and return it."""
    table = TABLES[name](run).reset_index(drop=True)
    labelled = table.assign(source=run.study.source) if name.startswith("tables/") else table
    run.outputs.write({f"{name}.csv": as_csv(labelled)})
    return table
