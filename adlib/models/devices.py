"""What differs between the CPU and a GPU. All other code is the same for both."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import nn

from adlib.errors import InputError

_VOXELS_AT_ONCE = {"cpu": 2**21, "cuda": 2**24}


def pick_device(setting: str) -> torch.device:
    if setting == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "`device: cuda` is set, but PyTorch finds no GPU. Install a CUDA build of PyTorch, or "
            "set `device: auto`."
        )
    return torch.device("cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu")


def to_device(model: nn.Module, device: torch.device) -> None:
    # Channels-last halves the time of a 3D convolution on the CPU.
    model.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    for module in model.modules():
        if isinstance(module, nn.Conv3d):
            module.dilation = quick_dilation(module.weight, module.dilation)


def quick_dilation(weight: torch.Tensor, dilation: Any) -> Any:
    """Dilating a kernel of one voxel changes nothing, but keeps one CPU thread off a slow path."""
    return (2, 2, 2) if weight.shape[2:] == (1, 1, 1) and weight.is_cpu else dilation


def batch_size(volume: torch.Tensor) -> int:
    """How many such volumes to pass at once. Small ones take a third of the time in batches."""
    return max(_VOXELS_AT_ONCE.get(volume.device.type, 2**21) // volume.numel(), 1)


def in_batches(
    function: Callable[[Any], torch.Tensor], items: Any, size: int
) -> list[torch.Tensor]:
    """`function` of each slice of `items`. The slices are halved until they fit in memory."""
    results, start = [], 0
    while start < len(items):
        try:
            results.append(function(items[start : start + size]))
            start += size
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            size //= 2
    return results


def mixed_precision(device: torch.device) -> AbstractContextManager:
    """For training on a GPU. An older one has no bfloat16, and its gradients need scaling."""
    on_gpu = device.type == "cuda"
    kind = torch.float16 if needs_scaling(device) else torch.bfloat16
    return torch.autocast(device.type, kind, enabled=on_gpu)


def needs_scaling(device: torch.device) -> bool:
    return device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """cuDNN would otherwise round a convolution's inputs to ten bits."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before = convolutions.fp32_precision
    if device.type == "cuda":
        convolutions.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        convolutions.fp32_precision = before


def prefetched(batches: Iterable[list], device: torch.device) -> Iterator[list[torch.Tensor]]:
    """Each batch on the device. The next is read meanwhile, into pinned memory for a GPU."""
    source = iter(batches)

    def read() -> list[torch.Tensor]:
        return [part.pin_memory() if device.type == "cuda" else part for part in next(source, [])]

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read)
        while batch := coming.result():
            coming = reader.submit(read)
            yield [part.to(device, non_blocking=True) for part in batch]
