"""MedicalNet's ResNet-10 (Chen, Ma and Zheng 2019), with a classifier on top.

MONAI's `resnet10` accepts the same weights but computes another network: it strides where this
one dilates. Attribute names follow MedicalNet's checkpoints.
"""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
        self.bn1 = nn.BatchNorm3d(outputs)
        self.conv2 = nn.Conv3d(outputs, outputs, 3, 1, dilation, dilation, bias=False)
        self.bn2 = nn.BatchNorm3d(outputs)
        self.relu = nn.ReLU()
        self.downsample: nn.Module = nn.Identity()
        if inputs != outputs:
            projection = nn.Conv3d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm3d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        residual = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(residual + self.downsample(x))


class ResNet10(nn.Module):
    """(N, channels, D, H, W) to two logits, of which the second is AD."""

    def __init__(self, *, width: int = 64, channels: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(channels, width, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm3d(width)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool3d(3, stride=2, padding=1)
        self.layer1 = nn.Sequential(Block(width, width))
        self.layer2 = nn.Sequential(Block(width, 2 * width, stride=2))
        self.layer3 = nn.Sequential(Block(2 * width, 4 * width, dilation=2))
        self.layer4 = nn.Sequential(Block(4 * width, 8 * width, dilation=4))
        self.fc = nn.Linear(8 * width, 2)
        for module in self.modules():
            if isinstance(module, nn.Conv3d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")

    def features(self, volumes: torch.Tensor) -> torch.Tensor:
        """The last feature map, an eighth of the input's size along each axis."""
        stem = self.maxpool(self.relu(self.bn1(self.conv1(volumes))))
        return self.layer4(self.layer3(self.layer2(self.layer1(stem))))

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        return self.fc(self.features(volumes).mean(dim=(2, 3, 4)))

    def trunk(self) -> dict[str, torch.Tensor]:
        """Every tensor but the classifier's."""
        return {key: value for key, value in self.state_dict().items() if not key.startswith("fc.")}
