"""Pretraining on tissue segmentation, for studies that do without MedicalNet's weights.

The classes are broad tissues. Teaching the trunk to find the hippocampus would raise its
disease-focus score before it had seen a diagnosis.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import Dataset

from adlib.data import regions
from adlib.data.images import MAX_LABEL
from adlib.data.scans import Scan
from adlib.models.inputs import channels
from adlib.models.resnet import ResNet10
from adlib.rows import MRI

_NAMED_TISSUES = ([0], regions.FLUID, regions.WHITE_MATTER, regions.CORTEX, regions.HINDBRAIN)
_DEEP_GREY = len(_NAMED_TISSUES)
_TISSUE = np.full(MAX_LABEL + 1, _DEEP_GREY)
for _index, _labels in enumerate(_NAMED_TISSUES):
    _TISSUE[_labels] = _index


class Segmenter(nn.Module):
    """Tissue logits for every second voxel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.resnet = ResNet10(width=width)
        self.head = nn.ConvTranspose3d(self.resnet.fc.in_features, _DEEP_GREY + 1, 4, stride=4)

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        x, y, z = ((size + 1) // 2 for size in volumes.shape[2:])
        return self.head(self.resnet.features(volumes))[..., :x, :y, :z]


class Tissues(Dataset):
    """Pairs of image and tissue classes."""

    def __init__(self, files: Sequence[Path], box: tuple[int, ...]) -> None:
        self._files, self._box = files, box

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        scan = Scan.load(self._files[index]).padded(self._box)
        return channels(scan, MRI), torch.from_numpy(_TISSUE[scan.labels[::2, ::2, ::2]])
