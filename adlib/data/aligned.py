"""The second paper's input: rigidly aligned at 2 mm, scaled to [0, 1], then resized to a cube."""

import numpy as np
import torch
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from torch.nn.functional import interpolate

from adlib.data.images import Volume, empty_grid
from adlib.data.sampling import resample
from adlib.data.scans import Scan
from adlib.data.template import GRID


def densenet_input(
    scan: Scan, pose: np.ndarray | None, grid: tuple[int, ...], box: tuple[int, ...]
) -> Scan:
    """Without a pose, the scan is centred in `grid` instead."""
    placed = centred_grid(scan, grid) if pose is None else template_grid(pose)
    return resized(scaled_on(scan, placed), box)


def template_grid(pose: np.ndarray) -> Volume:
    """The template's 91×109×91 grid, in the world of a scan with this pose."""
    return GRID.moved(np.linalg.inv(pose))


def centred_grid(scan: Scan, shape: tuple[int, ...], voxel_mm: float = 2.0) -> Volume:
    """A grid along the scan's own axes, with the scan in its middle."""
    axes = scan.affine[:3, :3] / Volume(scan.image, scan.affine).spacing
    centre = apply_affine(scan.affine, (np.array(scan.image.shape) - 1) / 2)
    return empty_grid(shape, voxel_mm, voxel_mm * (1 - np.array(shape)) / 2).moved(
        from_matvec(axes, centre)
    )


def scaled_on(scan: Scan, grid: Volume) -> Scan:
    """The scan on a grid, with its brain running from 0 to 1 and 0 round it."""
    inside = scan.image[scan.brain]
    image = Volume(np.where(scan.brain, scan.image - inside.min(), 0), scan.affine)
    both = resample(
        Volume(2 * scan.labels.astype(np.int32) + scan.brain, scan.affine), grid, nearest=True
    )
    labels, brain = (both >> 1).astype(scan.labels.dtype), (both & 1) > 0
    values = resample(without_aliasing(image, grid.spacing[0]), grid) * brain
    return Scan(values / values.max(), labels, brain, grid.affine)


def without_aliasing(image: Volume, voxel_mm: float) -> Volume:
    """Blurred to the resolution of these larger voxels."""
    width = np.sqrt(np.maximum((voxel_mm / image.spacing) ** 2 - 1, 0))
    return Volume(ndimage.gaussian_filter(image.data, width / 2.355), image.affine)


def resized(scan: Scan, shape: tuple[int, ...]) -> Scan:
    """The same field of view in another number of voxels."""

    def resize(array: np.ndarray, mode: str) -> np.ndarray:
        tensor = torch.from_numpy(array.astype(np.float32))[None, None]
        return interpolate(tensor, shape, mode=mode)[0, 0].numpy().astype(array.dtype)

    steps = np.divide(scan.image.shape, shape)
    smooth = ndimage.gaussian_filter(scan.image, np.sqrt(np.maximum(steps**2 - 1, 0)) / 2.355)
    labels, brain = (resize(array, "nearest-exact") for array in (scan.labels, scan.brain))
    affine = scan.affine @ from_matvec(np.diag(steps), (steps - 1) / 2)
    return Scan(resize(smooth, "trilinear") * brain, labels, brain, affine)
