"""One scan: its brain cut out, and brought to the resolution that the networks see."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from adlib.data import regions
from adlib.data.images import Volume, bounding_box, read_image, read_labels
from adlib.errors import InputError, Problems

_OUTLINE_SMOOTHING_MM = 3.0
_CROP_MARGIN_MM = 20.0
_THINNEST_HEAD_MM = 100


@dataclass(frozen=True)
class Scan:
    """Arrays on one grid. `image` is 0 outside `brain`."""

    image: np.ndarray
    labels: np.ndarray
    brain: np.ndarray
    affine: np.ndarray

    def __repr__(self) -> str:
        return f"<Scan of {self.image.shape} voxels, {len(np.unique(self.labels)) - 1} regions>"

    def save(self, path: Path, precision: type = np.float16) -> None:
        """As one record, so that it can be mapped into memory. The widest types come first."""
        image: np.ndarray = self.image.astype(precision)
        arrays = {"affine": self.affine, "image": image, "labels": self.labels, "brain": self.brain}
        layout = [(name, array.dtype, array.shape) for name, array in arrays.items()]
        np.save(path, np.array([tuple(arrays.values())], layout))

    @classmethod
    def load(cls, path: Path) -> "Scan":
        record = np.asarray(np.load(path, mmap_mode="c"))
        return cls(**{name: record[name][0] for name in record.dtype.names or ()})

    def share_of_brain(self, mask: Volume) -> float:
        """A mask's volume over that of this scan's brain."""
        voxels = abs(np.linalg.det(mask.affine) / np.linalg.det(self.affine))
        return voxels * mask.data.sum() / self.brain.sum()

    def padded(self, shape: tuple[int, ...]) -> "Scan":
        """The scan in the middle of a larger box. An empty `shape` leaves it as it is."""
        spare = np.subtract(shape or self.image.shape, self.image.shape)
        widths = np.stack([spare // 2, spare - spare // 2], axis=1)
        image, labels, brain = (np.pad(a, widths) for a in (self.image, self.labels, self.brain))
        return Scan(image, labels, brain, self.affine @ from_matvec(np.eye(3), -widths[:, 0]))


def read_head(path: Path) -> Volume:
    """A raw scan."""
    head = read_image(path)
    if (thickness := min(head.data.shape * head.spacing)) < _THINNEST_HEAD_MM:
        raise InputError(f"{path}: it is only {thickness:.3g} mm thick. Give a whole head.")
    return head


def fingerprint(image: Volume) -> str:
    """The same for one image in any format, axis order or type of number."""
    middle = image.data[tuple(slice(n // 4, n - n // 4) for n in image.data.shape)]
    telling = middle if np.ptp(middle.astype(np.float32)) else image.data
    return hashlib.sha256(np.ascontiguousarray(telling, np.float32).data).hexdigest()


def read_scan(image: Path, segmentation: Path, mask: Path | None = None) -> Scan:
    """The skull-stripped scan on its segmentation's grid, cropped to the brain."""
    return read_scan_and_head(image, segmentation, mask)[0]


def read_scan_and_head(image: Path, segmentation: Path, mask: Path | None) -> tuple[Scan, Volume]:
    problems = Problems()
    with problems.gather():
        intensities = read_image(image)
    with problems.gather():
        whole = read_labels(segmentation)
    with problems.gather():
        outline = read_image(mask) if mask else None
    problems.raise_any()

    box = bounding_box(whole.data, np.ceil(_CROP_MARGIN_MM / whole.spacing).astype(int))
    labels = whole.crop(box)
    labelled = labels.data > 0
    _check_ids(segmentation, labels.data.ravel("K"))

    def share_of_regions(where: np.ndarray) -> float:
        """Indexing by the mask would be far slower, in the order that files keep their voxels."""
        return np.count_nonzero(where & labelled) / np.count_nonzero(labelled)

    def aligned(volume: Volume, path: Path | None, order: int) -> np.ndarray:
        on_grid = volume.shares_grid(whole)
        data = volume.data[box] if on_grid else np.nan_to_num(volume.on_grid(labels, order=order))
        if (covered := share_of_regions(data != 0)) < 0.8:
            raise InputError(
                f"{path}: it covers only {covered:.0%} of the regions in {segmentation}. Check "
                "that the two files are of the same scan and in the same space."
            )
        return data

    data = aligned(intensities, image, order=1)
    brain = aligned(outline, mask, order=0) > 0 if outline else _outline(labels) & (data != 0)
    if share_of_regions(data == labels.data) == 1:
        raise InputError(f"{image}: this is the segmentation. Give the T1 image.")
    tight = bounding_box(brain | labelled)
    data, regions_only, brain = (np.ascontiguousarray(a[tight]) for a in (data, labels.data, brain))
    data = np.where(brain, data, 0).astype(np.float32)
    if np.ptp(data[brain]) == 0:
        raise InputError(f"{image}: the whole brain has one intensity. Give the T1 image.")
    return Scan(data, regions_only, brain, labels.crop(tight).affine), intensities


def _check_ids(path: Path, labels: np.ndarray) -> None:
    ids = np.flatnonzero(np.bincount(labels[labels > 0]))
    if (known := np.isin(ids, list(regions.NAMES))).mean() < 0.5:
        raise InputError(
            f"{path}: only {known.sum()} of its {len(ids)} values are FreeSurfer labels. Give a "
            "segmentation such as aparc.DKTatlas+aseg.deep.mgz or aparc+aseg.mgz, and resample it "
            "only with nearest-neighbour interpolation."
        )


def _outline(labels: Volume) -> np.ndarray:
    """A brain mask for a scan that has none: the regions, and the fluid in and just round them."""
    labelled = labels.data > 0
    sigma = _OUTLINE_SMOOTHING_MM / labels.spacing
    near = ndimage.gaussian_filter(labelled.astype(np.float32), sigma, mode="nearest") > 0.2
    return ndimage.binary_fill_holes(near | labelled)


def network_input(scan: Scan, voxel_mm: float) -> Scan:
    """The scan in cubic voxels, with intensities standardised over its own brain."""
    inside = scan.image[scan.brain]
    image = np.where(scan.brain, (scan.image - inside.mean()) / inside.std(), 0)
    labels, brain = scan.labels, scan.brain
    steps = np.round(voxel_mm / Volume(image, scan.affine).spacing, 4)
    starts = []
    for axis, step in enumerate(steps):
        size = image.shape[axis]
        count = int(np.ceil(size / step - 1e-3))
        centres = (size - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)
        starts.append(centres[0])
        # A tent as wide as the new voxel: linear interpolation that does not alias.
        tent = np.maximum(1 - np.abs(centres[:, None] - np.arange(size)) / max(step, 1), 0)
        tent = (tent / tent.sum(axis=1, keepdims=True)).astype(np.float32)
        image = np.moveaxis(np.tensordot(tent, image, (1, axis)), 0, axis)
        nearest = tent.argmax(axis=1)
        labels, brain = labels.take(nearest, axis), brain.take(nearest, axis)
    return Scan(image * brain, labels, brain, scan.affine @ from_matvec(np.diag(steps), starts))
