"""Null maps: a scan's own map, moved to where the anatomy no longer lines up with it.

A draw shifts every scan's map by the same share of its brain's box, wrapping round, so it keeps the
maps' smoothness and whatever the people have in common. The two halves of the brain shift as mirror
images, so it keeps left-right symmetry too.

What moves is the part of a map that three things do not explain: a voxel's distance from the
centre, its depth under the surface, and the strength of its edge. A map that favours the middle of
the brain, its outline or its edges therefore favours them in every null as well. The three are
fitted as a sum. Crossed, they would single out the medial temporal lobe, and the nulls would keep
the disease.
"""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage, special, stats

from adlib.data.images import Volume, bounding_box
from adlib.data.parcellation import Parcellation
from adlib.data.sampling import resample
from adlib.data.scans import Scan
from adlib.focus.baselines import edges, radius_mm

_GRID_MM = 3.0
_POINTS_IN_A_REGION = 25
_SHELL_MM = 8.0
_DEPTHS_MM = 0.1, 3.5, 4.5, 5.5, 6.5, 7.5, 9, 11, 13, 15, 17, 20, 23, 26, 30, 35, 40
_BACKFITS = 6
_EDGE_QUANTILES = 0.5, 0.8


def draw_shifts(draws: int, seed: int) -> np.ndarray:
    """Shares of the box along each axis. The first row is no shift at all."""
    return np.vstack([np.zeros(3), np.random.default_rng(seed).random((draws, 3))])


class NullMaps:
    """For one scan. `ids` are the regions of its segmentation."""

    def __init__(self, scan: Scan, parcellation: Parcellation, shifts: np.ndarray) -> None:
        step = max(int(_GRID_MM / Volume(scan.brain, scan.affine).spacing[0] + 0.01), 1)
        box = tuple(slice(a.start, a.stop, step) for a in bounding_box(scan.brain))
        corner = from_matvec(step * np.eye(3), [axis.start for axis in box])
        self._grid = Volume(scan.brain[box], scan.affine @ corner)
        self._bins, shape = [bins[box].ravel() for bins in _bins(scan)], self._grid.data.shape

        self.ids, world = parcellation.spread_points(_POINTS_IN_A_REGION)
        voxels = np.rint(apply_affine(np.linalg.inv(self._grid.affine), world)).astype(int)
        x, y, z = np.moveaxis(voxels.clip(0, np.array(shape) - 1), -1, 0)
        self._points = np.ravel_multi_index((x, y, z), shape)
        across, along, up = _moved_indices(shape, shifts)
        self._sources = (across * shape[1] * shape[2])[:, x] + (along * shape[2])[:, y] + up[:, z]

    def medians(self, values: Volume) -> np.ndarray:
        """M_r for each shift and region, from a fixed sample of each region's voxels."""
        low, high = values.extremes
        if low == high:
            return np.full(self._sources.shape[:2], np.nan, np.float32)
        scaled = resample(Volume((values.data - low) / (high - low), values.affine), self._grid)
        scaled, brain = scaled.ravel(), self._grid.data
        # On normal scores, so that a few bright voxels do not decide the fit.
        scores = special.ndtri((stats.rankdata(scaled) - 0.5) / scaled.size)
        rest = scores
        for bins in self._bins * _BACKFITS:
            rest = rest - _mean_in(bins, rest)
        spread = np.sqrt(_mean_in(self._bins[1], rest**2)) + 1e-9
        moving = (rest / spread).astype(np.float32)
        if 2 * np.sum(scaled[~brain.ravel()] == scaled.min()) > np.sum(~brain):
            moving = _tiled(moving.reshape(brain.shape), brain).ravel()
        kept, scale = (part[self._points].astype(np.float32) for part in (scores - rest, spread))
        middle = np.sort(kept + scale * moving[self._sources])[..., _POINTS_IN_A_REGION // 2]
        ranks = (special.ndtr(middle) * scaled.size).astype(int)
        return np.sort(scaled)[ranks.clip(max=scaled.size - 1)]


def _mean_in(bins: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.bincount(bins, values) / np.bincount(bins).clip(1))[bins]


def _tiled(values: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Fill the background with copies of the brain, or a masked map's nulls would be too tame."""
    result, filled = values, brain
    for halves in ((1, 1), (1, 0), (0, 1)):
        shift = tuple(np.multiply(halves, brain.shape[1:]) // 2)
        result = np.where(filled, result, np.roll(values, shift, (1, 2)))
        filled = filled | np.roll(brain, shift, (1, 2))
    return result


def _bins(scan: Scan) -> list[np.ndarray]:
    """Each voxel's shell, depth and edge strength, which are all 0 outside the brain."""
    spacing = Volume(scan.brain, scan.affine).spacing
    depth = np.digitize(ndimage.distance_transform_edt(scan.brain, spacing), _DEPTHS_MM)
    strength = edges(scan)
    edge = np.digitize(strength, np.quantile(strength[scan.brain], _EDGE_QUANTILES))
    shell = (radius_mm(scan) // _SHELL_MM).astype(int)
    return [(bins + 1) * scan.brain for bins in (shell, depth, edge)]


def _moved_indices(shape: tuple[int, ...], shifts: np.ndarray) -> list[np.ndarray]:
    """For each axis, a table of where each shift reads each voxel from."""

    def rolled(size: int, shares: np.ndarray) -> np.ndarray:
        return (np.arange(size) + (shares[:, None] * size).astype(int)) % max(size, 1)

    half = shape[0] // 2
    left = half - 1 - rolled(half, shifts[:, 0])[:, ::-1]
    across = np.hstack([left, half + rolled(shape[0] - half, shifts[:, 0])])
    tables = across, rolled(shape[1], shifts[:, 1]), rolled(shape[2], shifts[:, 2])
    return [table.astype(np.int32) for table in tables]
