"""Every explainer's maps of the test scans, reduced to regions as they are made."""

import json
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.data.scans import Scan
from adlib.explainers.explain import explain_quietly
from adlib.explainers.layers import default_layer
from adlib.focus.aggregation import regions_in_view, scaled_medians, share_outside
from adlib.models.inputs import channels
from adlib.parallel import map_in_threads
from adlib.pipeline.inputs import input_form, with_inputs
from adlib.pipeline.networks import Net, load_network, trained_network
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.scans import INPUT, stored_labels

_SCANS_IN_A_JOB = 16
_VOXELS_AT_ONCE = 2**21  # small scans take a third of the time in batches


def explained_scans(run: Run, model: str, method: str = "saliency") -> pd.DataFrame:
    """The internal cohorts' test scans, each with the fold whose networks did not train on it."""
    tested = pd.concat(run.scans_in(fold, "test").assign(fold=fold) for fold in run.folds)
    scans = with_inputs(run, model, tested[tested.role == "internal"])
    if method != "occlusion":
        return scans
    people = _in_random_order(run, scans)
    in_turns = people.groupby("diagnosis").cumcount().sort_values(kind="stable")
    return people.loc[in_turns.index[: run.study.explainers.people]]


def _in_random_order(run: Run, scans: pd.DataFrame) -> pd.DataFrame:
    return scans[scans.first_scan].sample(frac=1, random_state=run.study.seed)


def example_scans(run: Run, model: str, per_diagnosis: int) -> pd.DataFrame:
    """People drawn at random, so that no picture is chosen for its looks."""
    people = _in_random_order(run, explained_scans(run, model))
    return people.groupby("diagnosis").head(per_diagnosis).sort_values("diagnosis", kind="stable")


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
    return {}


@once_per_run
def _explained(run: Run, model: str, method: str) -> list[tuple[pd.Index, Path]]:
    """Groups of scans with their stored folder. Each group is a job, of at most a few minutes."""
    size = 1 if method == "occlusion" else _SCANS_IN_A_JOB
    groups = [
        (trained_network(run, Net(model, fold)), scans[start : start + size])
        for fold, scans in explained_scans(run, model, method).groupby("fold")
        for start in range(0, len(scans), size)
    ]

    def explain(group: tuple[Path, pd.DataFrame]) -> tuple[pd.Index, Path]:
        network, scans = group
        return scans.index, run.store.job(
            _maps,
            network=network,
            scans=list(zip(scans.input, scans.folder, strict=True)),
            method=method,
            options=options_of(run, model, method),
            keep=model == run.study.lead,
            unkeyed={"device": run.device},
        )

    at_most = None if run.side_by_side else 1
    return map_in_threads(explain, groups, description=method, at_most=at_most)


def _gather(run: Run, model: str, method: str, file: str) -> pd.DataFrame:
    return pd.concat(
        pd.read_csv(folder / file, index_col=0).set_axis(index)
        for index, folder in _explained(run, model, method)
    )


def region_table(run: Run, model: str, method: str = "saliency") -> pd.DataFrame:
    """M_r for each explained scan and each region in view."""
    return regions_in_view(_gather(run, model, method, "medians.csv"))


def background_table(run: Run, model: str, method: str = "saliency") -> pd.DataFrame:
    """For each explained scan, the shares of its `map` and its `voxels` outside the brain."""
    return _gather(run, model, method, "background.csv")


def options_used(run: Run, model: str, method: str) -> dict[str, Any]:
    """As `options_of`, with Grad-CAM's layer named."""
    return json.loads((_explained(run, model, method)[0][1] / "options.json").read_bytes())


def kept_maps(run: Run, method: str) -> pd.Series:
    """For each scan of the lead network: the stored folder of its map, and its place there."""
    return pd.Series(
        {
            scan: (folder, place)
            for index, folder in _explained(run, str(run.study.lead), method)
            for place, scan in enumerate(index)
        }
    )


def stored_map(folder: Path, place: int) -> Volume:
    """In the scan's own world, as a share of its peak."""
    with np.load(folder / f"{place}.npz") as arrays:
        return Volume(arrays["data"].astype(np.float32), arrays["affine"])


def _maps(
    folder: Path,
    network: Path,
    scans: list[tuple[Path, Path]],
    method: str,
    options: dict[str, Any],
    keep: bool,
    device: torch.device,
) -> None:
    model, checkpoint = load_network(network, device)
    medians, background = [], []
    if "layer" in options and not options["layer"]:
        options = {"layer": default_layer(model, _loaded(checkpoint, [scans[0][0]])[1].to(device))}
    maps = _each_map(model, checkpoint, [stored for stored, _ in scans], method, options)
    for place, (_, labels) in enumerate(scans):
        scan, values = next(maps)
        parcellation = Parcellation(stored_labels(labels))
        medians.append(scaled_medians(Volume(values, scan.affine), parcellation))
        background.append(
            {"map": share_outside(values, scan.brain), "voxels": np.mean(~scan.brain)}
        )
        if keep:
            shares = (values / (np.abs(values).max() or 1)).astype(np.float16)
            np.savez(folder / f"{place}.npz", data=shares, affine=scan.affine)
    pd.DataFrame(medians).to_csv(folder / "medians.csv")
    pd.DataFrame(background).to_csv(folder / "background.csv")
    (folder / "options.json").write_text(json.dumps(options))


def _loaded(checkpoint: dict, inputs: list[Path]) -> tuple[list[Scan], torch.Tensor]:
    scans = [Scan.load(stored / INPUT).padded(checkpoint["box"]) for stored in inputs]
    return scans, torch.stack([channels(scan, checkpoint["data"]) for scan in scans])


def _each_map(
    model: torch.nn.Module, checkpoint: dict, inputs: list[Path], method: str, options: dict
) -> Iterator[tuple[Scan, np.ndarray]]:
    """A gradient counts by its size, whatever its sign; of two channels, the greater counts."""
    batch = max(_VOXELS_AT_ONCE // prod(checkpoint["box"]), 1)
    for start in range(0, len(inputs), batch):
        scans, volumes = _loaded(checkpoint, inputs[start : start + batch])
        maps = explain_quietly(model, volumes, method, **options)
        maps = (maps if options.get("signed") else maps.abs()).amax(dim=1)
        yield from zip(scans, maps.numpy(), strict=True)


def saliency_map(run: Run, model: str, fold: int, stored: Path) -> np.ndarray:
    """One scan's unscaled map, in the network's box."""
    network = trained_network(run, Net(model, fold))
    folder = run.store.job(
        _saliency_map, network=network, scan=stored, unkeyed={"device": run.device}
    )
    return np.load(folder / "map.npy")


def _saliency_map(folder: Path, network: Path, scan: Path, device: torch.device) -> None:
    model, checkpoint = load_network(network, device)
    np.save(folder / "map.npy", next(_each_map(model, checkpoint, [scan], "saliency", {}))[1])
