"""The CSV files of a run, each from the store."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from adlib.pipeline import cross_cohort, evidence, faithfulness, focus, groups, planted, reasons
from adlib.pipeline.outputs import as_csv
from adlib.pipeline.performance import PREDICTION_COLUMNS, all_predictions, performance
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.warps import can_register, registered
from adlib.rows import VOLUMETRIC


def _performance(role: str, *, first_scans: bool = False) -> Callable[[Run], pd.DataFrame]:
    return lambda run: performance(run, all_predictions(run), role, first_scans=first_scans)


def _with_score(run: Run, table: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Put the DF score under the study's scheme, and its chance level, on every row."""
    own = scores[scores.scheme == run.scheme_name]
    shared = [name for name in ("model", "data") if name in table]
    own = own[[*shared, "scheme", "df_score", "chance"]]
    return table.merge(own, on=shared) if shared else table.merge(own, how="cross")


def _table3(run: Run) -> pd.DataFrame:
    regions = focus.top_regions(run, run.study.first_method)
    scores = evidence.network_scores(run).query("method == @run.study.first_method")
    return _with_score(run, regions[regions.group.isin(["TP", "TN"])], scores)


def _registrations(run: Run) -> pd.DataFrame:
    columns = ["cohort", "participant_id", "session_id", "score", "passed"]
    if not can_register(run):
        return pd.DataFrame(columns=columns)
    scans = registered(run).dropna(subset="score")
    return scans.assign(passed=scans.warp.notna())[columns]


TABLES: dict[str, Callable[[Run], pd.DataFrame]] = {
    "private/splits": lambda run: run.splits,
    "private/predictions": lambda run: all_predictions(run)[PREDICTION_COLUMNS],
    "tables/table1": _performance("internal"),
    "tables/table2": _performance("external"),
    "tables/table1_first_scan": _performance("internal", first_scans=True),
    "tables/table2_first_scan": _performance("external", first_scans=True),
    "tables/table3": _table3,
    "tables/table4": lambda run: focus.top_regions(run, run.study.first_method),
    "tables/table5": lambda run: _with_score(
        run, focus.top_features(run), focus.feature_scores(run)
    ),
    "tables/focus": lambda run: pd.concat(
        [evidence.network_scores(run), focus.feature_scores(run)]
    ),
    "tables/regions": focus.top_regions,
    "tables/demographics": cross_cohort.demographics,
    "tables/cross_cohort": cross_cohort.cross_cohort,
    "private/cross_cohort_predictions": cross_cohort.cross_predictions,
    "tables/agreement": groups.agreements,
    "private/registrations": _registrations,
    "tables/verdicts": evidence.verdict_table,
    "tables/controls": evidence.contests,
    "tables/differences": evidence.differences,
    "tables/sensitivity": evidence.sensitivity,
    "tables/confounds": reasons.confounds,
    "tables/subgroups": reasons.subgroups,
    "tables/calibration": reasons.calibrations,
    "tables/deletion": faithfulness.deletion_curves,
    "tables/faithfulness": faithfulness.faithfulness,
    "tables/planted": planted.recovery,
}
_OF_REGIONS = [
    f"tables/{name}" for name in ("table3", "table4", "table5", "focus", "regions", "verdicts")
]


def export(run: Run, name: str) -> pd.DataFrame:
    """Write one of TABLES as `<name>.csv`, and return it."""
    run.outputs.write({f"{name}.csv": table_file(run, name)})
    return _table(run, name).copy()


@once_per_run
def _table(run: Run, name: str) -> pd.DataFrame:
    return TABLES[name](run).reset_index(drop=True)


def table_file(run: Run, name: str) -> bytes:
    table = _table(run, name)
    source = "simulated" if name == "tables/planted" else run.study.source
    labelled = table.assign(source=source) if name.startswith("tables/") else table
    if name in _OF_REGIONS:
        of_features = table.data == VOLUMETRIC if "data" in table else True
        labelled["labels"] = np.where(
            of_features, run.labels(of_features=True), run.labels()
        ).tolist()
    return as_csv(labelled)
