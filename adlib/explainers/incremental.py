"""A network's output for many copies of a scan that each differ from it in one small box.

Only that box of each feature map is computed again, until it has grown to fill the map (the idea of
Krypton: Nakandala, Kumar and Papakonstantinou 2019). A call that is not known here gets whole
feature maps, one copy at a time, so any network that can be traced is handled.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights

from adlib.explainers.patches import Patches, empty, slide, spread, union
from adlib.explainers.tracing import Node, substituted, trace
from adlib.models.devices import quick_dilation

Value = Patches | torch.Tensor  # a tensor has the copies along a new first axis
_ELEMENTWISE = {
    "relu", "leaky_relu", "prelu", "relu6", "hardtanh", "elu", "selu", "gelu", "silu", "mish",
    "sigmoid", "tanh", "hardswish", "softplus", "clone", "contiguous", "clamp", "add", "sub", "mul",
    "div",
}  # fmt: skip
_UNLESS_TRAINING = {"batch_norm", "dropout", "dropout3d"}
_WINDOWED = {
    "conv3d": ("weight", "bias", "stride", "padding", "dilation", "groups"),
    "max_pool3d": ("kernel_size", "stride", "padding", "dilation", "ceil_mode"),
    "avg_pool3d": ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad"),
}


class Incremental:
    def __init__(self, model: nn.Module, volume: torch.Tensor) -> None:
        self._nodes = _with_normalisations_folded(trace(model, volume))
        self._last_use = {source: node for node in self._nodes for source in node.inputs}
        self._bases = {self._nodes[0]: volume[None]}
        for node in self._nodes[1:]:
            # Copies, since the call may work in place, or need the layout that it was traced in.
            known = node.name in {*_WINDOWED, *_ELEMENTWISE, *_UNLESS_TRAINING, "cat"}
            layout = torch.preserve_format if known else torch.contiguous_format
            copies = {s: self._bases[s].clone(memory_format=layout) for s in node.inputs}
            self._bases[node] = node.call(copies.__getitem__)
        self._rules = {node: self._rule(node) for node in self._nodes[1:]}

    @property
    def unchanged(self) -> torch.Tensor:
        return self._bases[self._nodes[-1]]

    def __call__(self, values: torch.Tensor, corners: np.ndarray) -> torch.Tensor:
        """The output for each copy, with (copies, channels, *size) `values` at these corners."""
        first, *nodes = self._nodes
        found: dict[Node, Value] = {first: Patches(self._bases[first], values, corners)}
        for node in nodes:
            inputs = {source: found[source] for source in node.inputs}
            found[node] = result = self._rules[node](node, inputs)
            if isinstance(result, Patches) and (result.size == result.shape).all():
                found[node] = result.values[:, None]
            for source in inputs:
                if self._last_use[source] is node:
                    del found[source]
        return _whole(found[self._nodes[-1]]).flatten(0, 1)

    def _rule(self, node: Node) -> Callable[[Node, dict[Node, Value]], Value]:
        maps = [self._bases[each] for each in (node, *node.inputs)]
        if any(each.ndim != 5 or len(each) != 1 for each in maps):
            return self._one_by_one
        constants = [a for a in (*node.args, *node.kwargs.values()) if isinstance(a, torch.Tensor)]
        if node.name in _WINDOWED and node.inputs == [*node.args[:1]] and _window(node):
            return self._windowed
        if node.name == "cat" and (node.args[1:] or (node.kwargs.get("dim"),)) == (1,):
            return self._joined if list(node.args[0]) == node.inputs else self._one_by_one
        uniform = all(c.numel() == 1 or c.shape[-3:] == (1, 1, 1) for c in constants)
        if (node.name in _ELEMENTWISE and (uniform or node.name == "prelu")) or _is_frozen(node):
            same = all(each.shape == maps[0].shape for each in maps)
            return self._elementwise if same else self._one_by_one
        return self._one_by_one

    def _one_by_one(self, node: Node, inputs: dict[Node, Value]) -> Value:
        wholes = {source: _whole(value).contiguous() for source, value in inputs.items()}
        copies = (
            dict(zip(wholes, each, strict=True)) for each in zip(*wholes.values(), strict=True)
        )
        return torch.stack([node.call(copy.__getitem__) for copy in copies])

    def _batched(self, node: Node, inputs: dict[Node, Value]) -> Value:
        return node.call(lambda source: _whole(inputs[source])[:, 0])[:, None]

    def _elementwise(self, node: Node, inputs: dict[Node, Value]) -> Value:
        if not (parts := _all_patches(inputs)):
            return self._batched(node, inputs)
        corners, size = union(list(parts.values()))
        values = node.call(lambda source: parts[source].cut(corners, size))
        return Patches(self._bases[node], values, corners)

    def _joined(self, node: Node, inputs: dict[Node, Value]) -> Value:
        if not (parts := _all_patches(inputs)):
            return self._batched(node, inputs)
        (corners, size), base = union(list(parts.values())), self._bases[node]
        ordered = [parts[source] for source in node.inputs]
        values = empty(ordered[0].values, base.shape[1], size)
        for part, out in zip(
            ordered, values.split([p.base.shape[1] for p in ordered], 1), strict=True
        ):
            part.cut(corners, size, out=out)
        return Patches(base, values, corners)

    def _windowed(self, node: Node, inputs: dict[Node, Value]) -> Value:
        (patches,) = inputs.values()
        if not isinstance(patches, Patches):
            return self._batched(node, inputs)
        options, base = _window(node), self._bases[node]
        is_convolution = node.name == "conv3d"
        kernel = options["weight"].shape[2:] if is_convolution else options["kernel_size"]
        stride = np.broadcast_to(options.get("stride") or (1 if is_convolution else kernel), 3)
        padding = np.broadcast_to(options.get("padding", 0), 3)
        reach = (np.broadcast_to(kernel, 3) - 1) * options.get("dilation", 1) + 1

        def apply(values: torch.Tensor, **changes: Any) -> torch.Tensor:
            return node.function(values, **options | changes)

        if is_convolution and (stride == 1).all() and (reach > 1).any():
            full = partial(apply, bias=None, padding=(reach - 1).tolist())
            return spread(patches, base, full, reach - 1 - padding)
        fill = -np.inf if node.name == "max_pool3d" else 0
        return slide(patches, base, partial(apply, padding=0), reach, stride, padding, fill)


def _whole(value: Value) -> torch.Tensor:
    return value.whole()[:, None] if isinstance(value, Patches) else value


def _all_patches(inputs: dict[Node, Value]) -> dict[Node, Patches]:
    parts = {node: value for node, value in inputs.items() if isinstance(value, Patches)}
    return parts if len(parts) == len(inputs) else {}


def _window(node: Node) -> dict[str, Any]:
    """A windowed call's options by name, or none if its edges are not plain padding."""
    options = dict(zip(_WINDOWED[node.name], node.args[1:], strict=False)) | node.kwargs
    if options.get("padding") == "same" and all(n % 2 for n in options["weight"].shape[2:]):
        halves = np.array(options["weight"].shape[2:]) // 2
        options["padding"] = (halves * options.get("dilation", 1)).tolist()
    odd = options.get("ceil_mode") or not options.get("count_include_pad", True)
    if odd or isinstance(options.get("padding"), str) or any(node.args[len(options) + 1 :]):
        return {}
    return options


