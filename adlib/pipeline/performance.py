"""Every model's test predictions, and Tables I and II."""

import pandas as pd

from adlib.errors import InputError
from adlib.metrics import METRICS, summarise, with_intervals
from adlib.pipeline.networks import Net, network_probabilities
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.volumetric import has_volumes, volumetric_probabilities
from adlib.rows import ROWS

PREDICTION_COLUMNS = [
    "cohort", "participant_id", "session_id", "model", "data", "fold", "diagnosis", "probability",
]  # fmt: skip
_COLUMNS = ["cohort", "model", "data", *with_intervals(METRICS), "people", "scans"]


def fitted_models(run: Run) -> list[str]:
    if has_volumes(run):
        return list(run.study.models)
    if not run.study.networks:
        raise InputError(
            f"{run.study.file}: `models` lists only volumetric models, and too few scans "
            "have volumes. Add the missing volumes, or a network."
        )
    return run.study.networks


@once_per_run
def predictions_of(run: Run, model: str) -> pd.DataFrame:
    """A row for each test scan in each fold, under its index in `run.scans`."""
    parts = []
    for fold in run.folds:
        probability = (
            network_probabilities(run, Net(model, fold))
            if ROWS[model].is_network
            else volumetric_probabilities(run, model, fold)
        )
        parts.append(run.scans.loc[probability.index].assign(fold=fold, probability=probability))
    named = pd.concat(parts).assign(key=model, **run.study.names(model))
    return named[[*PREDICTION_COLUMNS, "key", "role", "first_scan"]]


def all_predictions(run: Run) -> pd.DataFrame:
    predictions = pd.concat([predictions_of(run, model) for model in fitted_models(run)])
    audit = run.study.audit
    return predictions[:0] if audit and audit.maps and not audit.predictions else predictions


def performance(
    run: Run, predictions: pd.DataFrame, role: str, *, first_scans: bool = False
) -> pd.DataFrame:
    """A row for each model and each cohort of this role."""
    chosen = predictions[(predictions.role == role) & (predictions.first_scan | (not first_scans))]
    rows = [
        {"cohort": cohort, "model": model, "data": data}
        | summarise(scans, resamples=run.study.bootstrap, seed=run.study.seed)
        | {"people": scans.participant_id.nunique(), "scans": scans.index.nunique()}
        for cohort in run.study.cohorts
        for (model, data), scans in chosen[chosen.cohort == cohort].groupby(
            ["model", "data"], sort=False
        )
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)
