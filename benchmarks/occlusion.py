"""Occlusion of a real brain by cubes of 7³, beside Captum and MONAI at their best batch size."""

from copy import deepcopy
from functools import partial
from itertools import product
from math import ceil
from pathlib import Path

import torch
from captum.attr import Occlusion
from monai.visualize import OcclusionSensitivity
from torch import nn

import adlib
from adlib.models.devices import to_device
from benchmarks.common import PRESETS, aligned_brain, assert_agree, network, show, timed

CUBE, BATCHES = 7, (1, 3, 9, 27)


def _captum(model: nn.Module, volumes: torch.Tensor, cube: int, batch: int) -> torch.Tensor:
    peer, window = Occlusion(lambda x: model(x).double().softmax(1)), (1, cube, cube, cube)
    return peer.attribute(volumes, window, window, 0, 1, perturbations_per_eval=batch).abs()


def _monai(model: nn.Module, volumes: torch.Tensor, cube: int, batch: int) -> torch.Tensor:
    peer = OcclusionSensitivity(model, cube, batch, verbose=False, mode=0.0, overlap=0)
    return peer(volumes)[0]


def _best(peer: partial, model: nn.Module, size: int) -> tuple[float, int]:
    """The seconds for each pass of the network, and the batch size, from a few large cubes."""
    passes: list[int] = []
    found = []
    with model.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0]))):
        for batch in BATCHES:
            passes.clear()
            found.append((timed(partial(peer, ceil(size / 3), batch))[1] / sum(passes), batch))
    return min(found)


def per_cube(folders: list[Path]) -> None:
    """A peer runs the whole network for every cube, so its time is that of one, multiplied."""
    for preset, name in product(PRESETS, ("densenet121", "resnet10")):
        width, _, size = PRESETS[preset]
        model = network(name, width, volumes := aligned_brain(folders[-1], size))
        ours = timed(partial(adlib.explain, model, volumes, "occlusion", 1, cube=CUBE))[1]
        to_device(tuned := deepcopy(model), torch.device("cpu"))
        peers = {
            "Captum": (_captum, model),
            "MONAI": (_monai, model),
            "Captum, channels last": (_captum, tuned),
        }
        for peer, (call, given) in peers.items():
            each, batch = _best(partial(call, given, volumes), given, size)
            title = f"occlusion, {name}, {preset}, against {peer}, batch {batch}"
            show(title, ours, each * ceil(size / CUBE) ** 3)


def whole(folders: list[Path]) -> None:
    """The second paper's map, with Captum run to its end and every voxel compared."""
    model = network("densenet121", 64, volumes := aligned_brain(folders[-1], 80))
    _, batch = _best(partial(_captum, model, volumes), model, 80)
    found, ours = timed(partial(adlib.explain, model, volumes, "occlusion", 1, cube=CUBE))
    expected, theirs = timed(partial(_captum, model, volumes, CUBE, batch))
    assert_agree(found, expected)
    show(f"a whole occlusion map, densenet121, paper, against Captum, batch {batch}", ours, theirs)
