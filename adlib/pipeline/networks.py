"""Pretraining, training and testing the networks, one fold at a time."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from adlib.data.scans import Scan
from adlib.data.splits import PERSON
from adlib.models.augmentation import augment
from adlib.models.checkpoints import CHECKPOINT, load_network
from adlib.models.foreign import audited_network, check_runs, source_file
from adlib.models.inputs import Diagnoses, channel_count, channels
from adlib.models.networks import build_network, seeded
from adlib.models.pretraining import Segmenter, Tissues
from adlib.models.resnet import ResNet10
from adlib.models.resuming import save_tensors
from adlib.models.training import fit, infer
from adlib.models.weights import load_trunk
from adlib.pipeline.audit import supplied_probabilities
from adlib.pipeline.inputs import InputForm, input_form, with_inputs
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.scans import INPUT
from adlib.rows import AUDITED, DENSENET, MRI, ROWS
from adlib.settings import Audit, Augmentation, Training
from adlib.store import progress_folder

UNTRAINED, RANDOM, SHUFFLED = "untrained", "random", "shuffled"
_SEEDS_APART = 1000
_EPOCH = "epoch.bin"
Labelled = list[tuple[Path, bool]]


@dataclass(frozen=True)
class Net:
    """One network of a study. It learns from one `cohort`, or else from every internal one.

    Each `repeat` has its own seed. As a `control` it is UNTRAINED, which keeps a pretrained trunk,
    wholly RANDOM, or trained on SHUFFLED labels.
    """

    model: str
    fold: int
    cohort: str | None = None
    repeat: int = 0
    control: str = ""


def folds_of(run: Run, repeat: int, control: str) -> range:
    """The folds in which such a network exists."""
    is_retrained = control == SHUFFLED or (repeat and not control)
    return range(1) if is_retrained and run.study.controls.networks == "lead" else run.folds


def training_sets(run: Run) -> dict[str, str | None]:
    """The DenseNet's, by name: each internal cohort with both diagnoses, then None for them all."""
    if DENSENET not in run.study.networks:
        return {}
    internal = [name for name, cohort in run.study.cohorts.items() if cohort.role == "internal"]
    folds = [with_inputs(run, DENSENET, run.scans_in(fold, "train")) for fold in run.folds]
    alone: dict[str, str | None] = {
        name: name
        for name in internal
        if all(scans.diagnosis[scans.cohort == name].nunique() == 2 for scans in folds)
    }
    return alone | {" + ".join(internal): None}


def trained_network(run: Run, net: Net) -> Path:
    """The folder of a network's checkpoint and learning curve."""
    if net.model == AUDITED:
        return _audited(run, net)
    return _planned(run).get(net) or _trained(run, net)


@once_per_run
def _planned(run: Run) -> dict[Net, Path]:
    """Every network that the study trains, at once. The slowest go first."""
    cohorts = reversed(training_sets(run).values())
    nets = [Net(DENSENET, fold, cohort) for cohort in cohorts for fold in run.folds]
    resnets = sorted(set(run.study.networks) - {DENSENET}, key=lambda m: (ROWS[m].pretrained, m))
    nets += [Net(model, fold) for model in resnets for fold in run.folds]
    controls = run.study.controls
    again = [(repeat, "") for repeat in range(1, controls.seeds)]
    again += [(0, SHUFFLED)] * controls.shuffled
    nets += [
        Net(model, fold, None, *kind)
        for model in filter(run.study.retrains, run.study.networks)
        for kind in again
        for fold in folds_of(run, *kind)
    ]
    folders = run.store.map(partial(_trained, run), nets, "Networks", run.networks_at_once)
    return dict(zip(nets, folders, strict=True))


@once_per_run
def _trained(run: Run, net: Net) -> Path:
    study, row, fold = run.study, ROWS[net.model], net.fold
    learns = net.control not in (UNTRAINED, RANDOM)
    train, validation = (
        _to_learn_from(run, net, split) if learns else [] for split in ("train", "validation")
    )
    pretrained = row.pretrained and net.control != RANDOM
    kind = [net.cohort, net.control, f"seed {net.repeat + 1}" * bool(net.repeat)]
    return run.store.job(
        _network,
        train=train,
        validation=validation,
        architecture=row.architecture,
        data=row.data,
        trunk=(run.medicalnet or _pretrained_trunk(run, fold)) if pretrained else None,
        training=study.training if learns else None,
        augmentation=study.augmentation if row.augmented and learns else None,
        form=input_form(run, net.model),
        width=(study.densenet if net.model == DENSENET else study.network).width,
        **_shared(
            run,
            fold,
            ", ".join(filter(None, [*study.names(net.model).values(), *kind])),
            net.repeat,
        ),
    )


def _to_learn_from(run: Run, net: Net, split: str) -> Labelled:
    scans = with_inputs(run, net.model, run.scans_in(net.fold, split))
    scans = scans[scans.cohort == net.cohort] if net.cohort else scans
    if net.control == SHUFFLED and len(scans):
        people = scans.groupby(PERSON)  # so that one person's visits still agree
        dealt = np.random.default_rng(run.study.seed).permutation(
            people.diagnosis.first().to_numpy()
        )
        scans = scans.assign(diagnosis=dealt[people.ngroup()])
    return _labelled(scans)


