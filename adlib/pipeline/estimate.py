"""A rough cost of a run: its passes are counted, and one is timed on this machine."""

import timeit
from dataclasses import dataclass
from math import prod

import numpy as np
import torch

from adlib.models.devices import to_device
from adlib.models.networks import build_network
from adlib.pipeline.networks import folds_of
from adlib.pipeline.run import Run
from adlib.pipeline.scans import automatic_voxel_size
from adlib.rows import DENSENET, ROWS
from adlib.settings import SLOW_METHODS

_HEAD_MM = 150, 180, 150  # for raw scans, whose brains are not found yet
_FORWARD = 1 / 3  # of a pass forwards and back
# Seconds on one core.
_RAW_SCAN, _REGISTRATION, _VOXEL_READ, _MAP, _VOXEL_RANKED = 60, 15, 1.5e-8, 0.02, 6e-8
_PLANTED_PERSON, _BOOK = 1.4, 80
_LIBRARIES = 2.2e9  # bytes, in the command and its kernels


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float
    disk: float


@dataclass(frozen=True)
class _Pass:
    """One scan through a network, forwards and back. Sizes are in bytes."""

    seconds: float
    activations: float
    weights: float


def _timed_pass(architecture: str, width: int, box: np.ndarray, device: torch.device) -> _Pass:
    """On the CPU a corner of the box is timed, and scaled up."""
    model, sizes = build_network(architecture, width=width), dict[int, int]()
    to_device(model, device)
    corner = box if device.type == "cuda" else np.minimum(box, 64)
    volumes = torch.rand(2, 1, *corner.tolist(), device=device)

    def note(tensor: torch.Tensor) -> torch.Tensor:
        if not isinstance(tensor, torch.nn.Parameter):
            sizes[tensor.data_ptr()] = tensor.nbytes
        return tensor

    def step() -> None:
        (loss := model(volumes).sum()).backward()
        loss.item()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        step()
    scale, weights = prod(box / corner) / 2, sum(p.nbytes for p in model.parameters())
    return _Pass(timeit.timeit(step, number=1) * scale, sum(sizes.values()) * scale, weights)


def estimate(run: Run) -> Cost:
    study, scans, cores = run.study, run.scans, torch.get_num_threads()
    extent = np.max(scans.extent_mm.dropna().tolist() or [_HEAD_MM], axis=0)
    voxel_mm = study.network.voxel_mm
    if voxel_mm == "auto":
        voxel_mm = next(map(automatic_voxel_size, scans.segmentation.dropna()), 3.0)
    internal = scans[scans.role == "internal"]
    to_register = (internal.warp.isna() & internal.first_scan & internal.raw.isna()).sum()
    work = _BOOK + scans.work.sum() * _VOXEL_READ * (1 + (DENSENET in study.networks))
    work += scans.raw.count() * _RAW_SCAN + scans.pose.notna().any() * to_register * _REGISTRATION
    work += (planted := bool(study.networks) * study.controls.planted) * _PLANTED_PERSON
    seconds, memory, disk = work / cores, 0.0, 0.0

    box, passes = np.ceil(extent / voxel_mm).astype(int), {}
    disk += len(scans) * 5 * prod(box) * 0.8 + scans.raw.count() * 6e6
    per_map = (_MAP + prod(extent) / scans.voxel_mm3.median() * _VOXEL_RANKED) / cores
    for model in study.networks:
        architecture, dense = ROWS[model].architecture, model == DENSENET
        shape = np.minimum(study.densenet.size, np.maximum(extent // 2, 32)) if dense else box
        if architecture not in passes:
            width = (study.densenet if dense else study.network).width
            passes[architecture] = _timed_pass(architecture, width, shape.astype(int), run.device)
        one, (networks, count, maps) = passes[architecture], _counts(run, model, extent)
        seconds += count * one.seconds + maps * per_map
        at_once = run.networks_at_once or cores
        held = 1.5 * study.training.batch_size * one.activations + 5 * one.weights
        memory = max(memory, at_once * held)
        nulls = (
            len(internal) * (1 if study.folds else study.split.test) * 400 * study.controls.nulls
        )
        disk += networks * one.weights + nulls + dense * len(scans) * 5 * prod(shape)
    return Cost(seconds, memory + _LIBRARIES, disk + planted * 4.5e6)


def _counts(run: Run, model: str, extent: np.ndarray) -> tuple[float, float, float]:
    """How many networks, passes and maps one model takes, with its controls."""
    study, controls, folds = run.study, run.study.controls, len(run.folds)
    share = len(folds_of(run, 1, "")) / folds
    retrained = study.retrains(model) * (controls.seeds - 1 + controls.shuffled) * share
    several = sum(cohort.role == "internal" for cohort in study.cohorts.values()) > 1
    trainings = folds * (1 + retrained + (model == DENSENET and several))
    refit = 1 + _FORWARD * (study.training.batch_norm == "refit")
    passes = trainings * study.training.epochs * len(run.scans_in(0, "train")) * refit

    tested = len(run.tested_internally)
    sampled, copies = min(study.explainers.people, tested), 1 + controls.untrained + retrained
    cubes = 0.5 * prod(np.ceil(extent / (study.occlusion.stride_mm or study.occlusion.cube_mm)))
    methods, maps = study.methods_of(model), 0.0
    for method in methods:
        each = {"occlusion": cubes * _FORWARD / 2}.get(method, study.explainers.steps)
        count = copies * (sampled if method in SLOW_METHODS else tested)
        maps, passes = maps + count, passes + count * (each if method in SLOW_METHODS else 1)
    deletion = bool(methods[1:]) * sampled * (len(methods) + 5) * 8 * _FORWARD
    return trainings + folds * controls.untrained, passes + deletion, maps
