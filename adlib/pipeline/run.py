"""A study with every input read and checked: what all later jobs start from."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from adlib.data.layout import is_simulated
from adlib.data.splits import PERSON, make_splits
from adlib.errors import InputError, Problems
from adlib.focus.scheme import BUILT_IN, Scheme, read_scheme
from adlib.models.resnet import ResNet10
from adlib.models.training import pick_device
from adlib.models.weights import download_medicalnet, load_trunk
from adlib.pipeline.demo import demo_study
from adlib.pipeline.inventory import FeatureSource, gather_features, list_scans
from adlib.pipeline.outputs import Outputs
from adlib.pipeline.scans import automatic_voxel_size, common_box, prepare_scans
from adlib.store import Store
from adlib.study import Study, read_study


@dataclass(frozen=True, repr=False)
class Run:
    study: Study
    store: Store
    outputs: Outputs
    scans: pd.DataFrame
    left_out: pd.DataFrame
    splits: pd.DataFrame
    features: pd.DataFrame
    feature_sources: dict[str, FeatureSource]
    schemes: dict[str, Scheme]  # the study's own comes first
    voxel_mm: float
    box: tuple[int, ...]
    medicalnet: Path | None
    device: torch.device

    @property
    def folds(self) -> range:
        return range(self.study.folds or 1)

    @property
    def scheme_name(self) -> str:
        return next(iter(self.schemes))

    @property
    def scheme(self) -> Scheme:
        return self.schemes[self.scheme_name]

    @property
    def training_features(self) -> list[str]:
        return self.feature_sources[self.scans.cohort[self.scans.role == "internal"].iloc[0]].used

    def scans_in(self, fold: int, split: str) -> pd.DataFrame:
        people = self.splits[(self.splits.fold == fold) & (self.splits.split == split)]
        chosen = self.scans.set_index(PERSON).index.isin(people.set_index(PERSON).index)
        return self.scans[chosen]


def open_run(study: str | Path | None = None, out: str | Path | None = None) -> Run:
    """Check a study, or the demo, and ready its scans under `out`. Trains nothing."""
    parsed = read_study(study) if study else None
    outputs = Outputs(Path(out or _default_out(parsed)).expanduser().absolute())
    store = Store(outputs.folder / "private/store")
    return _checked(parsed or read_study(demo_study(store)), store, outputs)


def check_study(path: Path) -> Run:
    """Make every check that a run makes, and keep nothing."""
    study = read_study(path)
    # The coarsest copies of the scans cost next to no disk space.
    coarse = study.model_copy(
        update={"network": study.network.model_copy(update={"voxel_mm": 16.0})}
    )
    with TemporaryDirectory() as folder:
        return _checked(coarse, Store(Path(folder)), Outputs(Path(folder)))


def _default_out(study: Study | None) -> Path:
    # A notebook's kernel starts in notebooks/, and should find the same results as the command.
    project = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
    name = re.sub(r"\W+", "-", study.name.lower()).strip("-")[:60] if study else "demo"
    return project / "out" / (name or "study")


def _checked(study: Study, store: Store, outputs: Outputs) -> Run:
    problems = Problems()
    with problems.gather():
        schemes = _schemes(study)
    with problems.gather():
        device = pick_device(study.device)
    with problems.gather():
        medicalnet = _medicalnet(study)
    scans, left_out = list_scans(study, problems)
    if len(left_out.columns) == len(study.cohorts):
        with problems.gather():
            splits = make_splits(study, scans)

    scans = scans.dropna(subset=["image", "segmentation"])
    with problems.gather():
        study = _with_simulation_marked(study, scans)
    voxel_mm = study.network.voxel_mm if study.network.voxel_mm != "auto" else 3.0
    if study.network.voxel_mm == "auto":
        for segmentation in scans.segmentation[scans.role == "internal"][:1]:
            with problems.gather():
                voxel_mm = automatic_voxel_size(segmentation)
    scans = prepare_scans(store, scans, voxel_mm, problems)
    store.remember_digests()
    features, feature_sources = gather_features(study, scans, problems)
    problems.raise_any()
    return Run(
        study=study,
        store=store,
        outputs=outputs,
        scans=scans,
        left_out=left_out,
        splits=splits,
        features=features,
        feature_sources=feature_sources,
        schemes=schemes,
        voxel_mm=voxel_mm,
        box=common_box(scans["shape"]),
        medicalnet=medicalnet,
        device=device,
    )


def _with_simulation_marked(study: Study, scans: pd.DataFrame) -> Study:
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


def _schemes(study: Study) -> dict[str, Scheme]:
    chosen = study.focus.scheme
    if chosen.lower() in BUILT_IN:
        first = {chosen.lower(): read_scheme(chosen.lower())}
    else:
        first = {"custom": read_scheme(study.path(chosen))}
    return first | {name: read_scheme(name) for name in BUILT_IN}


def _medicalnet(study: Study) -> Path | None:
    if not study.pretrains or study.network.pretraining != "medicalnet":
        return None
    path = study.path(study.network.weights) if study.network.weights else download_medicalnet()
    load_trunk(ResNet10(), path)
    return path
