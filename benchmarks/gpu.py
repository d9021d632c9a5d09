"""Each paper's network on a GPU, and the hours that its study would take. Skipped without one."""

from functools import partial
from pathlib import Path

import torch
from torch.utils.data import TensorDataset

import adlib
from adlib.data.scans import network_input, read_scan
from adlib.models.devices import to_device
from adlib.models.training import fit
from adlib.settings import Training
from benchmarks.common import aligned_brain, files_of, network, timed

_SCANS = {"resnet10": 2400, "densenet121": 6700}
_TRAINING_SHARE, _SAMPLE = 0.7, 48


def study_hours(name: str, volume: torch.Tensor, device: torch.device, sample: int) -> None:
    model, settings = network(name, 64, volume), Training.model_validate({"epochs": 1})
    scans = TensorDataset(volume.expand(sample, -1, -1, -1, -1), torch.arange(sample) % 2)
    to_device(model, device)
    train = partial(fit, model, scans, None, settings, seed=0, device=device, description=name)
    each = timed(train, 2)[1] / sample
    hours = each * _SCANS[name] * _TRAINING_SHARE * 100 / 3600
    print(f"{name}: {each:.3f} s a scan; 100 epochs of its study take {hours:.1f} h a network")
    for method in ("saliency", "occlusion"):
        options = {"cube": len(volume[0, 0]) // 11} if method == "occlusion" else {}
        seconds = timed(partial(adlib.explain, model, volume, method, **options), 2)[1]
        print(f"{name}: {seconds:.2f} s for {method}")


def main(folders: list[Path]) -> None:
    if not torch.cuda.is_available():
        return print("There is no GPU, so nothing is timed on one.")
    brain = torch.from_numpy(network_input(read_scan(*files_of(folders[0])), 1.0).image).float()
    volumes = {"resnet10": brain[None, None], "densenet121": aligned_brain(folders[0], 80)}
    for name, volume in volumes.items():
        study_hours(name, volume, torch.device("cuda"), _SAMPLE)
