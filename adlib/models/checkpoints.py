"""Reading a stored network. Every release must open the checkpoints of every earlier one."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from adlib.models.devices import to_device
from adlib.models.foreign import audited_network
from adlib.models.inputs import channel_count
from adlib.models.networks import build_network, seeded
from adlib.settings import Audit

CHECKPOINT = "checkpoint.pt"


def read_checkpoint(folder: Path) -> dict[str, Any]:
    """A checkpoint that names no architecture is a ResNet's."""
    checkpoint = torch.load(folder / CHECKPOINT, weights_only=True, mmap=True)
    return {"architecture": "resnet10"} | checkpoint


def load_network(folder: Path, device: torch.device) -> tuple[nn.Module, dict[str, Any]]:
    """A trained network, and its checkpoint, which says what input it takes."""
    checkpoint = read_checkpoint(folder)
    if checkpoint["architecture"] == "foreign":
        model = audited_network(Audit(**checkpoint["audit"]), checkpoint["seed"])
        return model.to(device), checkpoint
    with seeded(0):
        model = build_network(
            checkpoint["architecture"],
            width=checkpoint["width"],
            channels=channel_count(checkpoint["data"]),
        )
    model.load_state_dict(checkpoint["state_dict"])
    to_device(model, device)
    return model.eval(), checkpoint
