"""Interpolation with PyTorch, which is several times faster than SciPy's on whole grids."""

from itertools import product

import numpy as np
import torch
from nibabel.affines import apply_affine, from_matvec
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


def values_at(
    volume: Volume, voxels: np.ndarray, affine: np.ndarray, device: torch.device | None
) -> torch.Tensor:
    """As `Volume.sample`. In double precision, so that a flat stretch of a map stays flat."""
    shape = np.array(volume.data.shape)
    to_here = np.linalg.inv(volume.affine) @ affine
    to_grid = from_matvec(np.diag(2 / shape), 1 / shape - 1) @ to_here
    matrix = torch.from_numpy(to_grid[[2, 1, 0]]).to(device)
    grid = torch.addmm(matrix[:, 3:], matrix[:, :3], torch.from_numpy(voxels).to(matrix))
    source = torch.from_numpy(np.array(volume.data, float)).to(device)[None, None]
    values = grid_sample(source, grid.T[None, None, None], "bilinear", "border", False).flatten()
    values[(grid.abs() > 1 + 0.002 / shape.min()).any(dim=0)] = torch.nan
    return values.float()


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