@once_per_run
def _audited(run: Run, net: Net) -> Path:
    audit = run.study.audit
    assert audit and audit.model
    file = audit.path(audit.weights or audit.model)
    code = None if audit.is_exported else source_file(audit.model, Path(audit.root))
    seed = run.study.seed + _SEEDS_APART * net.repeat if net.control else None
    scan = with_inputs(run, AUDITED, run.scans).input.iloc[0]
    return run.store.job(
        _foreign_network, audit=audit, seed=seed, depends_on=[file, code], unkeyed={"scan": scan}
    )


def _foreign_network(
    folder: Path, audit: Audit, seed: int | None, depends_on: list, scan: Path
) -> None:
    """The checkpoint only points to the user's network."""
    check_runs(audited_network(audit, seed), channels(Scan.load(scan / INPUT), MRI))
    described = {"architecture": "foreign", "data": MRI, "box": (), "trained_on": "elsewhere"}
    save_tensors(described | {"audit": audit.model_dump(), "seed": seed}, folder / CHECKPOINT)


def _pretrained_trunk(run: Run, fold: int) -> Path:
    epochs = run.study.network.pretraining_epochs
    folder = run.store.job(
        _trunk,
        train=run.scans_in(fold, "train").folder,
        training=run.study.training.model_copy(update={"epochs": epochs, "selection": "last"}),
        box=run.box,
        width=run.study.network.width,
        **_shared(run, fold, "Pretraining"),
    )
    return folder / CHECKPOINT


def _shared(run: Run, fold: int, description: str, repeat: int = 0) -> dict[str, Any]:
    if run.study.folds:
        description += f", fold {fold + 1}/{run.study.folds}"
    return {
        "seed": run.study.seed + fold + _SEEDS_APART * repeat,
        "unkeyed": {"device": run.device, "description": description},
    }


def _labelled(scans: pd.DataFrame) -> Labelled:
    return list(zip(scans.input, (scans.diagnosis == "AD").tolist(), strict=True))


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
    with seeded(seed):
        model = Segmenter(width)
    tissues = Tissues([scan / INPUT for scan in train], box)
    fit(
        model,
        tissues,
        None,
        training,
        seed=seed,
        resume=progress_folder(folder) / _EPOCH,
        **context,
    )
    save_tensors({"state_dict": model.resnet.cpu().trunk()}, folder / CHECKPOINT)


def _network(
    folder: Path,
    train: Labelled,
    validation: Labelled,
    architecture: str,
    data: str,
    trunk: Path | None,
    training: Training | None,
    augmentation: Augmentation | None,
    form: InputForm,
    width: int,
    seed: int,
    **context: Any,
) -> None:
    with seeded(seed):
        model = build_network(architecture, width=width, channels=channel_count(data))
    if trunk and isinstance(model, ResNet10):
        load_trunk(model, trunk)
    if augmentation:
        context["augment"] = lambda volumes, rng: augment(volumes, augmentation, form.voxel_mm, rng)
    datasets = _dataset(train, form.box, data), _dataset(validation, form.box, data)
    if training:
        history = fit(
            model,
            *datasets,
            training,
            seed=seed,
            resume=progress_folder(folder) / _EPOCH,
            **context,
        )
        history.to_csv(folder / "history.csv", index=False)
    checkpoint = {"state_dict": model.cpu().state_dict(), "width": width, "data": data}
    described = {"architecture": architecture, "trained_on": context["device"].type}
    save_tensors(checkpoint | described | form.model_dump(), folder / CHECKPOINT)


@once_per_run
def network_probabilities(run: Run, net: Net) -> pd.Series:
    """The probability of AD for each of a fold's test scans."""
    if (audit := run.study.audit) and audit.maps:
        scans = run.scans_in(0, "test")
        if audit.predictions:
            return supplied_probabilities(audit.path(audit.predictions), scans)
        return (scans.diagnosis == "AD").astype(float)  # every scan counts as rightly classified
    network, parts = trained_network(run, net), [pd.Series(dtype=float)]
    tested = with_inputs(run, net.model, run.scans_in(net.fold, "test"))
    for _, scans in tested.groupby("cohort", sort=False):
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
    logits, _ = infer(
        model,
        _dataset(scans, checkpoint["box"], checkpoint["data"]),
        batch_size if checkpoint["box"] else 1,
    )
    np.save(folder / "probabilities.npy", logits.double().softmax(dim=1)[:, 1].numpy())


def learning_curves(run: Run) -> pd.DataFrame:
    curves = [
        pd.read_csv(trained_network(run, Net(model, fold)) / "history.csv").assign(
            key=model, fold=fold
        )
        for model in run.study.networks
        for fold in run.folds
    ]
    return pd.concat(curves) if curves else pd.DataFrame()
