"""Occlusion sensitivity (Zeiler and Fergus 2014)."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import numpy as np
import torch
from torch import nn

from adlib.errors import InputError
from adlib.explainers.incremental import Incremental
from adlib.explainers.patches import boxes, empty
from adlib.explainers.tracing import UntraceableError
from adlib.models.devices import batch_size, in_batches
from adlib.models.logits import chosen_classes, class_logits, probabilities

Window = tuple[slice, ...]
_FEWEST_TO_TRACE = 8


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
        if not (needed := [window for window in windows if differs[window].any()]):
            continue
        before, after = _occluded(model, volume, logits, needed, fill)
        drops = probabilities(before)[0, chosen] - probabilities(after)[:, chosen]
        for window, drop in zip(needed, drops if signed else drops.abs(), strict=True):
            total[window] += drop
    return (maps / covers).to(volumes.dtype)


def _occluded(
    model: nn.Module, volume: torch.Tensor, logits: torch.Tensor, windows: list[Window], fill: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits of the scan, and of a copy with each window filled, by one kind of arithmetic."""
    if len(windows) > _FEWEST_TO_TRACE:
        with suppress(UntraceableError, RuntimeError):  # as from shapes that follow the values
            before, after = _incrementally(model, volume, windows, fill)
            # A network might do something that its trace does not show.
            strongest = int((after - before).abs().sum(dim=1).argmax())
            expected = _plainly(model, volume, [windows[strongest]], fill)[0]
            tolerance = 1e-5 * logits.abs().max() + 1e-3 * (expected - logits).abs().max()
            if (after[strongest] - expected).abs().max() <= tolerance:
                return before, after
    return logits, _plainly(model, volume, windows, fill)


def _plainly(
    model: nn.Module, volume: torch.Tensor, windows: list[Window], fill: float
) -> torch.Tensor:
    """One copy at a time, since an unusual network might mix the scans of a batch."""

    def logits(window: Window) -> torch.Tensor:
        copy = volume.clone(memory_format=torch.contiguous_format)
        copy[window] = fill
        return class_logits(model(copy[None]), 1)

    return torch.cat(list(map(logits, windows)))


def _incrementally(
    model: nn.Module, volume: torch.Tensor, windows: list[Window], fill: float
) -> tuple[torch.Tensor, torch.Tensor]:
    network, shape = Incremental(model, volume), np.array(volume.shape[1:])
    low, high = np.array([[(s.start, s.stop) for s in w[1:]] for w in windows]).transpose(2, 0, 1)

    def logits(some: Sequence[int]) -> torch.Tensor:
        corners, size = boxes(low[some], high[some], shape)
        values = empty(volume.expand(len(some), -1, -1, -1, -1), len(volume), size)
        for copy, corner, start, end in zip(values, corners, low[some], high[some], strict=True):
            copy[:] = volume[:, *map(slice, corner, corner + size)]
            copy[:, *map(slice, start - corner, end - corner)] = fill
        return class_logits(network(values, corners), len(some))

    # Cubes that meet the strides alike have boxes of one size, so a batch of them wastes least.
    order = np.lexsort((low % 4).T)
    found = torch.cat(in_batches(logits, order, 2 * batch_size(volume)))
    return class_logits(network.unchanged, 1), found[order.argsort()]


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