def _is_frozen(node: Node) -> bool:
    return node.name in _UNLESS_TRAINING and node.kwargs.get("training") is False


def _with_normalisations_folded(nodes: list[Node]) -> list[Node]:
    """A convolution that only a batch normalisation reads can do that one's work too."""
    readers = Counter(source for node in nodes for source in node.inputs)
    folded: dict[Node, Node] = {}
    for node in nodes:
        node.args, node.kwargs = substituted(
            [node.args, node.kwargs], Node, lambda n: folded.get(n, n)
        )
        if node.name == "conv3d" and len(node.args) == 7 and len(node.inputs) == 1:
            source, weight, *rest, dilation, groups = node.args
            weight = weight.to(memory_format=torch.channels_last_3d)
            node.args = source, weight, *rest, quick_dilation(weight, dilation), groups
        if node.name != "batch_norm" or not _is_frozen(node) or len(node.inputs) > 1:
            continue
        convolution, mean, variance = node.args
        if (convolution.name, len(convolution.args)) != ("conv3d", 7):
            continue
        if readers[convolution] == len(convolution.inputs) == 1:
            source, weight, bias, *rest = convolution.args
            scale, shift, eps = (node.kwargs[name] for name in ("weight", "bias", "eps"))
            fused = fuse_conv_bn_weights(weight, bias, mean, variance, eps, scale, shift)
            convolution.args, folded[node] = (source, *fused, *rest), convolution
            readers[convolution] = readers[node]
    return [node for node in nodes if node not in folded]
