"""One way to call every explainer."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from inspect import signature
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from adlib.errors import InputError
from adlib.explainers.convolutions import quick_convolutions
from adlib.explainers.grad_cam import grad_cam, guided_grad_cam
from adlib.explainers.gradients import integrated_gradients, saliency, smoothgrad
from adlib.explainers.occlusion import occlusion
from adlib.models.devices import full_precision

METHODS: dict[str, Callable[..., torch.Tensor]] = {
    "saliency": saliency,
    "occlusion": occlusion,
    "grad_cam": grad_cam,
    "guided_grad_cam": guided_grad_cam,
    "integrated_gradients": integrated_gradients,
    "smoothgrad": smoothgrad,
}


class EmptyMapWarning(UserWarning):
    """A map is 0 everywhere, as Grad-CAM's is when a layer holds no evidence for the class."""


def explain(
    model: nn.Module,
    volumes: torch.Tensor,
    method: str = "saliency",
    target: int | Sequence[int] | torch.Tensor | None = None,
    **options: Any,
) -> torch.Tensor:
    """Unscaled maps with the shape and device of `volumes`, which is (N, C, D, H, W).

    `target` is one class, a class for each scan, or None for each scan's predicted class. The
    model runs in evaluation mode, and is left as it was. Occlusion takes the options `cube`,
    `stride`, `fill` and `signed`; both kinds of Grad-CAM take `layer`, a module or its name;
    integrated gradients take `steps` and `baseline`; SmoothGrad takes `steps`, `noise` and `seed`.
    """
    maps = _explain(model, volumes, method, target, **options)
    if not maps.flatten(1).any(dim=1).all():
        warnings.warn(f"A {method} map is 0 everywhere", EmptyMapWarning, stacklevel=2)
    return maps


def magnitudes(
    model: nn.Module, volumes: torch.Tensor, method: str, target: Any = None, **options: Any
) -> np.ndarray:
    """(N, D, H, W), as regions are ranked: by size whatever the sign, and by the greater channel.

    An empty map raises no warning, since the caller counts them.
    """
    maps = _explain(model, volumes, method, target, **options)
    return (maps if options.get("signed") else maps.abs()).amax(dim=1).cpu().numpy()


def _explain(
    model: nn.Module, volumes: torch.Tensor, method: str, target: Any = None, **options: Any
) -> torch.Tensor:
    if method not in METHODS:
        raise InputError(f"No explainer is called {method!r}. Choose from {', '.join(METHODS)}.")
    known = list(signature(METHODS[method]).parameters)[3:]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"{method} has no option {unknown[0]!r}. It has: {', '.join(known) or 'none'}."
        )
    volumes = torch.as_tensor(volumes)
    if volumes.ndim != 5:
        raise InputError(f"Volumes must be shaped (N, C, D, H, W), not {tuple(volumes.shape)}.")
    if not volumes.isfinite().all():
        raise InputError("The volumes hold NaN or infinite values. Replace them, with 0 say.")
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.inference_mode(False), torch.enable_grad():
            inputs = _as_the_model_takes(model, volumes)
            quick = nullcontext() if method == "occlusion" else quick_convolutions(model)
            with full_precision(inputs.device), quick:
                maps = METHODS[method](model.eval(), inputs, _classes(target, inputs), **options)
    finally:
        for module, training in modes.items():
            module.training = training
    return maps.to(volumes.device)


def _as_the_model_takes(model: nn.Module, volumes: torch.Tensor) -> torch.Tensor:
    tensors = chain(model.parameters(), model.buffers(), [volumes, torch.zeros(())])
    return volumes.detach().to(next(t for t in tensors if t.is_floating_point()), copy=True)


def _classes(target: Any, volumes: torch.Tensor) -> torch.Tensor | None:
    if target is None:
        return None
    classes = torch.as_tensor(target, device=volumes.device).long().flatten().clone()
    if len(classes) not in (1, len(volumes)):
        raise InputError(f"Give one target or {len(volumes)}, not {len(classes)}.")
    return classes.expand(len(volumes))
