"""Explainers that follow the gradient back to the input."""

import torch
from torch import nn


def saliency(model: nn.Module, volumes: torch.Tensor, target: torch.Tensor | None) -> torch.Tensor:
    """The absolute gradient of the target's logit (Simonyan, Vedaldi and Zisserman 2014)."""
    volumes = volumes.detach().clone().requires_grad_()
    logits = model(volumes)
    if target is None:
        target = logits.argmax(dim=1)
    (gradient,) = torch.autograd.grad(logits.gather(1, target[:, None]).sum(), volumes)
    return gradient.abs()
