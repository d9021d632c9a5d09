"""Saliency maps of the test scans, reduced to regions as they are made."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.data.scans import Scan
from adlib.explainers.explain import explain
from adlib.focus.aggregation import regions_in_view, scaled_medians, share_outside
from adlib.models.inputs import channels
from adlib.pipeline.networks import load_network, trained_network
from adlib.pipeline.run import Run
from adlib.pipeline.scans import INPUT, stored_labels
from adlib.progress import progress


def explained_scans(run: Run) -> pd.DataFrame:
    """The internal cohorts' test scans, each with the fold whose networks did not train on it."""
    tested = pd.concat(run.scans_in(fold, "test").assign(fold=fold) for fold in run.folds)
    return tested[tested.role == "internal"]


def region_table(run: Run, model: str) -> pd.DataFrame:
    """M_r for each explained scan and each region in view."""
    return regions_in_view(_gather(run, model, "medians.csv"))


def background_table(run: Run, model: str) -> pd.DataFrame:
    """For each explained scan, the shares of its `map` and its `voxels` outside the brain."""
    return _gather(run, model, "background.csv")


def _gather(run: Run, model: str, file: str) -> pd.DataFrame:
    parts = []
    for fold, scans in explained_scans(run).groupby("fold"):
        folder = run.store.job(
            _regional_saliency,
            network=trained_network(run, model, fold),
            scans=scans.folder,
            unkeyed={"device": run.device},
        )
        table = pd.read_csv(folder / file, index_col=0)
        parts.append(table.set_axis(scans.index))
    return pd.concat(parts)


def _regional_saliency(folder: Path, network: Path, scans: pd.Series, device: torch.device) -> None:
    model, checkpoint = load_network(network, device)
    medians, background = [], []
    for stored in progress(scans, "Saliency"):
        scan, values = _map(model, checkpoint, stored)
        parcellation = Parcellation(stored_labels(stored))
        medians.append(scaled_medians(Volume(values, scan.affine), parcellation))
        background.append(
            {"map": share_outside(values, scan.brain), "voxels": np.mean(~scan.brain)}
        )
    pd.DataFrame(medians).to_csv(folder / "medians.csv")
    pd.DataFrame(background).to_csv(folder / "background.csv")


def _map(model: torch.nn.Module, checkpoint: dict, stored: Path) -> tuple[Scan, np.ndarray]:
    scan = Scan.load(stored / INPUT).padded(checkpoint["box"])
    maps = explain(model, channels(scan, checkpoint["data"])[None], "saliency")
    return scan, maps[0].amax(dim=0).numpy()  # with two channels, the greater at each voxel


def example_scans(run: Run, per_diagnosis: int = 2) -> pd.DataFrame:
    """People drawn at random, so that no picture is chosen for its looks."""
    scans = explained_scans(run)
    shuffled = scans[scans.first_scan].sample(frac=1, random_state=run.study.seed)
    return shuffled.groupby("diagnosis").head(per_diagnosis).sort_values("diagnosis", kind="stable")


def saliency_map(run: Run, model: str, fold: int, stored: Path) -> np.ndarray:
    """One scan's unscaled map, in the networks' box."""
    network = trained_network(run, model, fold)
    folder = run.store.job(
        _saliency_map, network=network, scan=stored, unkeyed={"device": run.device}
    )
    return np.load(folder / "map.npy")


def _saliency_map(folder: Path, network: Path, scan: Path, device: torch.device) -> None:
    np.save(folder / "map.npy", _map(*load_network(network, device), scan)[1])
