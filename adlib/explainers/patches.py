"""Copies of one feature map that each differ from it inside one box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

_LAYOUT = torch.channels_last_3d


@dataclass(frozen=True)
class Patches:
    """`values` is (copies, channels, *size), and `corners` (copies, 3) says where each box lies."""

    base: torch.Tensor
    values: torch.Tensor
    corners: np.ndarray

    @property
    def size(self) -> np.ndarray:
        return np.array(self.values.shape[2:])

    @property
    def shape(self) -> np.ndarray:
        return np.array(self.base.shape[2:])

    def cut(
        self,
        corners: np.ndarray,
        size: np.ndarray,
        fill: float = 0,
        out: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Each copy within another box. What lies beyond the feature map is `fill`."""
        if out is None:
            if (size == self.size).all() and (corners == self.corners).all():
                return self.values
            out = empty(self.values, self.values.shape[1], size)
        beyond = ((corners < 0) | (corners + size > self.shape)).any(axis=1)
        for copy, values, corner, own, pads in zip(
            out, self.values, corners, self.corners, beyond, strict=True
        ):
            if pads:
                copy.fill_(fill)
            _paste(copy, self.base[0], -corner)
            _paste(copy, values, own - corner)
        return out

    def whole(self) -> torch.Tensor:
        return self.cut(np.zeros_like(self.corners), self.shape)


def empty(like: torch.Tensor, channels: int, size: np.ndarray) -> torch.Tensor:
    shape = len(like), channels, *size.tolist()
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=_LAYOUT)


def _paste(target: torch.Tensor, source: torch.Tensor, offset: np.ndarray) -> None:
    into, out_of = _overlap(target, source, offset)
    target[into] = source[out_of]


def _overlap(target: torch.Tensor, source: torch.Tensor, offset: np.ndarray) -> tuple[tuple, tuple]:
    into, out_of = [slice(None)], [slice(None)]
    for at, room, length in zip(offset.tolist(), target.shape[1:], source.shape[1:], strict=True):
        low = max(at, 0)
        high = max(min(at + length, room), low)
        into.append(slice(low, high))
        out_of.append(slice(low - at, high - at))
    return tuple(into), tuple(out_of)


def boxes(low: np.ndarray, high: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners and one size for boxes inside `shape` that cover each range from `low` to `high`."""
    low, high = low.clip(0, shape), high.clip(0, shape)
    size = (high - low).max(axis=0).clip(1)
    return np.minimum(low, shape - size), size


def union(parts: list[Patches]) -> tuple[np.ndarray, np.ndarray]:
    low = np.min([part.corners for part in parts], axis=0)
    return boxes(low, np.max([part.corners + part.size for part in parts], axis=0), parts[0].shape)


def slide(
    patches: Patches,
    base: torch.Tensor,
    unpadded: Callable[[torch.Tensor], torch.Tensor],
    reach: np.ndarray,
    stride: np.ndarray,
    padding: np.ndarray,
    fill: float,
) -> Patches:
    """A convolution or pooling, of the windows alone that see a change. `base` is its result."""
    first = -((reach - 1 - padding - patches.corners) // stride)
    last = (patches.corners + patches.size - 1 + padding) // stride
    corners, size = boxes(first, last + 1, np.array(base.shape[2:]))
    context = patches.cut(corners * stride - padding, (size - 1) * stride + reach, fill)
    return Patches(base, unpadded(context), corners)


def spread(
    patches: Patches,
    base: torch.Tensor,
    full: Callable[[torch.Tensor], torch.Tensor],
    margin: np.ndarray,
) -> Patches:
    """A convolution of stride 1 is linear, so it need only take the change, without a border.

    `full` has no bias, and gives every window that meets its input. Those start `margin` early.
    """
    change = patches.values - _boxes_of(patches.base, patches.values, patches.corners, patches.size)
    change, starts = full(change), patches.corners - margin
    corners, size = boxes(starts, starts + change.shape[2:], np.array(base.shape[2:]))
    values = _boxes_of(base, change, corners, size)
    for copy, own, offset in zip(values, change, starts - corners, strict=True):
        into, out_of = _overlap(copy, own, offset)
        copy[into].add_(own[out_of])
    return Patches(base, values, corners)


def _boxes_of(
    base: torch.Tensor, like: torch.Tensor, corners: np.ndarray, size: np.ndarray
) -> torch.Tensor:
    result = empty(like, base.shape[1], size)
    for copy, corner in zip(result, corners, strict=True):
        _paste(copy, base[0], -corner)
    return result
