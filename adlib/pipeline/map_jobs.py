"""The stored jobs that make maps, and reduce each one as it is made."""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from adlib.data.images import Volume, read_image
from adlib.data.sampling import resample
from adlib.data.scans import Scan
from adlib.errors import InputError
from adlib.explainers.explain import magnitudes
from adlib.explainers.layers import default_layer
from adlib.focus.baselines import BASELINES
from adlib.focus.reduction import (
    Mapped,
    gather_rows,
    reduce_map,
    reduce_maps,
)
from adlib.models.checkpoints import load_network
from adlib.models.devices import batch_size
from adlib.models.inputs import channels
from adlib.parallel import stop_if_abandoned
from adlib.pipeline.scans import INPUT, stored_labels
from adlib.seals import SEAL
from adlib.store import fill_once, progress_folder


def _mapped(values: Volume, brain: np.ndarray, scan: Path, keep: bool, nulls: bool) -> Mapped:
    return Mapped(
        values, brain, stored_labels(scan), Scan.load(scan / INPUT) if nulls else None, keep
    )


def network_maps(
    folder: Path,
    network: Path,
    inputs: pd.Series,
    targets: pd.Series | None,
    method: str,
    options: dict[str, Any],
    scans: pd.Series,
    keep: pd.Series,
    shifts: np.ndarray | None,
    device: torch.device,
) -> None:
    model, checkpoint = load_network(network, device)
    load = partial(network_input, checkpoint)
    first = load(inputs.iloc[0])[1].to(device)
    if "layer" in options and not options["layer"]:
        options = {"layer": default_layer(model, first[None])}

    def reduce(some: pd.Index, into: Path) -> None:
        loaded, volumes = zip(*map(load, inputs[some]), strict=True)
        target = None if targets is None else targets[some].tolist()
        maps = magnitudes(model, torch.stack(volumes), method, target, **options)
        for index, scan, values in zip(some, loaded, maps, strict=True):
            volume = Volume(values, scan.affine)
            mapped = _mapped(volume, scan.brain, scans[index], keep[index], shifts is not None)
            reduce_map(into, scans.index.get_loc(index), mapped, shifts, device)

    size = batch_size(first) if checkpoint["box"] else 1  # a user's scans can differ in shape
    for start in range(0, len(scans), size):
        stop_if_abandoned()
        done = progress_folder(folder) / f"{size}-from-{start}"
        fill_once(done, partial(reduce, scans.index[start : start + size]))
        shutil.copytree(done, folder, ignore=shutil.ignore_patterns(SEAL), dirs_exist_ok=True)
    gather_rows(folder)
    (folder / "options.json").write_text(json.dumps(options))


def network_input(checkpoint: dict, stored: Path) -> tuple[Scan, torch.Tensor]:
    scan = Scan.load(stored / INPUT).padded(checkpoint["box"])
    return scan, channels(scan, checkpoint["data"])


def supplied_maps(
    folder: Path, files: pd.Series, scans: pd.Series, keep: pd.Series, shifts: np.ndarray
) -> None:
    def each(file: Path, stored: Path, kept: bool) -> Mapped:
        scan, values = Scan.load(stored / INPUT), read_image(file)
        brain = resample(Volume(scan.brain, scan.affine), values, nearest=True)
        if (seen := scan.share_of_brain(Volume(brain, values.affine))) < 0.8:
            raise InputError(
                f"{file}: it covers only {seen:.0%} of its scan's brain. Save it in the scan's own "
                "space."
            )
        return _mapped(
            Volume(np.abs(values.data.astype(np.float32)), values.affine), brain, stored, kept, True
        )

    reduce_maps(folder, map(each, files, scans, keep), shifts)


def baseline_maps(folder: Path, name: str, scans: pd.Series) -> None:
    def each(stored: Path) -> Mapped:
        scan = Scan.load(stored / INPUT)
        return _mapped(Volume(BASELINES[name](scan), scan.affine), scan.brain, stored, False, False)

    reduce_maps(folder, map(each, scans), None)


def whole_map(folder: Path, network: Path, scan: Path, device: torch.device) -> None:
    model, checkpoint = load_network(network, device)
    np.save(
        folder / "map.npy",
        magnitudes(model, network_input(checkpoint, scan)[1][None], "saliency")[0],
    )
