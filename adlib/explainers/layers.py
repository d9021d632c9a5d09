"""Choosing the layer that Grad-CAM reads, and watching it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod

import torch
from torch import nn

from adlib.errors import InputError, suggestion

INPUT_LAYER = "input"


def default_layer(model: nn.Module, volumes: torch.Tensor) -> str:
    """The name of the deepest block whose output is still an eighth of the input's width.

    Any deeper, and one cell of the map covers a whole lobe. A model with no such block gives
    INPUT_LAYER.
    """
    calls: Counter[str] = Counter()
    sizes: dict[str, torch.Size] = {}  # in the order that the modules finish

    def note(name: str, _module: nn.Module, _inputs: object, output: object) -> None:
        calls[name] += 1
        if isinstance(output, torch.Tensor) and output.ndim == 5:
            sizes[name] = output.shape[2:]

    with ExitStack() as hooks, torch.no_grad():
        for name, module in _layers(model).items():
            hooks.enter_context(module.register_forward_hook(partial(note, name)))
        model(volumes[:1].clone())
    usable = {
        name: size
        for name, size in sizes.items()
        if calls[name] == 1  # a ReLU that is used again and again has no one place
        and prod(size) > 1
        and all(cells >= voxels // 8 for cells, voxels in zip(size, volumes.shape[2:], strict=True))
    }
    if not usable:
        return INPUT_LAYER
    deepest = [name for name in reversed(usable) if usable[name] == next(reversed(usable.values()))]
    return min(deepest, key=lambda name: name.count("."))


def _layers(model: nn.Module) -> dict[str, nn.Module]:
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise InputError("Grad-CAM cannot see inside TorchScript. Give the original module.")
    return {name: module for name, module in model.named_modules() if name}


def find_layer(model: nn.Module, layer: str | nn.Module) -> nn.Module | None:
    """None stands for the input."""
    layers = _layers(model)
    if isinstance(layer, nn.Module):
        return layer
    if layer not in layers and layer != INPUT_LAYER:
        hint = suggestion(layer, layers) or " Use a name from `model.named_modules()`."
        raise InputError(f"The network has no layer {layer!r}.{hint}")
    return layers.get(layer)


@contextmanager
def outputs_of(layer: nn.Module | None) -> Iterator[list[torch.Tensor]]:
    """A list that fills with the layer's feature maps, one for each call."""
    outputs: list[torch.Tensor] = []

    def keep(_module: nn.Module, _inputs: object, output: object) -> torch.Tensor | None:
        if not isinstance(output, torch.Tensor) or output.ndim != 5:
            return None
        outputs.append(output)
        return output.clone()  # or an in-place ReLU further on would change what was kept

    with ExitStack() as hooks:
        if layer is not None:
            hooks.enter_context(layer.register_forward_hook(keep))
        yield outputs
