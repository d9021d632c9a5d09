"""NIfTI and MGZ images, checked and turned to one axis order."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage
from numpy.typing import ArrayLike
from scipy import ndimage

from adlib.data.headers import checked_affine, read_header, reading_image
from adlib.errors import InputError

ImageLike = str | Path | SpatialImage
MAX_LABEL = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class Volume:
    """An array whose axes run towards right, anterior and superior, and its place in the world."""

    data: np.ndarray
    affine: np.ndarray

    def __repr__(self) -> str:
        return f"<Volume of {self.data.shape} voxels of {self.spacing.round(2).tolist()} mm>"

    @property
    def spacing(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        # NumPy reduces several times faster along axes that run forwards in memory.
        data = np.flip(self.data, tuple(np.flatnonzero(np.array(self.data.strides) < 0)))
        return float(data.min()), float(data.max())

    def shares_grid(self, other: "Volume") -> bool:
        return self.data.shape == other.data.shape and np.allclose(
            self.affine, other.affine, atol=1e-3
        )

    def moved(self, matrix: np.ndarray) -> "Volume":
        return Volume(self.data, matrix @ self.affine)

    def crop(self, box: tuple[slice, ...]) -> "Volume":
        corner = nib.affines.from_matvec(np.eye(3), [axis.start for axis in box])
        return Volume(self.data[box], self.affine @ corner)

    def sample(self, voxels: np.ndarray, affine: np.ndarray, *, order: int = 1) -> np.ndarray:
        """Values at the (3, N) `voxels` of another grid; NaN outside this field of view."""
        to_here = np.linalg.inv(self.affine) @ affine
        # Not `@`: BLAS threads would keep spinning, and slow PyTorch's.
        points = np.einsum("ij,jn->in", to_here[:3, :3], voxels.astype(float)) + to_here[:3, 3:]
        data = self.data.astype(np.result_type(self.data, np.float32), copy=False)
        values = ndimage.map_coordinates(data, points, order=order, mode="nearest")
        edge = np.array(data.shape)[:, None] - 0.499
        values[((points < -0.501) | (points > edge)).any(axis=0)] = np.nan
        return values

    def on_grid(self, other: "Volume", *, order: int = 1) -> np.ndarray:
        if self.shares_grid(other):
            return self.data
        voxels = np.indices(other.data.shape, dtype=np.int16).reshape(3, -1)
        return self.sample(voxels, other.affine, order=order).reshape(other.data.shape)


def empty_grid(shape: tuple[int, ...], voxel_mm: float, corner: ArrayLike) -> Volume:
    """A grid to resample onto. `corner` is the world position of its first voxel's centre."""
    affine = nib.affines.from_matvec(np.eye(3) * voxel_mm, corner)
    return Volume(np.broadcast_to(np.float32(0), shape), affine)


def as_nifti(volume: Volume, description: str = "") -> nib.Nifti1Image:
    """With a header of its own: a segmentation's would round a map to whole numbers."""
    image = nib.Nifti1Image(volume.data, volume.affine)
    image.set_qform(volume.affine, "aligned")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    return image


def describe(source: ImageLike) -> str:
    if isinstance(source, SpatialImage):
        return source.get_filename() or "An image in memory"
    return str(source)


def read_image(source: ImageLike) -> Volume:
    name = describe(source)
    if isinstance(source, SpatialImage):
        with reading_image(name):
            affine, data = checked_affine(name, source), np.asanyarray(source.dataobj)
    else:
        header = read_header(Path(source))
        affine, data = header.affine, header.read_voxels()
    if data.dtype.kind not in "buif":
        raise InputError(f"{name}: its voxels are not real numbers. Export a greyscale image.")
    data = data.reshape(data.shape[:3]).astype(data.dtype.newbyteorder("="), copy=False)
    turn = nib.orientations.io_orientation(affine)
    volume = Volume(
        nib.orientations.apply_orientation(data, turn),
        affine @ nib.orientations.inv_ornt_aff(turn, data.shape),
    )
    if data.dtype.kind == "f" and not np.isfinite(volume.extremes).all():
        raise InputError(f"{name}: it holds NaN or infinite values. Replace them, with 0 say.")
    return volume


def read_labels(source: ImageLike) -> Volume:
    volume = read_image(source)
    return Volume(as_labels(volume.data, describe(source)), volume.affine)


def as_labels(values: np.ndarray, name: str) -> np.ndarray:
    labels = values
    if values.dtype.kind == "f":
        labels = np.rint(values)
        # Scaled into 16 bits beside a label of 2035, 3 can come back as 3.012.
        if np.abs(labels - values).max(initial=0) > np.clip(
            labels.max(initial=0) / 6e4, 1e-3, 0.25
        ):
            raise InputError(
                f"{name}: its labels are not whole numbers. Give a segmentation, and resample it "
                "only with nearest-neighbour interpolation."
            )
    low, high = map(int, Volume(labels, np.eye(4)).extremes) if labels.size else (0, 0)
    if low < 0 or not 0 < high <= MAX_LABEL:
        raise InputError(
            f"{name}: its labels run from {low} to {high}. Give a segmentation with 0 as "
            f"background and regions numbered up to {MAX_LABEL}."
        )
    return (
        labels.view(np.uint16) if labels.dtype.str[1:] in ("i2", "u2") else labels.astype(np.uint16)
    )


def bounding_box(mask: np.ndarray, margin: np.ndarray | int = 0) -> tuple[slice, ...]:
    """The smallest box round the non-zero voxels, widened by `margin` voxels where it can be."""
    filled = mask != 0
    plane = filled.any(axis=2)
    if not plane.any():
        return (slice(0, 0),) * 3
    x, y = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
    z = np.flatnonzero(filled[x[0] : x[-1] + 1, y[0] : y[-1] + 1].any(axis=(0, 1)))
    return tuple(
        slice(max(used[0] - extra, 0), min(used[-1] + 1 + extra, size))
        for used, extra, size in zip((x, y, z), np.broadcast_to(margin, 3), mask.shape, strict=True)
    )
