"""Random crop, rotation, grey dilation and grey erosion, a batch at a time on its own device.

Nothing is flipped or rescaled: a flip would blur left and right in the region tables, and size
is the sign of atrophy.
"""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn.functional import grid_sample

from adlib.settings import Augmentation

_CHANCE_OF_EACH_MORPHOLOGY = 0.25


def augment(
    volumes: torch.Tensor, settings: Augmentation, voxel_mm: float, rng: np.random.Generator
) -> torch.Tensor:
    count, shape = len(volumes), np.array(volumes.shape[2:])
    # A thin slab may tilt only so far that its rim moves by a quarter of its thickness.
    planes = np.sort([np.delete(shape, axis) for axis in range(3)])
    limit = np.minimum(np.radians(settings.rotation_degrees), planes[:, 0] / planes[:, 1] / 2)
    rotated = rotate(volumes, rng.uniform(-limit, limit, (count, 3)))
    result = torch.zeros_like(volumes)
    for volume, target in zip(rotated, result, strict=True):
        if (draw := rng.random()) < 2 * _CHANCE_OF_EACH_MORPHOLOGY:
            changed = dilate(volume) if draw < _CHANCE_OF_EACH_MORPHOLOGY else erode(volume)
            # A whole voxel would be as large as the atrophy, so go only part of the way.
            volume = volume.lerp(changed, min(settings.morphology_mm / voxel_mm, 1))
        cut = rng.integers(0, (settings.crop * shape).astype(int) + 1)
        start = rng.integers(0, cut + 1)
        target[_window(cut // 2, shape - cut)] = volume[_window(start, shape - cut)]
    return result


def _window(start: np.ndarray, size: np.ndarray) -> tuple[slice, ...]:
    return slice(None), *(slice(a, a + n) for a, n in zip(start, size, strict=True))


def rotate(volumes: torch.Tensor, rotation_vectors: np.ndarray) -> torch.Tensor:
    """Turn each (C, X, Y, Z) volume about its centre. The cut faces of a slab are continued."""
    shape = np.array(volumes.shape[2:])
    # grid_sample lists the axes backwards, and scales each to [-1, 1].
    matrices = Rotation.from_rotvec(-rotation_vectors).as_matrix() * 2 / shape[:, None]
    steps = torch.from_numpy(matrices[:, ::-1].copy()).to(volumes)
    # A sum of three rulers is quicker than affine_grid.
    x, y, z = (
        steps[:, :, axis, None] * (torch.arange(size).to(volumes) - (size - 1) / 2)
        for axis, size in enumerate(shape)
    )
    grid = (x[..., None, None] + y[..., None, :, None] + z[..., None, None, :]).movedim(1, -1)
    return grid_sample(volumes, grid, padding_mode="border", align_corners=False)


def dilate(volume: torch.Tensor) -> torch.Tensor:
    """The greatest of each voxel and its six neighbours."""
    result = volume.clone()
    for axis in (-3, -2, -1):
        length = volume.shape[axis] - 1
        for here, there in ((0, 1), (1, 0)):
            result.narrow(axis, here, length).clamp_(min=volume.narrow(axis, there, length))
    return result


def erode(volume: torch.Tensor) -> torch.Tensor:
    return -dilate(-volume)
