"""Which test scans each explainer and control maps, and the tables of regions that result."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adlib.focus.aggregation import regions_in_view
from adlib.focus.nulls import draw_shifts
from adlib.focus.reduction import (
    BACKGROUND,
    read_rows,
)
from adlib.pipeline import map_jobs
from adlib.pipeline.inputs import input_form, with_inputs
from adlib.pipeline.networks import RANDOM, UNTRAINED, Net, folds_of, trained_network
from adlib.pipeline.run import Run, once_per_run
from adlib.settings import SLOW_METHODS, SUPPLIED
from adlib.store import Store

_SCANS_IN_A_JOB = 16


@dataclass(frozen=True)
class Maps:
    """One explainer's maps of one model. `repeat` and `control` are as in `Net`."""

    model: str
    method: str
    repeat: int = 0
    control: str = ""


@once_per_run
def explained_scans(run: Run, model: str) -> pd.DataFrame:
    return with_inputs(run, model, run.tested_internally)


@once_per_run
def sampled_scans(run: Run, model: str) -> pd.DataFrame:
    """For the slow explainers: first scans drawn at random, from AD and CN in turn."""
    scans = explained_scans(run, model)
    people = scans[scans.first_scan].sample(frac=1, random_state=run.study.seed)
    in_turns = people.groupby("diagnosis").cumcount().sort_values(kind="stable")
    return people.loc[in_turns.index[: run.study.explainers.people]]


def example_scans(run: Run, model: str, per_diagnosis: int) -> pd.DataFrame:
    """People drawn at random, so that no picture is chosen for its looks."""
    people = sampled_scans(run, model).groupby("diagnosis").head(per_diagnosis)
    return people.sort_values("diagnosis", kind="stable")


def options_of(run: Run, model: str, method: str) -> dict[str, Any]:
    """The study's settings as arguments of `explain`."""
    if method == "occlusion":
        settings, voxel_mm = run.study.occlusion, input_form(run, model).voxel_mm
        cube, stride = (
            max(round(mm / voxel_mm), 1)
            for mm in (settings.cube_mm, settings.stride_mm or settings.cube_mm)
        )
        return {"cube": cube, "stride": stride, "fill": settings.fill, "signed": settings.signed}
    if method.endswith("grad_cam"):
        return {"layer": run.study.explainers.layer if model == run.study.lead else None}
    return {"steps": run.study.explainers.steps} if method in SLOW_METHODS else {}


@once_per_run
def stored(run: Run, maps: Maps) -> pd.Series:
    """For each scan with a map: the folder that it was reduced into, and its place there."""
    model, method, study = maps.model, maps.method, run.study
    scans = (sampled_scans if method in SLOW_METHODS else explained_scans)(run, model)
    scans = scans[scans.fold.isin(folds_of(run, maps.repeat, maps.control))]
    is_own = not maps.repeat and not maps.control
    # Whole maps are kept for the group maps, and for comparing with random weights.
    compared = (
        study.methods_of(model)[1:] and not maps.repeat and maps.control in ("", UNTRAINED, RANDOM)
    )
    keep = scans.index.isin(sampled_scans(run, model).index) & bool(compared)
    scans = scans.assign(keep=keep | (scans.first_scan & (is_own and model == study.lead)))
    shifts = draw_shifts(study.controls.nulls, study.seed) if is_own else None
    networks = {
        fold: trained_network(run, Net(model, fold, repeat=maps.repeat, control=maps.control))
        for fold in scans.fold.unique().tolist()
        if method != SUPPLIED
    }
    options = options_of(run, model, method)

    def job(group: pd.DataFrame) -> Path:
        shared = {"scans": group.folder, "keep": group.keep, "shifts": shifts}
        if method == SUPPLIED:
            return run.store.job(map_jobs.supplied_maps, files=group.supplied_map, **shared)
        return run.store.job(
            map_jobs.network_maps,
            network=networks[group.fold.iloc[0]],
            inputs=group.input,
            # A control is scored on the scans that the model got right, for the same class.
            targets=(group.diagnosis == "AD") * 1 if maps.control else None,
            method=method,
            options=options,
            unkeyed={"device": run.device},
            **shared,
        )

    size = 1 if method in SLOW_METHODS else _SCANS_IN_A_JOB
    description = " ".join(filter(None, [method, maps.control]))
    return _in_jobs(run.store, scans, size, job, description, run.networks_at_once)


@once_per_run
def _stored_baseline(run: Run, name: str) -> pd.Series:
    def job(group: pd.DataFrame) -> Path:
        return run.store.job(map_jobs.baseline_maps, name=name, scans=group.folder)

    return _in_jobs(run.store, run.tested_internally, _SCANS_IN_A_JOB, job, name, None)


def _in_jobs(
    store: Store,
    scans: pd.DataFrame,
    size: int,
    job: Callable,
    description: str,
    at_most: int | None,
) -> pd.Series:
    groups = [
        fold[start : start + size]
        for _, fold in scans.groupby("fold")
        for start in range(0, len(fold), size)
    ]
    folders = store.map(job, groups, description, at_most)
    places = {
        scan: (folder, place)
        for group, folder in zip(groups, folders, strict=True)
        for place, scan in enumerate(group.index)
    }
    return pd.Series(places, dtype=object)


def _gather(places: pd.Series, name: str) -> pd.DataFrame:
    folders = dict.fromkeys(folder for folder, _ in places)
    return pd.DataFrame([row[name] for f in folders for row in read_rows(f)], places.index)


@once_per_run
def region_table(run: Run, maps: Maps, statistic: str = "median") -> pd.DataFrame:
    """M_r for each explained scan and each region in view. A constant map's row is blank."""
    return regions_in_view(_gather(stored(run, maps), statistic))


@once_per_run
def baseline_table(run: Run, name: str) -> pd.DataFrame:
    return _gather(_stored_baseline(run, name), "median")


def background_table(run: Run, maps: Maps) -> pd.DataFrame:
    """For each explained scan, the shares of its `map` and its `voxels` outside the brain."""
    return _gather(stored(run, maps), BACKGROUND)


def options_used(run: Run, maps: Maps) -> dict[str, Any]:
    """As `options_of`, with Grad-CAM's layer named."""
    return json.loads((stored(run, maps).iloc[0][0] / "options.json").read_bytes())


def saliency_map(run: Run, model: str, fold: int, stored: Path) -> np.ndarray:
    """One scan's unscaled map, in the network's box."""
    network = trained_network(run, Net(model, fold))
    folder = run.store.job(
        map_jobs.whole_map, network=network, scan=stored, unkeyed={"device": run.device}
    )
    return np.load(folder / "map.npy")
