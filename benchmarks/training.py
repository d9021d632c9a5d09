"""Training with augmentation, from real scans' files, beside MONAI in a plain PyTorch loop."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np
import torch
from monai import transforms as T
from monai.data import CacheDataset, DataLoader
from scipy import ndimage

from adlib.data.scans import network_input, read_scan
from adlib.models.augmentation import augment
from adlib.models.inputs import Diagnoses
from adlib.models.networks import build_network
from adlib.models.training import fit
from adlib.parallel import map_in_threads
from adlib.pipeline.scans import common_box
from adlib.rows import MRI
from adlib.settings import Augmentation, Training
from benchmarks.common import PRESETS, files_of, show

_SIZES = {"quick": (24, 8), "paper": (2, 2)}  # scans, and scans in a batch


def _ours(
    scans: list[list[Path]], cache: Path, width: int, voxel_mm: float, batch: int
) -> tuple[float, float, tuple[int, ...]]:
    """Seconds to fill the cache and for an epoch, and the box."""

    def store(files: list[Path], path: Path) -> tuple[int, ...]:
        (scan := network_input(read_scan(*files), voxel_mm)).save(path)
        return scan.image.shape

    paths = [cache / f"{number}.npy" for number in range(len(scans))]
    start = time.perf_counter()
    box = common_box(map_in_threads(store, scans, paths, description="Reading"))
    cached = time.perf_counter()
    fit(
        build_network("resnet10", width=width),
        Diagnoses(paths, [number % 2 == 1 for number in range(len(paths))], box, MRI),
        None,
        Training.model_validate({"epochs": 2, "batch_size": batch}),
        seed=0,
        device=torch.device("cpu"),
        description="Training",
        augment=lambda volumes, rng: augment(
            volumes, Augmentation.model_validate({}), voxel_mm, rng
        ),
    )
    return cached - start, (time.perf_counter() - cached) / 2, box


def _monai(
    scans: list[list[Path]], box: tuple[int, ...], width: int, voxel_mm: float, batch: int
) -> tuple[float, float]:
    turn, cross = np.radians(5), ndimage.generate_binary_structure(3, 1)[None]

    def morphed(operation: Any, image: Any) -> Any:
        return image.lerp(
            torch.from_numpy(operation(image.numpy(), footprint=cross)), 0.5 / voxel_mm
        )

    steps = [
        T.LoadImaged(["image", "mask"], ensure_channel_first=True),
        T.MaskIntensityd("image", mask_key="mask"),
        T.CropForegroundd("image", "mask"),
        T.DeleteItemsd("mask"),
        T.Orientationd("image", "RAS", labels=None),
        T.NormalizeIntensityd("image", nonzero=True),
        T.Spacingd("image", voxel_mm),
        T.ResizeWithPadOrCropd("image", box),
        T.RandRotated("image", turn, turn, turn, prob=1),
        T.RandLambdad("image", partial(morphed, ndimage.grey_dilation), prob=0.25),
        T.RandLambdad("image", partial(morphed, ndimage.grey_erosion), prob=0.25),
        T.RandSpatialCropd("image", [int(0.9 * size) for size in box], random_size=True),
        T.SpatialPadd("image", box),
    ]
    rows = [{"image": files[0], "mask": files[2], "label": n % 2} for n, files in enumerate(scans)]
    start = time.perf_counter()
    dataset = CacheDataset(rows, T.Compose(steps), num_workers=None, progress=False)
    cached = time.perf_counter()
    model = build_network("resnet10", width=width)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4)
    for _ in range(2):
        for each in DataLoader(dataset, batch_size=batch, shuffle=True):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(each["image"]), each["label"]).backward()
            optimiser.step()
    return cached - start, (time.perf_counter() - cached) / 2


def main(folders: list[Path]) -> None:
    with TemporaryDirectory() as scratch:
        real = []
        for number, folder in enumerate(folders):  # MONAI does not read MGZ
            real.append([Path(scratch) / f"{number}-{p.stem}.nii.gz" for p in files_of(folder)])
            for source, copy in zip(files_of(folder), real[-1], strict=True):
                nib.save(nib.load(source), copy)
        for preset, (width, voxel_mm, _) in PRESETS.items():
            count, batch = _SIZES[preset]
            scans = (real * count)[:count]
            if preset == "quick":  # or whichever went first would pay for PyTorch's start
                box = _ours(scans[:batch], Path(scratch), width, voxel_mm, batch)[2]
                _monai(scans[:batch], box, width, voxel_mm, batch)
            filling, epoch, box = _ours(scans, Path(scratch), width, voxel_mm, batch)
            their_filling, their_epoch = _monai(scans, box, width, voxel_mm, batch)
            name = f"epoch of {count} scans, {preset}, against MONAI"
            show(f"the first {name}", filling + epoch, their_filling + their_epoch)
            show(f"a later {name}", epoch, their_epoch)
