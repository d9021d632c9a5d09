"""From a real scan's files to its table of regions, and what cropping gains."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import torch
from captum.attr import Saliency
from nilearn.maskers import NiftiLabelsMasker
from scipy import ndimage
from torch import nn

import adlib
from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.data.scans import Scan, network_input, read_scan
from adlib.explainers.explain import magnitudes
from adlib.focus.aggregation import scaled_medians
from adlib.parallel import map_in_threads
from benchmarks.common import PRESETS, compare, files_of, network, show, timed


def _tensor(image: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(image, np.float32))[None, None]


def ours(model: nn.Module, folder: Path, voxel_mm: float) -> np.ndarray:
    scan = read_scan(*files_of(folder))
    seen = network_input(scan, voxel_mm)
    values = Volume(magnitudes(model, _tensor(seen.image), "saliency")[0], seen.affine)
    return scaled_medians(values, Parcellation(Volume(scan.labels, scan.affine))).to_numpy()


def _theirs(model: nn.Module, folder: Path, voxel_mm: float, medians: Any) -> np.ndarray:
    """It borrows adlib's resampling, so that both networks get one input."""
    files: list[Any] = [nib.as_closest_canonical(nib.load(path)) for path in files_of(folder)]
    image, labels, mask = (np.asarray(file.dataobj) for file in files)
    (box,) = ndimage.find_objects(((mask > 0) | (labels > 0)).view(np.uint8))
    labels, brain = np.ascontiguousarray(labels[box], np.int16), mask[box] > 0
    scan = Scan(image[box].astype(np.float32) * brain, labels, brain, np.eye(4))
    seen = network_input(scan, voxel_mm)
    volumes = _tensor(seen.image).requires_grad_()
    with torch.no_grad():
        predicted = model(volumes).argmax(dim=1)
    values = Saliency(model).attribute(volumes, predicted)[0, 0].numpy()
    values = (values - values.min()) / np.ptp(values)
    if values.shape != labels.shape:
        back = np.linalg.inv(seen.affine)
        values = ndimage.affine_transform(
            values, back.diagonal()[:3], back[:3, 3], labels.shape, order=1, mode="nearest"
        )
    return medians(values, labels)


def _scipy(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Several times as fast as `ndimage.median`."""
    ids = np.flatnonzero(np.bincount(labels.ravel()))[1:]
    return ndimage.labeled_comprehension(values, labels, ids, np.median, float, np.nan)


def _nilearn(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    image, regions = (nib.Nifti1Image(data, np.eye(4)) for data in (values, labels))
    masker = NiftiLabelsMasker(regions, strategy="median", standardize=None, reports=False)
    return masker.fit_transform(image).ravel()


def _preset(folders: list[Path], preset: str) -> None:
    width, voxel_mm, _ = PRESETS[preset]
    image = network_input(read_scan(*files_of(folders[0])), voxel_mm).image
    model = network("resnet10", width, _tensor(image))

    def peer(medians: Any) -> list[np.ndarray]:
        return [_theirs(model, folder, voxel_mm, medians) for folder in folders]

    one = partial(ours, model, voxel_mm=voxel_mm)
    ways = {"in turn": lambda: list(map(one, folders))}
    if preset == "quick":  # as a run does it
        ways["one to a core"] = lambda: map_in_threads(one, folders, description="Scans")
    peers = {"SciPy": partial(peer, _scipy), "nilearn": partial(peer, _nilearn)}
    # In the paper's network, rounding tips a few of the millions of ReLUs the other way.
    tolerance, repeats = (1e-3, 3) if preset == "quick" else (0.03, 1)
    for way, call in ways.items():
        compare(f"files to region tables, {preset}, {way}", call, peers, tolerance, repeats)
    cropped, whole = (
        timed(partial(adlib.explain, model, torch.rand(1, 1, *shape)))[1]
        for shape in (image.shape, (round(256 / voxel_mm),) * 3)
    )
    show(f"saliency of the brain's box, {preset}, against the uncropped head", cropped, whole)


def main(folders: list[Path]) -> None:
    _preset(folders, "quick")
    _preset(folders[:1], "paper")
