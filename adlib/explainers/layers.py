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
    """The name of the deepest module whose output is still an eighth of the input's width.

    Any deeper, and one cell of the map covers a whole lobe. In a DenseNet it is a dense block. A
    model with no such module gives INPUT_LAYER.
    """
    calls: Counter[str] = Counter()
    shapes: dict[str, torch.Size] = {}  # in the order that the modules finish
    channels_last: set[torch.Size] = set()

    def note(name: str, module: nn.Module, _inputs: object, output: object) -> None:
        calls[name] += 1
        if isinstance(output, torch.Tensor) and output.ndim == 5:
            shapes[name] = output.shape
            if isinstance(module, nn.Linear | nn.LayerNorm):  # these act on the last axis
                channels_last.add(output.shape)

    with ExitStack() as hooks, torch.no_grad():
        for name, module in _layers(model).items():
            hooks.enter_context(module.register_forward_hook(partial(note, name)))
        model(volumes[:1].clone())
    usable = [
        name
        for name, shape in shapes.items()
        if calls[name] == 1  # a ReLU that is used again and again has no one place
        and shape not in channels_last
        and prod(shape[2:]) > 1
        and all(
            cells >= size // 8 for cells, size in zip(shape[2:], volumes.shape[2:], strict=True)
        )
    ]
    blocks = [name for name in usable if name.rpartition(".")[2].startswith("denseblock")]
    return (blocks or usable or [INPUT_LAYER])[-1]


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
