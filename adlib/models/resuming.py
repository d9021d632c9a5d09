"""All that a training needs in order to go on after an epoch exactly as it would have."""

import hashlib
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from adlib.seals import write_atomically


def save_tensors(record: dict[str, Any], path: Path) -> None:
    """On a full disk this raises OSError, where `torch.save` raises an obscure RuntimeError."""
    write_atomically(path, _as_bytes(record))


def _as_bytes(record: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save(record, buffer)
    return buffer.getvalue()


@dataclass
class TrainingState:
    parts: list[Any]  # with a state_dict each
    shuffling: torch.Generator
    rng: np.random.Generator
    path: Path | None
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, torch.Tensor] | None = None

    def save(self) -> None:
        if self.path:
            record = {
                "parts": [part.state_dict() for part in self.parts],
                "random": (self.shuffling.get_state(), self.rng.bit_generator.state),
                "results": (self.history, self.best),
            }
            content = _as_bytes(record)
            write_atomically(self.path, hashlib.sha256(content).digest() + content)

    def restore(self) -> None:
        """A damaged file is passed over, and the training starts again."""
        saved = self.path.read_bytes() if self.path and self.path.exists() else b""
        if hashlib.sha256(saved[32:]).digest() != saved[:32]:
            return
        record = torch.load(io.BytesIO(saved[32:]), map_location="cpu", weights_only=True)
        for part, state in zip(self.parts, record["parts"], strict=True):
            if state:  # a device that scales no gradients saves nothing for its scaler
                part.load_state_dict(state)
        shuffling, self.rng.bit_generator.state = record["random"]
        self.shuffling.set_state(shuffling)
        self.history, self.best = record["results"]
