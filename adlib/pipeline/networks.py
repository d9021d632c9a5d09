"""Pretraining, training and testing the networks, one fold at a time."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from adlib.models.augmentation import augment
from adlib.models.inputs import Diagnoses, channel_count
from adlib.models.pretraining import Segmenter, Tissues
from adlib.models.resnet import ResNet10
from adlib.models.training import fit, infer, to_device
from adlib.models.weights import load_trunk
from adlib.pipeline.run import Run
from adlib.pipeline.scans import INPUT
from adlib.rows import ROWS
from adlib.settings import Augmentation, Training

CHECKPOINT = "checkpoint.pt"
Labelled = list[tuple[Path, bool]]


def trained_network(run: Run, model: str, fold: int) -> Path:
    """The folder of a network's checkpoint and learning curve."""
    study, row = run.study, ROWS[model]
    return run.store.job(
        _network,
        train=_labelled(run.scans_in(fold, "train")),
        validation=_labelled(run.scans_in(fold, "validation")),
        data=row.data,
        trunk=(run.medicalnet or _pretrained_trunk(run, fold)) if row.pretrained else None,
        training=study.training,
        augmentation=study.augmentation if row.augmented else None,
        voxel_mm=run.voxel_mm,
        **_shared(run, fold, "{model}, {data}".format(**study.names(model))),
    )


def _pretrained_trunk(run: Run, fold: int) -> Path:
    epochs = run.study.network.pretraining_epochs
    folder = run.store.job(
        _trunk,
        train=run.scans_in(fold, "train").folder,
        training=run.study.training.model_copy(update={"epochs": epochs, "selection": "last"}),
        **_shared(run, fold, "Pretraining"),
    )
    return folder / CHECKPOINT


def _shared(run: Run, fold: int, description: str) -> dict[str, Any]:
    if run.study.folds:
        description += f", fold {fold + 1}/{run.study.folds}"
    return {
        "box": run.box,
        "width": run.study.network.width,
        "seed": run.study.seed + fold,
        "unkeyed": {"device": run.device, "description": description},
    }


def _labelled(scans: pd.DataFrame) -> Labelled:
    return list(zip(scans.folder, (scans.diagnosis == "AD").tolist(), strict=True))


def _dataset(scans: Labelled, box: tuple[int, ...], data: str) -> Diagnoses:
    return Diagnoses([folder / INPUT for folder, _ in scans], [ad for _, ad in scans], box, data)


def _trunk(
    folder: Path,
    train: pd.Series,
    training: Training,
    box: tuple[int, ...],
    width: int,
    seed: int,
    **context: Any,
) -> None:
    torch.manual_seed(seed)
    model = Segmenter(width)
    fit(model, Tissues([scan / INPUT for scan in train], box), None, training, seed=seed, **context)
    torch.save({"state_dict": model.resnet.cpu().trunk()}, folder / CHECKPOINT)


def _network(
    folder: Path,
    train: Labelled,
    validation: Labelled,
    data: str,
    trunk: Path | None,
    training: Training,
    augmentation: Augmentation | None,
    voxel_mm: float,
    box: tuple[int, ...],
    width: int,
    seed: int,
    **context: Any,
) -> None:
    torch.manual_seed(seed)
    model = ResNet10(width=width, channels=channel_count(data))
    if trunk:
        load_trunk(model, trunk)
    if augmentation:
        rng = np.random.default_rng(seed)
        context["augment"] = partial(augment, settings=augmentation, voxel_mm=voxel_mm, rng=rng)
    datasets = _dataset(train, box, data), _dataset(validation, box, data)
    fit(model, *datasets, training, seed=seed, **context).to_csv(
        folder / "history.csv", index=False
    )
    checkpoint = {"state_dict": model.cpu().state_dict(), "width": width, "data": data}
    described = {"box": box, "voxel_mm": voxel_mm, "trained_on": context["device"].type}
    torch.save(checkpoint | described, folder / CHECKPOINT)


def read_checkpoint(folder: Path) -> dict[str, Any]:
    return torch.load(folder / CHECKPOINT, weights_only=True, mmap=True)


def load_network(folder: Path, device: torch.device) -> tuple[ResNet10, dict[str, Any]]:
    """A trained network, and its checkpoint, which says what input it takes."""
    checkpoint = read_checkpoint(folder)
    model = ResNet10(width=checkpoint["width"], channels=channel_count(checkpoint["data"]))
    model.load_state_dict(checkpoint["state_dict"])
    to_device(model, device)
    return model.eval(), checkpoint


def network_probabilities(run: Run, model: str, fold: int) -> pd.Series:
    """The probability of AD for each of a fold's test scans."""
    network, parts = trained_network(run, model, fold), []
    for _, scans in run.scans_in(fold, "test").groupby("cohort", sort=False):
        folder = run.store.job(
            _probabilities,
            network=network,
            scans=_labelled(scans),
            unkeyed={"device": run.device, "batch_size": run.study.training.batch_size},
        )
        parts.append(pd.Series(np.load(folder / "probabilities.npy"), scans.index))
    return pd.concat(parts)


def _probabilities(
    folder: Path, network: Path, scans: Labelled, device: torch.device, batch_size: int
) -> None:
    model, checkpoint = load_network(network, device)
    logits, _ = infer(model, _dataset(scans, checkpoint["box"], checkpoint["data"]), batch_size)
    np.save(folder / "probabilities.npy", logits.double().softmax(dim=1)[:, 1].numpy())


def learning_curves(run: Run) -> pd.DataFrame:
    curves = [
        pd.read_csv(trained_network(run, model, fold) / "history.csv").assign(key=model, fold=fold)
        for model in run.study.networks
        for fold in run.folds
    ]
    return pd.concat(curves) if curves else pd.DataFrame()
