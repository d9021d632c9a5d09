"""One way to call every explainer."""

from collections.abc import Sequence

import torch
from torch import nn

from adlib.errors import InputError
from adlib.explainers.gradients import saliency

METHODS = {"saliency": saliency}


def explain(
    model: nn.Module,
    volumes: torch.Tensor,
    method: str = "saliency",
    target: int | Sequence[int] | torch.Tensor | None = None,
) -> torch.Tensor:
    """Unscaled maps with the shape and device of `volumes`, which is (N, C, D, H, W).

    `target` is one class, a class for each scan, or None for each scan's predicted class. The
    model runs in evaluation mode, and is left as it was.
    """
    if method not in METHODS:
        raise InputError(f"No explainer is called {method!r}. Choose from {', '.join(METHODS)}.")
    volumes = torch.as_tensor(volumes)
    if volumes.ndim != 5:
        raise InputError(f"Volumes must be shaped (N, C, D, H, W), not {tuple(volumes.shape)}.")
    inputs = volumes.to(next(model.parameters(), volumes))
    classes = None
    if target is not None:
        classes = torch.as_tensor(target, device=inputs.device).long().flatten()
        if len(classes) not in (1, len(inputs)):
            raise InputError(f"Give one target or {len(inputs)}, not {len(classes)}.")
        classes = classes.expand(len(inputs))
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.enable_grad():
            return METHODS[method](model.eval(), inputs, classes).to(volumes.device)
    finally:
        for module, training in modes.items():
            module.training = training
