"""Grad-CAM and guided Grad-CAM (Selvaraju et al. 2017)."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.functional import interpolate, pad, relu
from torch.overrides import TorchFunctionMode

from adlib.errors import InputError
from adlib.explainers.layers import default_layer, find_layer, outputs_of
from adlib.models.logits import target_logit

_RELUS = {relu, torch.relu, torch.relu_, torch.Tensor.relu, torch.Tensor.relu_}


def grad_cam(
    model: nn.Module,
    volumes: torch.Tensor,
    target: torch.Tensor | None,
    *,
    layer: str | nn.Module | None = None,
) -> torch.Tensor:
    """The layer's feature maps, weighted by their mean gradients, rectified and upsampled."""
    volumes = volumes.detach().requires_grad_()
    layer = default_layer(model, volumes) if layer is None else layer
    return _cam(model, volumes, target, layer)[0]


def guided_grad_cam(
    model: nn.Module,
    volumes: torch.Tensor,
    target: torch.Tensor | None,
    *,
    layer: str | nn.Module | None = None,
) -> torch.Tensor:
    """Grad-CAM times the guided gradient, which has a sign. One forward pass serves both."""
    volumes = volumes.detach().requires_grad_()
    layer = default_layer(model, volumes) if layer is None else layer
    with _Rectified() as rectified:
        cam, logit = _cam(model, volumes, target, layer)
    if not rectified.found:
        warnings.warn(
            "The model has no ReLU, so its guided gradient is the plain one", stacklevel=4
        )
    rectified.guiding = True
    return cam * torch.autograd.grad(logit, volumes)[0]


def _cam(
    model: nn.Module, volumes: torch.Tensor, target: torch.Tensor | None, layer: str | nn.Module
) -> tuple[torch.Tensor, torch.Tensor]:
    module = find_layer(model, layer)
    with outputs_of(module) as outputs:
        logit = target_logit(model(volumes.clone()), len(volumes), target)
    features = volumes if module is None else next(reversed(outputs), None)
    gradient = None
    if features is not None and features.requires_grad:
        (gradient,) = torch.autograd.grad(logit, features, retain_graph=True, allow_unused=True)
    if features is None or gradient is None:
        raise InputError(
            f"The layer {layer!r} gives no 3D feature map that the output depends on. Name another."
        )
    weighted = gradient.mean(dim=(2, 3, 4), keepdim=True) * features.detach()
    padding = getattr(model, "input_padding", None)
    sides = padding(volumes) if padding and module is not None else [0] * 6
    spanned = pad(volumes[:1].detach(), sides).shape[2:]
    cam = interpolate(weighted.sum(1, keepdim=True).clamp(0), spanned, mode="trilinear")
    return pad(cam, [-side for side in sides]).expand_as(volumes).contiguous(), logit


class _Rectified(TorchFunctionMode):
    """Once `guiding` is set, every ReLU that ran under this mode passes no negative gradient.

    Watching calls, not modules, finds a ReLU whatever its name, in place, reused or functional.
    """

    found = guiding = False

    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _RELUS and result.requires_grad:
            self.found = True
            result.register_hook(self._guide)
        return result

    def _guide(self, gradient: torch.Tensor) -> torch.Tensor:
        return gradient.clamp(min=0) if self.guiding else gradient
