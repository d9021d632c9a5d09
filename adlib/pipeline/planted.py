"""Does the method find a known truth? Two small simulated studies, through the same pipeline."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml

from adlib.data.regions import NAMES, ids_of
from adlib.data.simulation.folders import simulate
from adlib.data.simulation.people import TRUTH_SEVERITY_SD, TRUTHS
from adlib.focus.evidence import Scoring
from adlib.focus.scores import concordance
from adlib.metrics import weighted_metrics
from adlib.pipeline import evidence
from adlib.pipeline.outputs import Outputs
from adlib.pipeline.performance import predictions_of
from adlib.pipeline.run import Run, checked_run, once_per_run
from adlib.study import read_study

VOXEL_MM = 4.0
MODEL = "resnet_mri"
_SETTINGS = {
    "models": [MODEL],
    "split": {"test": 0.25, "validation": 0},
    "network": {"voxel_mm": VOXEL_MM},
    "training": {"epochs": 12, "batch_size": 4},
    "controls": {"seeds": 1, "planted": 0},
}
_COLUMNS = [
    "truth",
    "method",
    "planted",
    "found_in_top",
    "concordance",
    "scans",
    "auroc",
    "df_score",
    "p_holm",
    "verdict",
]


def planted_study(folder: Path, truth: str, people: int, seed: int = 0) -> Path:
    path = simulate(
        folder,
        people=people,
        seed=seed,
        voxel_mm=VOXEL_MM,
        effects=TRUTHS[truth],
        severity_sd=TRUTH_SEVERITY_SD,
    )
    study = yaml.safe_load(path.read_bytes()) | _SETTINGS
    for cohort in study["cohorts"].values():
        cohort["role"] = "internal"
    path.write_text(yaml.safe_dump(study, sort_keys=False), encoding="utf-8")
    return path


@once_per_run
def recovery(run: Run) -> pd.DataFrame:
    """For each truth and explainer, how well the planted regions were found."""
    people, rows = run.study.controls.planted, []
    for truth in TRUTHS if people and run.study.networks and not run.study.audit else ():
        folder = run.store.job(planted_study, truth=truth, people=people)
        study = read_study(folder / "study.yml").model_copy(
            update={"device": run.study.device, "cluster": run.study.cluster}
        )
        with TemporaryDirectory() as scratch:  # nothing of a planted study is exported
            rows += recovered(checked_run(study, run.store, Outputs(Path(scratch))), truth)
    return pd.DataFrame(rows, columns=_COLUMNS)


def recovered(run: Run, truth: str) -> list[dict]:
    planted = {NAMES[label]: 1 for label in ids_of(*TRUTHS[truth])}
    tested = predictions_of(run, MODEL)
    is_ad, probability = (tested.diagnosis == "AD").to_numpy(), tested.probability.to_numpy()
    auroc = weighted_metrics(is_ad, probability, probability[None] * 0 + 1)[0, 3]
    verdict = evidence.verdict_table(run).iloc[0][["df_score", "p_holm", "verdict"]].to_dict()
    rows = []
    for maps in evidence.explanations(run):
        own = evidence.explained(run, maps)
        means = pd.DataFrame(own.means()[:, 0], columns=own.medians.columns)
        rows.append(
            {"truth": truth, "method": maps.method, "planted": len(planted), "auroc": auroc}
            | {"found_in_top": len(planted) * own.score(Scoring(planted, len(planted)))}
            | {"concordance": means.apply(concordance, axis=1, scheme=planted).mean(skipna=False)}
            | {"scans": len(own.medians)}
            | (verdict if maps.method == run.study.primary else {})
        )
    return rows
