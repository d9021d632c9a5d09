"""What a run was made from. `provenance` names no participant and no path; `manifest` may."""

import platform
from typing import Any

import pandas as pd

from adlib.code_digest import versions
from adlib.data.layout import KINDS
from adlib.models.checkpoints import CHECKPOINT, read_checkpoint
from adlib.pipeline.inputs import with_inputs
from adlib.pipeline.networks import Net, trained_network, training_sets
from adlib.pipeline.raw import EXTRA
from adlib.pipeline.run import Run
from adlib.rows import AUDITED, DENSENET

FORMAT_VERSION = 1
_PACKAGES = (
    "disease-focus", "jupyter-book", "matplotlib", "monai", "nibabel", "nilearn", "numpy", "pandas",
    "papermill", "scikit-learn", "scipy", "seaborn", "torch", "xgboost", "xgboost-cpu", *EXTRA,
)  # fmt: skip


def package_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | versions(_PACKAGES)


def settings(run: Run) -> dict[str, Any]:
    public = run.study.model_dump(mode="json", exclude={"network": {"weights"}, "audit": True})
    public["cohorts"] = {name: {"role": c.role} for name, c in run.study.cohorts.items()}
    public["network"] |= {"voxel_mm": run.voxel_mm, "box": list(run.box)}
    public["focus"]["scheme"] = run.scheme_name
    public["verdict"] = {"explainer": run.study.primary, "scheme": run.primary_scheme}
    public["explainers"]["lead"] = run.study.lead
    return public


def input_digests(run: Run) -> dict[str, str]:
    """SHA-256 of each table, and one digest over each cohort's files of each kind."""
    digests = {}
    for name, scans in run.scans.groupby("cohort", sort=False):
        cohort = run.study.cohorts[name]
        joined = {f"joined table {n}": path for n, path in enumerate(cohort.join, start=1)}
        named = {"table": cohort.table, "images": cohort.images, "volumes": cohort.volumes}
        for kind, written in (named | joined).items():
            if written:
                digests[f"{name}: {kind}"] = run.store.digest(run.study.path(written))
        for kind in (*KINDS, "raw", "warp"):
            if scans[kind].notna().any():
                digests[f"{name}: {kind} files"] = run.store.key(scans[kind].dropna())
    if (audit := run.study.audit) and audit.maps:
        digests["audited maps"] = run.store.key(run.scans_in(0, "test").supplied_map)
        if audit.predictions:
            digests["audited predictions"] = run.store.digest(audit.path(audit.predictions))
    elif audit:
        inputs = with_inputs(run, AUDITED, run.scans).input
        digests["audited model"] = run.store.key([trained_network(run, Net(AUDITED, 0)), inputs])
    if run.medicalnet:
        digests["MedicalNet weights"] = run.store.digest(run.medicalnet)
    return digests | {"scoring scheme": run.store.key(run.scheme)}


def _networks(run: Run) -> list[dict[str, Any]]:
    return [
        run.study.names(model) | {"fold": fold, "folder": trained_network(run, Net(model, fold))}
        for model in run.study.networks
        for fold in run.folds
        if not run.study.audit
    ]


def provenance(run: Run) -> dict[str, Any]:
    devices = {read_checkpoint(network["folder"])["trained_on"] for network in _networks(run)}
    return {
        "format_version": FORMAT_VERSION,
        "source": run.study.source,
        "settings": settings(run),
        "seeds": {"study": run.study.seed, "folds": [run.study.seed + fold for fold in run.folds]},
        "trained_on": sorted(devices),
        "versions": package_versions(),
        "inputs": input_digests(run),
    }


def manifest(run: Run) -> dict[str, Any]:
    """Where a finished run's networks are, relative to its folder, so that no key is needed."""
    networks = _networks(run)
    named = [name for name, cohort in run.study.cohorts.items() if cohort.image]
    from_folders = run.scans[(run.scans.role == "internal") & ~run.scans.cohort.isin(named)]
    by_cohort = [
        {
            "cohort": cohort,
            "fold": fold,
            "folder": trained_network(run, Net(DENSENET, fold, cohort)),
        }
        for cohort in filter(None, training_sets(run).values())
        for fold in run.folds
    ]
    for network in networks + by_cohort:
        checkpoint = network.pop("folder") / CHECKPOINT
        network["checkpoint"] = checkpoint.relative_to(run.outputs.folder).as_posix()
    return {
        "format_version": FORMAT_VERSION,
        "study": run.study.model_dump(mode="json"),
        "schemes": run.schemes,
        "labels": run.labels(),
        "images": sorted({path.name for path in from_folders.image}),
        "networks": networks,
        "cohort_networks": by_cohort,
    }


def as_table(record: dict[str, Any], heading: str, value: str) -> pd.DataFrame:
    flat = pd.json_normalize(record).iloc[0].dropna()
    shown = [", ".join(map(str, item)) if isinstance(item, list) else item for item in flat]
    return pd.DataFrame({heading: flat.index, value: shown})
