"""A segmentation's voxels, grouped by region."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from nibabel.affines import apply_affine

from adlib.data.images import Volume, as_labels, bounding_box
from adlib.data.sampling import values_at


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
        """(3, N) indices in the box, region by region."""
        places = np.flatnonzero(self._inside).take(self._order)
        return np.array(np.unravel_index(places, self._inside.shape))[np.argsort(self._axes)]

    def spread_points(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels, and (labels, count, 3) world coordinates of voxels spread through each."""
        starts = np.r_[0, self._cuts]
        sizes = np.diff(starts, append=len(self._order))
        places = starts[:, None] + (sizes[:, None] * (np.arange(count) + 0.5) / count).astype(int)
        voxels = self._voxels.T[places]
        return self._ids, apply_affine(self.labels.crop(self._box).affine, voxels)

    def split(
        self, image: Volume, device: torch.device | None = None
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each label with the image's sorted values in it, on the segmentation's grid.

        Voxels outside the image's field of view are left out, and so is a region with no others.
        """
        if image.shares_grid(self.labels):
            inside = image.data[self._box].transpose(self._axes)[self._inside].take(self._order)
            values = torch.from_numpy(inside.astype(np.result_type(inside, np.float32))).to(device)
        else:
            values = values_at(image, self._voxels, self.labels.crop(self._box).affine, device)
        for label, region in zip(self._ids, _sorted_parts(values, self._cuts), strict=True):
            if label and (seen := region[: region.searchsorted(region.dtype.type("nan"))]).size:
                yield int(label), seen


def _sorted_parts(values: torch.Tensor, cuts: np.ndarray) -> list[np.ndarray]:
    """NaN goes last. NumPy's sort is vectorised: faster than PyTorch's, and than np.median."""
    if values.is_cpu:
        return [np.sort(part) for part in np.split(values.numpy(), cuts)]
    ordered = torch.cat([part.sort().values for part in values.tensor_split(cuts.tolist())])
    return np.split(ordered.cpu().numpy(), cuts)
