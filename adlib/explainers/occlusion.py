"""Occlusion sensitivity (Zeiler and Fergus 2014)."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import nn

from adlib.errors import InputError
from adlib.models.logits import batch_size, chosen_classes, class_logits, probabilities

Window = tuple[slice, ...]


@torch.no_grad()
def occlusion(
    model: nn.Module,
    volumes: torch.Tensor,
    target: torch.Tensor | None,
    *,
    cube: int | Sequence[int] = 7,
    stride: int | Sequence[int] | None = None,
    fill: float = 0.0,
    signed: bool = False,
) -> torch.Tensor:
    """The change in the target's probability when a cube is set to `fill`, in every channel.

    Cubes are `stride` apart, by default without overlap, and those at the edge are clipped. A
    voxel takes the mean of the cubes that cover it. With `signed`, a drop is positive.
    """
    windows = _windows(volumes.shape[2:], cube, cube if stride is None else stride)
    covers = torch.zeros(volumes.shape[1:])
    for window in windows:
        covers[window] += 1
    maps = torch.zeros(volumes.shape, dtype=torch.float64)
    for index, (volume, total) in enumerate(zip(volumes, maps, strict=True)):
        logits = class_logits(model(volume[None].clone()), 1)
        chosen = int(chosen_classes(logits, None if target is None else target[index, None]))
        # Filling a cube that already holds `fill` changes nothing, and most of a scan is empty.
        differs = (volume != fill).cpu().numpy()
        needed = [window for window in windows if differs[window].any()]
        drops = probabilities(logits)[0, chosen] - _occluded(model, volume, needed, fill)[:, chosen]
        for window, drop in zip(needed, drops if signed else drops.abs(), strict=True):
            total[window] += drop
    return (maps / covers).to(volumes.dtype)


def _occluded(
    model: nn.Module, volume: torch.Tensor, windows: list[Window], fill: float
) -> torch.Tensor:
    """The class probabilities with each window filled."""
    batch = batch_size(volume)
    results = []
    for start in range(0, len(windows), batch):
        some = windows[start : start + batch]
        copies = volume.repeat(len(some), 1, 1, 1, 1)
        for copy, window in zip(copies, some, strict=True):
            copy[window] = fill
        results.append(probabilities(class_logits(model(copies), len(some))))
    return (
        torch.cat(results) if results else probabilities(class_logits(model(volume[None]), 1))[:0]
    )


def _windows(
    shape: Sequence[int], cube: int | Sequence[int], stride: int | Sequence[int]
) -> list[Window]:
    for name, value in {"cube": np.array(cube), "stride": np.array(stride)}.items():
        if value.shape not in ((), (3,)) or value.dtype.kind not in "iu" or value.min() < 1:
            raise InputError(f"`{name}` must be one or three positive numbers of voxels.")
    edges, steps = np.broadcast_to(cube, 3).tolist(), np.broadcast_to(stride, 3).tolist()
    if np.greater(steps, edges).any():
        raise InputError("`stride` is longer than `cube`, so some voxels would never be covered.")
    axes = [
        [slice(start, start + edge) for start in range(0, max(size - edge, 0) + step, step)]
        for size, edge, step in zip(shape, edges, steps, strict=True)
    ]
    return [(slice(None), *window) for window in product(*axes)]
