"""Quicker 3D convolutions for a network's gradients, without changing the network."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.functional import conv_transpose3d, pad
from torch.overrides import TorchFunctionMode

from adlib.models.devices import quick_dilation

# Other code may count on a tensor's layout, as `view` does, or make its kernels from the scan. A
# DenseNet would gain next to nothing.
_KNOWN_CODE = "torch.nn.", "adlib.models.resnet"


def quick_convolutions(model: torch.nn.Module) -> AbstractContextManager:
    known = all(type(module).__module__.startswith(_KNOWN_CODE) for module in model.modules())
    return _QuickConvolutions() if known else nullcontext()


class _QuickConvolutions(TorchFunctionMode):
    """Under it, convolutions put channels last, which halves their time on the CPU."""

    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func is torch.conv3d and len(args) == 7 and args[0].ndim == 5:
            volumes, weight, bias, stride, padding, dilation, groups = args
            weight = weight.detach().to(memory_format=torch.channels_last_3d)
            plain = (dilation, groups) == ((1, 1, 1), 1) and isinstance(padding, tuple)
            if plain and stride == (2, 2, 2) and weight.shape[1] < 3 and len(padding) == 3:
                return _Stem.apply(volumes, weight, bias, padding)
            args = volumes, weight, bias, stride, padding, quick_dilation(weight, dilation), groups
        return func(*args, **(kwargs or {}))


class _Stem(torch.autograd.Function):
    """A convolution of stride 2 on a scan itself.

    Its gradient has one channel, which leaves most of each vector register idle. So the gradient is
    found for blocks of 2³ voxels, as eight channels.
    """

    @staticmethod
    def forward(ctx: Any, volumes: torch.Tensor, weight: Any, bias: Any, padding: tuple) -> Any:
        ctx.weight, ctx.padding, ctx.shape = weight, padding, volumes.shape
        return torch.conv3d(volumes, weight, bias, 2, padding)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple:
        even = pad(ctx.weight, [side for n in ctx.weight.shape[:1:-1] for side in (0, n % 2)])
        outputs, channels, x, y, z = even.shape
        blocks = even.reshape(outputs, channels, x // 2, 2, y // 2, 2, z // 2, 2)
        blocks = blocks.permute(0, 1, 3, 5, 7, 2, 4, 6).flatten(1, 4)
        found = conv_transpose3d(gradient, blocks.to(memory_format=torch.channels_last_3d))
        doubled = [2 * n for n in found.shape[2:]]
        found = found.unflatten(1, (channels, 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
        axes = list(zip(ctx.padding, ctx.shape[2:], doubled, strict=True))[::-1]
        sides = [side for before, size, have in axes for side in (-before, before + size - have)]
        return pad(found.reshape(-1, channels, *doubled), sides), None, None, None
