"""Deformations that change chosen regions' volumes and leave the rest of the brain in place.

A region is a source in a Poisson equation, and its surroundings, fluid above all, are a sink of
the same total. The field of such a pair dies away quickly, and a window then ends it: without
both, atrophy would move the brain stem and the brain's outline, and a network would read that.
"""

import numpy as np
import torch
from scipy import fft, ndimage
from torch.nn.functional import max_pool3d

from adlib.data import regions
from adlib.data.images import bounding_box
from adlib.data.sampling import sample, voxel_grid
from adlib.data.simulation.anatomy import Anatomy

_STEP_MM = 2
_REACH_MM = 14.0
_SQUARINGS = 3
_FLUID_PREFERENCE = 4.0
_PROBES = 500


class Atrophy:
    def __init__(self, anatomy: Anatomy, labels: list[int]) -> None:
        box = bounding_box(np.isin(anatomy.labels, labels), int(_REACH_MM))
        self._corner = torch.tensor([float(axis.start) for axis in box]).view(3, 1)
        local = anatomy.labels[box]

        def share(mask: np.ndarray) -> np.ndarray:
            smooth = ndimage.gaussian_filter(mask.astype(np.float32), _STEP_MM / 2)
            return smooth[::_STEP_MM, ::_STEP_MM, ::_STEP_MM]

        # A region with a field of its own is not a sink, or the two would compete.
        free = ~np.isin(local, labels)
        sink = share(free * (1 + _FLUID_PREFERENCE * np.isin(local, [0, *regions.FLUID])))
        shares = np.stack([share(local == label) for label in labels])
        velocities = torch.from_numpy(np.stack([_field(s, sink) for s in shares]))
        divergence = sum(torch.gradient(velocities[:, a], dim=a + 1)[0] for a in range(3))
        self._fields = torch.cat([velocities, torch.as_tensor(divergence)[:, None]], dim=1)
        self._moving = velocities.abs().sum(dim=(0, 1)) > 0
        self._near = max_pool3d(self._moving[None].float(), 3, stride=1, padding=1)
        self._grid = voxel_grid(shares.shape[1:])[:, self._moving]
        # Evenly spread points of each region, shaped (3, region, point), to measure its volume.
        members = [np.argwhere(local == label) / _STEP_MM for label in labels]
        probes = [m[np.linspace(0, len(m) - 1, _PROBES).astype(int)] for m in members]
        self._probes = torch.from_numpy(np.array(probes)).float().permute(2, 0, 1)
        # Entry (i, j): the change in region i's log volume for a small unit of field j.
        self._gain = sample(self._fields[:, 3], self._probes).mean(dim=2).T

    def velocity(self, changes: np.ndarray) -> torch.Tensor:
        """The flow from the template to a brain with these log volume `changes`."""
        return self._field_for(torch.from_numpy(changes).float())[:3]

    def displace(self, points: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Carry (3, N) points along a flow. Its negative carries them back."""
        # Scaling and squaring follows the field as a flow, which does not fold.
        shift = velocity / 2**_SQUARINGS
        for _ in range(_SQUARINGS):
            shift[:, self._moving] += sample(shift, self._grid + shift[:, self._moving])
        local = (points - self._corner) / _STEP_MM
        near = (sample(self._near, local, "nearest")[0] > 0).nonzero()[:, 0]
        return points.index_add(1, near, _STEP_MM * sample(shift, local[:, near]))

    def _field_for(self, changes: torch.Tensor) -> torch.Tensor:
        """Large changes are not linear in the field, so measure them and correct it once."""
        weights = torch.linalg.solve(self._gain, changes)
        field = torch.tensordot(weights, self._fields, 1)
        probes, growth = self._probes, torch.zeros(self._probes.shape[1:])
        for _ in range(2**_SQUARINGS):
            step = sample(field, probes) / 2**_SQUARINGS
            probes, growth = probes + step[:3], growth + step[3]
        shortfall = changes - growth.exp().mean(dim=1).log()
        return torch.tensordot(weights + torch.linalg.solve(self._gain, shortfall), self._fields, 1)


def _field(region: np.ndarray, sink: np.ndarray) -> np.ndarray:
    """A velocity, in voxels, that expands the region at the cost of its surroundings."""
    # Every part of the region is balanced by the sink near that part, not by the sink as a whole.
    width = _REACH_MM / 3 / _STEP_MM
    room = ndimage.gaussian_filter(sink, width, mode="constant")
    source = region - sink * ndimage.gaussian_filter(region / (room + 1e-6), width, mode="constant")
    waves = np.meshgrid(*(2 * np.pi * fft.fftfreq(n) for n in region.shape), indexing="ij")
    potential = fft.ifftn(-fft.fftn(source) / np.maximum(sum(k**2 for k in waves), 1e-9)).real
    distance = ndimage.distance_transform_edt(region < 0.2) * _STEP_MM
    window = np.clip(2 * (1 - distance / _REACH_MM), 0, 1)
    return (np.array(np.gradient(potential - potential.mean())) * window).astype(np.float32)
