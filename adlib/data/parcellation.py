"""A segmentation's voxels, grouped by region."""

from collections.abc import Iterator

import numpy as np

from adlib.data.images import Volume, bounding_box


class Parcellation:
    """Sorts the labelled voxels once, so that any image can then be cut into regions."""

    def __init__(self, labels: Volume) -> None:
        self.labels = labels
        self._box = bounding_box(labels.data)
        self._inside = labels.data[self._box] > 0
        flat = labels.data[self._box][self._inside]
        self._order = np.argsort(flat, kind="stable")  # a radix sort, since labels are uint16
        counts = np.bincount(flat)
        self._ids = np.flatnonzero(counts)
        self._ends = np.cumsum(counts[self._ids])

    def split(self, image: Volume) -> Iterator[tuple[int, np.ndarray]]:
        """Each label with the image's values in it, on the segmentation's grid.

        Voxels outside the image's field of view are left out, and so is a region with no others.
        """
        if image.shares_grid(self.labels):
            values = image.data[self._box][self._inside]
        else:
            voxels = np.array(np.nonzero(self._inside))
            values = image.sample(voxels, self.labels.crop(self._box).affine)
        regions = np.split(values[self._order], self._ends[:-1])
        for label, region in zip(self._ids, regions, strict=True):
            if (seen := region[~np.isnan(region)]).size:
                yield int(label), seen
