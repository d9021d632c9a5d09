"""The two papers' networks, by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch
from torch import nn

from adlib.errors import InputError
from adlib.models.resnet import ResNet10

PAPER_WIDTH = 64
_SEEDING = Lock()


def build_model(name: str) -> nn.Module:
    """An untrained network at the papers' size: (N, 1, D, H, W) to 2 logits, where 1 is AD."""
    return build_network(name, width=PAPER_WIDTH)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making a network. PyTorch draws its weights from one generator, which threads share."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def build_network(name: str, *, width: int, channels: int = 1) -> nn.Module:
    """`width` is the number of channels in the first layer, which the others follow."""
    if name == "resnet10":
        return ResNet10(width=width, channels=channels)
    if name == "densenet121":
        from adlib.models.densenet import DenseNet  # MONAI takes seconds to import

        return DenseNet(width=width, channels=channels)
    raise InputError(f"No network is called {name!r}. Choose 'resnet10' or 'densenet121'.")
