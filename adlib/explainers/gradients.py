"""Explainers that follow the gradient back to the input."""

import numpy as np
import torch
from torch import nn

from adlib.errors import InputError
from adlib.models.devices import batch_size
from adlib.models.logits import chosen_classes, class_logits, target_logit


def saliency(model: nn.Module, volumes: torch.Tensor, target: torch.Tensor | None) -> torch.Tensor:
    """The absolute gradient of the target's logit (Simonyan, Vedaldi and Zisserman 2014)."""
    return _gradient(model, volumes, target).abs()


def integrated_gradients(
    model: nn.Module,
    volumes: torch.Tensor,
    target: torch.Tensor | None,
    *,
    steps: int = 50,
    baseline: float = 0.0,
) -> torch.Tensor:
    """Each voxel's signed share of the logit's rise from a blank scan (Sundararajan et al. 2017).

    The straight path is integrated by Gauss-Legendre quadrature, as Captum does by default.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_positive("steps", steps))
    shares, widths = (
        torch.tensor(np.array([1 + nodes, weights]) / 2).to(volumes).view(2, -1, 1, 1, 1, 1)
    )
    maps = torch.zeros_like(volumes)
    for volume, chosen, total in zip(volumes, _fixed(model, volumes, target), maps, strict=True):
        for some in torch.arange(steps).split(batch_size(volume)):
            path = baseline + shares[some] * (volume - baseline)
            total += (widths[some] * _gradient(model, path, chosen.expand(len(some)))).sum(0)
    return maps * (volumes - baseline)


def smoothgrad(
    model: nn.Module,
    volumes: torch.Tensor,
    target: torch.Tensor | None,
    *,
    steps: int = 25,
    noise: float = 0.1,
    seed: int = 0,
) -> torch.Tensor:
    """The mean saliency of `steps` noisy copies (Smilkov et al. 2017).

    The noise's SD is that share of the scan's range. It is seeded afresh for each scan, so a map
    does not depend on what else is in the batch.
    """
    maps = torch.zeros_like(volumes)
    for volume, chosen, total in zip(volumes, _fixed(model, volumes, target), maps, strict=True):
        generator, spread = (
            torch.Generator().manual_seed(seed),
            noise * (volume.max() - volume.min()),
        )
        for some in torch.arange(_positive("steps", steps)).split(batch_size(volume)):
            draws = torch.stack([torch.randn(volume.shape, generator=generator) for _ in some])
            total += saliency(
                model, volume + spread * draws.to(volume), chosen.expand(len(some))
            ).sum(0)
    return maps / steps


def _gradient(model: nn.Module, volumes: torch.Tensor, target: torch.Tensor | None) -> torch.Tensor:
    volumes = volumes.detach().requires_grad_()
    logit = target_logit(model(volumes.clone()), len(volumes), target)
    return torch.autograd.grad(logit, volumes)[0]


@torch.no_grad()
def _fixed(model: nn.Module, volumes: torch.Tensor, target: torch.Tensor | None) -> torch.Tensor:
    """The class is the scan's own, whatever a faded or noisy copy would be called."""
    if target is not None:
        return target
    return chosen_classes(class_logits(model(volumes.clone()), len(volumes)), None)[:, 0]


def _positive(name: str, value: int) -> int:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"`{name}` must be a positive whole number, not {value!r}.")
    return value
