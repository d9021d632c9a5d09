"""Explainers that follow the gradient back to the input."""

import torch
from torch import nn

from adlib.explainers.scores import target_logit


def saliency(model: nn.Module, volumes: torch.Tensor, target: torch.Tensor | None) -> torch.Tensor:
    """The absolute gradient of the target's logit (Simonyan, Vedaldi and Zisserman 2014)."""
    volumes = volumes.detach().requires_grad_()
    logit = target_logit(model(volumes.clone()), len(volumes), target)
    return torch.autograd.grad(logit, volumes)[0].abs()
