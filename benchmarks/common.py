"""Timing, and the networks and real scans that both sides get."""

import timeit
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import update_bn

from adlib.data.aligned import densenet_input
from adlib.data.images import Volume
from adlib.data.pose import rigid_pose
from adlib.data.scans import read_scan
from adlib.data.template import GRID
from adlib.models.networks import build_network

# A network's width, a ResNet's voxels in mm, and the edge of the DenseNet's input.
PRESETS = {"quick": (8, 3.0, 64), "paper": (64, 1.0, 80)}


def timed(call: Callable, repeats: int = 1) -> tuple[np.ndarray, float]:
    """The answer, and the best time."""
    answers = []
    seconds = timeit.repeat(lambda: answers.append(call()), number=1, repeat=repeats)
    return np.asarray(answers[0]), min(seconds)


def show(name: str, ours: float, theirs: float) -> None:
    print(f"{name:<72} {ours:8.3f} s  peer {theirs:8.3f} s  {theirs / ours:6.1f}×", flush=True)


def assert_agree(found: np.ndarray, expected: np.ndarray, tolerance: float = 1e-4) -> None:
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def compare(
    name: str,
    ours: Callable,
    peers: Mapping[str, Callable],
    tolerance: float = 1e-4,
    repeats: int = 3,
) -> None:
    found, mine = timed(ours, repeats)
    for peer, call in peers.items():
        expected, theirs = timed(call, repeats)
        assert_agree(found, expected, tolerance)
        show(f"{name}, against {peer}", mine, theirs)


def files_of(folder: Path) -> list[Path]:
    return [folder / f"mri/{name}.mgz" for name in ("orig", "aparc.DKTatlas+aseg.deep", "mask")]


def aligned_brain(folder: Path, size: int) -> torch.Tensor:
    scan = read_scan(*files_of(folder))
    pose = rigid_pose(Volume(scan.labels, scan.affine))
    image = densenet_input(scan, pose, GRID.data.shape, (size,) * 3).image
    return torch.from_numpy(image).contiguous()[None, None]


def network(name: str, width: int, volumes: torch.Tensor) -> nn.Module:
    """With random weights, and normalisations fitted to the scan so that it is not saturated."""
    torch.manual_seed(0)
    update_bn([volumes], model := build_network(name, width=width))
    return model.eval()
