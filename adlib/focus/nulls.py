"""Null maps: a scan's own map, moved to where the anatomy no longer lines up with it.

A draw shifts every scan's map by the same share of its brain's box, wrapping round, so it keeps the
maps' smoothness and whatever the people have in common. The two halves of the brain shift as mirror
images, so it keeps left-right symmetry too.

What moves is each voxel's rank among voxels of its kind: as far from the centre, as near the
surface and on as strong an edge. It takes the value of that rank where it lands. A map that favours
the middle of the brain, its outline or its edges therefore favours them in every null as well.
"""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage, stats

from adlib.data.images import Volume, bounding_box
from adlib.data.parcellation import Parcellation
from adlib.data.sampling import resample
from adlib.data.scans import Scan
from adlib.focus.baselines import edges, radius_mm

_GRID_MM = 3.0
_POINTS_IN_A_REGION = 25
_SHELL_MM = 8.0
_DEPTHS_MM = 0.1, 4.5, 6.5, 10, 16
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
        self._grid = Volume(_kinds(scan)[box], scan.affine @ corner)
        self._kinds, shape = self._grid.data.ravel(), self._grid.data.shape
        self._sizes = np.bincount(self._kinds)
        self._starts = self._sizes.cumsum() - self._sizes

        self.ids, world = parcellation.spread_points(_POINTS_IN_A_REGION)
        voxels = np.rint(apply_affine(np.linalg.inv(self._grid.affine), world)).astype(int)
        x, y, z = np.moveaxis(voxels.clip(0, np.array(shape) - 1), -1, 0)
        self._kind_at = self._grid.data[x, y, z]
        across, along, up = _moved_indices(shape, shifts)
        self._sources = (across * shape[1] * shape[2])[:, x] + (along * shape[2])[:, y] + up[:, z]

    def medians(self, values: Volume) -> np.ndarray:
        """M_r for each shift and region, from a fixed sample of each region's voxels."""
        low, high = values.extremes
        if low == high:
            return np.full(self._sources.shape[:2], np.nan, np.float32)
        scaled = resample(Volume((values.data - low) / (high - low), values.affine), self._grid)
        keys = 2.0 * self._kinds + scaled.ravel()
        ranks = (stats.rankdata(keys) - 0.5 - self._starts[self._kinds]) / self._sizes[self._kinds]
        landed = ranks.astype(np.float32)[self._sources] * self._sizes[self._kind_at].astype(
            np.float32
        )
        ordered = scaled.ravel()[np.argsort(keys)]
        found = ordered[landed.astype(np.int32) + self._starts[self._kind_at].astype(np.int32)]
        return np.sort(found, axis=-1)[..., _POINTS_IN_A_REGION // 2]


def _kinds(scan: Scan) -> np.ndarray:
    spacing = Volume(scan.brain, scan.affine).spacing
    depth = np.digitize(ndimage.distance_transform_edt(scan.brain, spacing), _DEPTHS_MM)
    strength = edges(scan)
    edge = np.digitize(strength, np.quantile(strength[scan.brain], _EDGE_QUANTILES))
    shell = (radius_mm(scan) // _SHELL_MM).astype(int)
    return (shell * (len(_DEPTHS_MM) + 1) + depth) * (len(_EDGE_QUANTILES) + 1) + edge


def _moved_indices(shape: tuple[int, ...], shifts: np.ndarray) -> list[np.ndarray]:
    """For each axis, a table of where each shift reads each voxel from."""

    def rolled(size: int, shares: np.ndarray) -> np.ndarray:
        return (np.arange(size) + (shares[:, None] * size).astype(int)) % max(size, 1)

    half = shape[0] // 2
    left = half - 1 - rolled(half, shifts[:, 0])[:, ::-1]
    across = np.hstack([left, half + rolled(shape[0] - half, shifts[:, 0])])
    tables = across, rolled(shape[1], shifts[:, 1]), rolled(shape[2], shifts[:, 2])
    return [table.astype(np.int32) for table in tables]
