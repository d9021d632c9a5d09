"""The training loop, for classifiers and for pretraining alike."""

from collections.abc import Callable
from copy import deepcopy
from itertools import islice
from math import inf, isfinite
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import update_bn
from torch.utils.data import DataLoader, Dataset

from adlib.errors import InputError
from adlib.models.devices import (
    full_precision,
    mixed_precision,
    needs_scaling,
    prefetched,
    to_device,
)
from adlib.models.resuming import TrainingState
from adlib.parallel import stop_if_abandoned
from adlib.progress import progress
from adlib.settings import Training

_REFIT_BATCHES = 4


def fit(
    model: nn.Module,
    train: Dataset,
    validation: Dataset | None,
    settings: Training,
    *,
    seed: int,
    device: torch.device,
    description: str,
    augment: Callable[[torch.Tensor, np.random.Generator], torch.Tensor] | None = None,
    resume: Path | None = None,
) -> pd.DataFrame:
    """Train in place with Adam. Returns each epoch's cross-entropy, and which epoch was kept.

    The file `resume` holds the state after the last whole epoch, and training goes on from it.
    """
    to_device(model, device)
    shuffling, rng = torch.Generator().manual_seed(seed), np.random.default_rng(seed)
    batches = DataLoader(train, settings.batch_size, shuffle=True, generator=shuffling)
    steps = settings.epochs * len(batches)
    optimiser = torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True)
    schedule = (
        torch.optim.lr_scheduler.OneCycleLR(optimiser, settings.learning_rate, total_steps=steps)
        if settings.schedule == "one_cycle"
        else torch.optim.lr_scheduler.ConstantLR(optimiser, factor=1)
    )
    scaler = torch.GradScaler(device.type, enabled=needs_scaling(device))
    state = TrainingState([model, optimiser, schedule, scaler], shuffling, rng, resume)
    state.restore()
    with progress(None, description, total=steps - len(state.history) * len(batches)) as bar:
        for epoch in range(len(state.history) + 1, settings.epochs + 1):
            model.train()
            total, seen = torch.zeros((), device=device), 0
            for volumes, targets in prefetched(batches, device):
                stop_if_abandoned()
                volumes = augment(volumes, rng) if augment else volumes
                with mixed_precision(device):
                    loss = cross_entropy(model(volumes), targets)
                optimiser.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimiser)
                scaler.update()
                schedule.step()
                total, seen = total + loss.detach() * len(volumes), seen + len(volumes)
                bar.update()
            losses = {"train": total.item() / seen}
            if not isfinite(losses["train"]):
                raise InputError(
                    f"{description}: the loss diverged. Lower `training.learning_rate`."
                )
            if settings.batch_norm == "refit":
                _refit_batch_norm(model, batches, whole=epoch == settings.epochs)
            if validation:
                losses["validation"] = cross_entropy(
                    *infer(model, validation, settings.batch_size)
                ).item()
                lowest = min((row["validation"] for row in state.history), default=inf)
                if settings.selection == "validation_loss" and losses["validation"] < lowest:
                    state.best = deepcopy(model.state_dict())
            state.history.append({"epoch": epoch} | losses)
            state.save()
    history = pd.DataFrame(state.history)
    if state.best:
        model.load_state_dict(state.best)
    model.eval()
    kept = history.validation.idxmin() if state.best else history.index[-1]
    return history.assign(kept=history.index == kept)


def _refit_batch_norm(model: nn.Module, batches: DataLoader, *, whole: bool) -> None:
    """Measure the layers' statistics afresh, on training scans without augmentation.

    In a short, fast training their running averages lag far behind the weights.
    """
    sample = batches if whole else islice(batches, _REFIT_BATCHES)
    update_bn(sample, model, next(model.parameters()).device)


@torch.no_grad()
def infer(model: nn.Module, dataset: Dataset, batch_size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Logits and targets, on the CPU."""
    device = next(model.eval().parameters()).device
    # Without its own generator, a loader draws from the one that another thread is seeding.
    batches = DataLoader(dataset, batch_size, generator=torch.Generator())
    with full_precision(device):
        pairs = [(model(x).cpu(), y.cpu()) for x, y in prefetched(batches, device)]
    logits, targets = map(torch.cat, zip(*pairs, strict=True))
    return logits, targets
