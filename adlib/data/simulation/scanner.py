"""From a simulated person to the images that FastSurfer would write for each visit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn.functional import interpolate

from adlib.data import regions
from adlib.data.sampling import sample, voxel_grid
from adlib.data.simulation.anatomy import WHITE, elderly_anatomy
from adlib.data.simulation.atrophy import Atrophy
from adlib.data.simulation.people import EFFECTS, Effects, Person
from adlib.data.warps import WARP_GRID, Warp, template_points

_FIELD_OF_VIEW_MM = 208
# The template is larger than most heads.
_HEAD_SCALE = 0.9
_BACKGROUND = 3


@dataclass(frozen=True)
class Scanner:
    contrast: float
    blur_mm: float
    noise: float
    bias: float


@dataclass(frozen=True)
class Images:
    """`corrected` keeps a quarter of the bias field that `original` has."""

    original: np.ndarray
    corrected: np.ndarray
    labels: np.ndarray
    mask: np.ndarray
    warp: Warp


class Simulator:
    """Draws cubic images whose axes run towards right, anterior and superior."""

    def __init__(self, voxel_mm: float, effects: Effects = EFFECTS) -> None:
        self.effects = effects
        anatomy = elderly_anatomy()
        self._atrophy = Atrophy(anatomy, regions.ids_of(*effects))
        smooth = ndimage.gaussian_filter(anatomy.image, voxel_mm / 3)  # partial volumes
        self._image, self._labels, self._cavity = (
            torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32))[None]
            for array in (smooth, anatomy.labels, anatomy.cavity)
        )
        self._centre = torch.tensor(ndimage.center_of_mass(anatomy.cavity)).float().view(3, 1)
        in_anatomy = apply_affine(np.linalg.inv(anatomy.affine), template_points())
        self._template = torch.from_numpy(in_anatomy.reshape(-1, 3).T.copy()).float()
        self._voxel_mm = voxel_mm
        side = int(np.ceil(_FIELD_OF_VIEW_MM / voxel_mm))
        self._shape = (side,) * 3
        self._world = (voxel_grid(self._shape).reshape(3, -1) - side / 2) * voxel_mm
        self.affine = from_matvec(np.eye(3) * voxel_mm, np.full(3, -side / 2 * voxel_mm))

    def scan(self, person: Person, scanner: Scanner, rng: np.random.Generator) -> Iterator[Images]:
        """The images of each visit."""
        size = _HEAD_SCALE * np.exp(person.log_head_volume / 3)
        proportions = rng.normal(0, 0.025, 3)
        to_template = np.diag(np.exp(proportions - proportions.mean()) / size)
        # The person's own anatomy: smooth shifts, in mm, at two scales, on a 4 mm grid.
        coarse = tuple(n // 4 + 1 for n in self._image.shape[1:])
        own = 2.0 * _smooth_noise(rng, 3, 4, coarse) + 0.6 * _smooth_noise(rng, 3, 9, coarse)
        for visit in person.visits:
            tilt = Rotation.from_rotvec(rng.normal(0, [4, 2, 2]), degrees=True).as_matrix()
            matrix = torch.from_numpy(to_template @ tilt).float()
            position = torch.from_numpy(rng.uniform(-5, 5, (3, 1))).float()
            points = matrix @ (self._world - position) + self._centre
            head = (sample(self._image, points, "nearest")[0] > 0).nonzero()[:, 0]
            points = points[:, head]
            points += sample(own, points / 4)
            # The skull does not follow the atrophy.
            mask = sample(self._cavity, points, "nearest")
            velocity = self._atrophy.velocity(visit.changes)
            points = torch.where(mask > 0, self._atrophy.displace(points, -velocity), points)
            found = [
                sample(self._image, points),
                mask * sample(self._labels, points, "nearest"),
                mask,
            ]
            volumes = torch.zeros(3, self._world.shape[1]).index_copy(1, head, torch.cat(found))
            image, labels, cavity = volumes.reshape(3, *self._shape).numpy()
            original, corrected = self._acquire(image, scanner, rng)
            in_scan = matrix.inverse() @ (self._placed(velocity, own) - self._centre) + position
            warp = Warp(in_scan.T.reshape(*WARP_GRID.data.shape, 3).numpy())
            yield Images(
                original, corrected, labels.astype(np.int16), cavity.astype(np.uint8), warp
            )

    def _placed(self, velocity: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
        """The template's points in this person: the two warps in `scan`, undone."""
        points = target = self._atrophy.displace(self._template, velocity)
        for _ in range(2):  # `own` is so smooth that this converges at once
            points = target - sample(own, points / 4)
        return points

    def _acquire(
        self, image: np.ndarray, scanner: Scanner, rng: np.random.Generator
    ) -> list[np.ndarray]:
        head = image > 0
        signal = ndimage.gaussian_filter(image, scanner.blur_mm / self._voxel_mm)[head]
        signal = WHITE * (signal / WHITE) ** (scanner.contrast * np.exp(rng.normal(0, 0.03)))
        signal = np.hypot(signal + rng.normal(0, scanner.noise, signal.shape), _BACKGROUND)
        bias = scanner.bias * _smooth_noise(rng, 1, 3, self._shape)[0].numpy()[head]
        images = [np.full(self._shape, _BACKGROUND, np.uint8) for _ in range(2)]
        for result, share in zip(images, (1, 0.25), strict=True):
            result[head] = np.clip(np.rint(signal * np.exp(share * bias)), 1, 255)
        return images


def _smooth_noise(
    rng: np.random.Generator, channels: int, knots: int, shape: tuple[int, ...]
) -> torch.Tensor:
    noise = torch.from_numpy(rng.normal(size=(1, channels, knots, knots, knots))).float()
    return interpolate(noise, shape, mode="trilinear", align_corners=True)[0]
