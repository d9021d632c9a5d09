"""A segmentation's voxels, grouped by region."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from nibabel.affines import apply_affine

from adlib.data.images import Volume, as_labels, bounding_box


class Parcellation:
    """Sorts the labelled voxels once, so that any image can then be cut into regions.

    A brain fills a twentieth of FastSurfer's cube, so only those voxels are checked and converted.
    """

    def __init__(self, labels: Volume, name: str = "The segmentation") -> None:
        self.labels = labels
        self._box = bounding_box(labels.data)
        self._axes = np.argsort(np.abs(labels.data.strides))[::-1]  # read in memory order
        boxed = labels.data[self._box].transpose(self._axes)
        self._inside = boxed != 0
        flat = as_labels(boxed[self._inside], name)
        # Neighbours mostly share a label, so there are far fewer runs to sort than voxels.
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        by_label = np.argsort(flat[starts], kind="stable")
        lengths, starts = np.diff(starts, append=len(flat))[by_label], starts[by_label]
        offsets = lengths.cumsum() - lengths
        self._order = np.repeat(starts - offsets, lengths) + np.arange(len(flat))
        self._ids, first_runs = np.unique(flat[starts], return_index=True)
        self._cuts = offsets[first_runs[1:]]

    @cached_property
    def _voxels(self) -> np.ndarray:
        return np.array(np.nonzero(self._inside))[np.argsort(self._axes)]

    def spread_points(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels, and (labels, count, 3) world coordinates of voxels spread through each."""
        starts = np.r_[0, self._cuts]
        sizes = np.diff(starts, append=len(self._order))
        places = starts[:, None] + (sizes[:, None] * (np.arange(count) + 0.5) / count).astype(int)
        voxels = self._voxels.T[self._order[places]]
        return self._ids, apply_affine(self.labels.crop(self._box).affine, voxels)

    def split(self, image: Volume) -> Iterator[tuple[int, np.ndarray]]:
        """Each label with the image's values in it, on the segmentation's grid.

        Voxels outside the image's field of view are left out, and so is a region with no others.
        """
        if image.shares_grid(self.labels):
            values = image.data[self._box].transpose(self._axes)[self._inside]
        else:
            values = image.sample(self._voxels, self.labels.crop(self._box).affine)
        regions = np.split(values.take(self._order), self._cuts)
        for label, region in zip(self._ids, regions, strict=True):
            if label and (seen := region[~np.isnan(region)]).size:
                yield int(label), seen
