"""The checks of a study's settings that need more than the study file."""

from pathlib import Path

import pandas as pd
import torch

from adlib.data.layout import is_simulated
from adlib.errors import InputError
from adlib.explainers.explain import magnitudes
from adlib.focus.scheme import BUILT_IN, Scheme, read_scheme
from adlib.models.networks import build_network
from adlib.models.resnet import ResNet10
from adlib.models.weights import download_medicalnet, load_trunk
from adlib.rows import ROWS
from adlib.study import Study


def check_layer(study: Study) -> None:
    if study.lead and study.explainers.layer and not study.audit:
        network = build_network(ROWS[study.lead].architecture, width=1)
        try:
            magnitudes(
                network, torch.ones(1, 1, 32, 32, 32), "grad_cam", layer=study.explainers.layer
            )
        except InputError as error:
            raise InputError(f"{study.file}: explainers.layer: {error}") from None


def with_simulation_marked(study: Study, scans: pd.DataFrame) -> Study:
    """Simulated scans stay labelled as such under a study file that does not say so."""
    cohorts = dict(study.cohorts)
    for name, image in scans.groupby("cohort").image.first().items():
        if is_simulated(image):
            cohorts[name] = cohorts[name].model_copy(update={"simulated": True})
    if len({cohort.simulated for cohort in cohorts.values()}) > 1:
        raise InputError(
            f"{study.file}: simulated and real cohorts are mixed. Make a study of each kind."
        )
    return study.model_copy(update={"cohorts": cohorts})


def schemes(study: Study) -> dict[str, Scheme]:
    chosen = study.focus.scheme
    if chosen.lower() in BUILT_IN:
        first = {chosen.lower(): read_scheme(chosen.lower())}
    else:
        first = {"custom": read_scheme(study.path(chosen))}
    return first | {name: read_scheme(name) for name in BUILT_IN}


def medicalnet(study: Study) -> Path | None:
    if not study.pretrains or study.network.pretraining != "medicalnet":
        return None
    path = study.path(study.network.weights) if study.network.weights else download_medicalnet()
    load_trunk(ResNet10(), path)
    return path
