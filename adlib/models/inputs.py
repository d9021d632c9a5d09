"""Stored scans as a network's input channels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from adlib.data import regions
from adlib.data.images import MAX_LABEL
from adlib.data.scans import Scan
from adlib.rows import BOTH, MRI, SEGMENTATION

# Rank among FreeSurfer's labels, not among a scan's own: a region has one value in every scan.
_RANKS = np.searchsorted([0, *regions.NAMES], np.arange(MAX_LABEL + 1))
_RANKS = np.minimum(_RANKS / len(regions.NAMES), 1).astype(np.float32)


def channel_count(data: str) -> int:
    return 2 if data == BOTH else 1


def channels(scan: Scan, data: str) -> torch.Tensor:
    """(C, X, Y, Z): the image, the labels scaled to [0, 1] by rank, or both."""
    image = [] if data == SEGMENTATION else [scan.image]
    labels = [] if data == MRI else [_RANKS[scan.labels]]
    return torch.from_numpy(np.stack(image + labels)).float()


class Diagnoses(Dataset):
    """Pairs of channels and diagnosis. Scans are read as they are needed."""

    def __init__(
        self, files: Sequence[Path], is_ad: Sequence[bool], box: tuple[int, ...], data: str
    ) -> None:
        self._files, self._is_ad, self._box, self._data = files, is_ad, box, data

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        scan = Scan.load(self._files[index]).padded(self._box)
        return channels(scan, self._data), int(self._is_ad[index])
