"""Interpolation with PyTorch, which is several times faster than SciPy's on whole grids."""

from itertools import product

import numpy as np
import torch
from nibabel.affines import apply_affine
from torch.nn.functional import grid_sample

from adlib.data.images import Volume


def sample(volumes: torch.Tensor, points: torch.Tensor, mode: str = "bilinear") -> torch.Tensor:
    """(C, X, Y, Z) volumes at (3, ...) voxel coordinates, with zeros outside."""
    flat = points.reshape(3, -1)
    grid = torch.empty_like(flat, memory_format=torch.contiguous_format)
    for axis, size in enumerate(volumes.shape[1:]):  # grid_sample lists the axes backwards
        torch.mul(flat[axis], 2 / size, out=grid[2 - axis]).add_(1 / size - 1)
    values = grid_sample(volumes[None], grid.T[None, None, None], mode=mode, align_corners=False)
    return values.reshape(len(volumes), *points.shape[1:])


def voxel_grid(shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(np.indices(shape, dtype=np.float32))


def resample(volume: Volume, grid: Volume, *, nearest: bool = False) -> np.ndarray:
    """The volume on another grid of the same world, with zeros outside its field of view."""
    to_volume = np.linalg.inv(volume.affine) @ grid.affine
    corners = list(product(*((-1, size) for size in volume.data.shape)))
    reached = apply_affine(np.linalg.inv(to_volume), corners)
    low, high = (
        np.clip(np.ceil(end), 0, grid.data.shape).astype(int)
        for end in (reached.min(axis=0), reached.max(axis=0))
    )
    voxels = voxel_grid(tuple(high - low)) + torch.from_numpy(low).view(3, 1, 1, 1)
    matrix = torch.from_numpy(to_volume[:3]).float()
    points = torch.tensordot(matrix[:, :3], voxels, 1) + matrix[:, 3].view(3, 1, 1, 1)
    source = torch.from_numpy(np.ascontiguousarray(volume.data, np.float32))[None]
    result = np.zeros(grid.data.shape, volume.data.dtype if nearest else np.float32)
    result[tuple(map(slice, low, high))] = sample(
        source, points, "nearest" if nearest else "bilinear"
    )[0].numpy()
    return result
