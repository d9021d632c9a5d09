"""A network as a list of calls, recorded as it runs on one scan.

torch.fx patches every module in the process while it traces, which would break the networks in
other threads, and it cannot follow a branch on a shape. Watching the calls has neither fault.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

# What these return is the same for every scan of one shape.
_ABOUT_A_TENSOR = {"size", "dim", "ndimension", "numel", "__len__", "__get__", "is_floating_point"}


class UntraceableError(Exception):
    """The calls recorded for one scan might not be those made for another."""


@dataclass(eq=False)
class Node:
    """A call that depends on the scan. Among its arguments, a node stands for its result."""

    function: Callable
    args: tuple
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        """The same for a function, its method and its in-place form."""
        return self.function.__name__.strip("_").removeprefix("_")

    @property
    def inputs(self) -> list["Node"]:
        return [leaf for leaf in _leaves([self.args, self.kwargs]) if isinstance(leaf, Node)]

    def call(self, value_of: Callable[["Node"], Any]) -> torch.Tensor:
        args, kwargs = substituted([self.args, self.kwargs], Node, value_of)
        return self.function(*args, **kwargs)


def _leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, dict | list | tuple):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(branch)
    else:
        yield tree


def substituted(tree: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: substituted(branch, kind, change) for key, branch in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(substituted(branch, kind, change) for branch in tree)
    return change(tree) if isinstance(tree, kind) else tree


class _Recorder(TorchFunctionMode):
    def __init__(self, scan: torch.Tensor) -> None:
        super().__init__()
        self.nodes = [Node(torch.clone, (), {})]
        self.fault = ""
        # By id. Each tensor is held, so that no later one takes its id.
        self._known: dict[int, tuple[torch.Tensor, int, Node | None]] = {}
        self._note(scan, self.nodes[0])

    def _note(self, tensor: torch.Tensor, node: Node | None) -> None:
        self._known[id(tensor)] = tensor, tensor._version, node

    def node_of(self, tensor: torch.Tensor) -> Node | torch.Tensor:
        """A tensor that does not depend on the scan is a constant."""
        _, version, node = self._known.get(id(tensor), (None, None, None))
        if version is None and tensor.grad_fn:
            self.fault = "a call was hidden, as TorchScript's are"
        if node and version != tensor._version:
            self.fault = "a tensor was changed through a view of it"
        return node or tensor.detach()

    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        node = Node(func, *substituted([args, kwargs or {}], torch.Tensor, self.node_of))
        result = func(*args, **(kwargs or {}))
        if not node.inputs:
            for leaf in _leaves(result):
                if isinstance(leaf, torch.Tensor):
                    self._note(leaf, None)
        elif isinstance(result, torch.Tensor):
            if id(result) in self._known and not self._known[id(result)][2]:
                self.fault = "a constant was overwritten"
            self._note(result, node)
            self.nodes.append(node)
        elif func.__name__ not in _ABOUT_A_TENSOR:
            self.fault = f"{func.__name__} can steer the network by a scan's values"
        return result


def trace(model: nn.Module, volume: torch.Tensor) -> list[Node]:
    """The first node stands for the scan, and the last for the network's output."""
    with torch.enable_grad():  # so that whatever comes from the scan has a grad_fn
        scan = volume[None].clone().requires_grad_().clone()
        with (recorder := _Recorder(scan)):
            output = model(scan)
    last = recorder.node_of(output)
    if recorder.fault or not isinstance(last, Node):
        raise UntraceableError(recorder.fault)
    return recorder.nodes[: recorder.nodes.index(last) + 1]
