"""MONAI's 3D DenseNet-121."""

import warnings

import torch
from torch.nn.functional import pad
from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # of missing Jupyter widgets
    from monai.networks.nets import DenseNet121

# Five halvings leave nothing of an axis that is any shorter.
_SHORTEST = 29


class DenseNet(DenseNet121):
    """(N, channels, D, H, W) to two logits, of which the second is AD. Thin volumes are padded."""

    def __init__(self, *, width: int = 64, channels: int = 1) -> None:
        super().__init__(3, channels, 2, init_features=width, growth_rate=max(width // 2, 1))

    def input_padding(self, volumes: torch.Tensor) -> list[int]:
        """As `pad` takes it. Grad-CAM asks, since the feature maps span the padding too."""
        lacking = [max(_SHORTEST - size, 0) for size in reversed(volumes.shape[2:])]
        return [side for voxels in lacking for side in (voxels // 2, voxels - voxels // 2)]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(pad(x, sides) if any(sides := self.input_padding(x)) else x)
