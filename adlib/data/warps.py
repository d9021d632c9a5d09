"""A nonlinear transform: where each point of the template lies in one scan."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from adlib.data.headers import UNREADABLE
from adlib.data.images import Volume, empty_grid
from adlib.errors import InputError

WARP_FILE = "from_template.nii"  # it would hardly compress
# It holds the template's brain. At 3 mm a warp takes a megabyte.
WARP_GRID = empty_grid((52, 65, 55), 3.0, (-76.5, -112, -75))
_SMALLEST_JACOBIAN = 0.05  # a fold has none, and its logarithm would swamp a mean


@cache
def template_points() -> np.ndarray:
    """The (X, Y, Z, 3) world coordinates of WARP_GRID."""
    return apply_affine(WARP_GRID.affine, np.moveaxis(np.indices(WARP_GRID.data.shape), 0, -1))


@dataclass(frozen=True)
class Warp:
    """`points` holds the scan's world coordinates for each of `template_points()`."""

    points: np.ndarray

    def save(self, path: Path) -> None:
        shifts = (self.points - template_points())[:, :, :, None]
        image = nib.Nifti1Image(shifts.astype(np.float32), WARP_GRID.affine, dtype=np.int16)
        image.header.set_intent("displacement vector")
        image.header.set_xyzt_units("mm")
        nib.save(image, path)

    @classmethod
    def load(cls, path: Path) -> "Warp":
        try:
            image: Any = nib.load(path)
            if image.shape == (*WARP_GRID.data.shape, 1, 3):
                return cls(template_points() + image.get_fdata()[:, :, :, 0])
        except UNREADABLE:
            pass
        raise InputError(
            f"{path}: this is not a whole warp from adlib. Remove it, or copy it again."
        )

    def at(self, voxels: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """The scan's (3, N) world coordinates for (3, N) voxels of a grid in template space."""
        axes = (Volume(self.points[..., axis], WARP_GRID.affine) for axis in range(3))
        return np.array([axis.sample(voxels, affine) for axis in axes])

    def log_jacobian(self) -> Volume:
        """The log of each piece of the template's volume in the scan, over its own."""
        x, y, z = np.gradient(self.points, *WARP_GRID.spacing, axis=(0, 1, 2))
        determinant = np.einsum("...i,...i", x, np.cross(y, z))
        return Volume(np.log(np.maximum(determinant, _SMALLEST_JACOBIAN)), WARP_GRID.affine)
