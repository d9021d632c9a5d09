"""A study with every input read and checked: what all later jobs start from."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import pandas as pd
import torch

from adlib.cluster import Workers
from adlib.data.splits import PERSON, make_splits
from adlib.errors import InputError, Problems
from adlib.focus.scheme import Scheme
from adlib.models.devices import pick_device
from adlib.models.foreign import audited_network
from adlib.pipeline import preflight, raw
from adlib.pipeline.demo import demo_study
from adlib.pipeline.features import FeatureSource, gather_features
from adlib.pipeline.inventory import (
    list_scans,
    with_raw_prepared,
)
from adlib.pipeline.outputs import Outputs
from adlib.pipeline.scans import automatic_voxel_size, check_raw_scans, common_box, prepare_scans
from adlib.pipeline.survey import quick_sample, survey
from adlib.store import Store
from adlib.study import Study, read_study

Function = TypeVar("Function", bound=Callable)
UNPREPARED = "The raw scan could not be prepared"


@dataclass(frozen=True, repr=False)
class Run:
    study: Study
    store: Store
    outputs: Outputs
    scans: pd.DataFrame
    left_out: pd.DataFrame
    unprepared: list[str]  # why each raw scan that failed was left out
    splits: pd.DataFrame
    features: pd.DataFrame
    feature_sources: dict[str, FeatureSource]
    schemes: dict[str, Scheme]  # the study's own comes first
    voxel_mm: float
    box: tuple[int, ...]
    medicalnet: Path | None
    device: torch.device
    memo: dict = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Run of {self.study.name!r}: {len(self.scans)} {self.study.source} scans>"

    def _repr_html_(self) -> str:
        counts = self.scans.groupby(["cohort", "role", "diagnosis"], sort=False).participant_id
        table = counts.agg(people="nunique", scans="size").to_html()
        return f"<p><b>{escape(self.study.name)}</b>, {self.study.source} data</p>{table}"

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

    def labels(self, *, of_features: bool = False) -> str:
        """Where the internal cohorts' regions came from, or the regions behind their features."""
        scans = self.scans[self.scans.role == "internal"]
        atlas_based = scans.atlas_based & (scans.measure | (not of_features))
        if atlas_based.any():
            return "atlas-based" if atlas_based.all() else "partly atlas-based"
        return "supplied"

    @property
    def networks_at_once(self) -> int | None:
        """One, or None to give each core its own: narrow ones are too small to share well."""
        widths = self.study.network.width, self.study.densenet.width
        return (
            None if self.device.type == "cpu" and max(widths) <= 16 and not self.study.audit else 1
        )

    @property
    def primary_scheme(self) -> str:
        """Scheme `paper` was fitted to the paper's results, so verdicts use it only if told to."""
        return self.study.verdict.scheme or ("custom" if "custom" in self.schemes else "literature")

    @property
    def tested_internally(self) -> pd.DataFrame:
        """Each scan with the `fold` whose networks did not train on it."""
        tested = pd.concat(self.scans_in(fold, "test").assign(fold=fold) for fold in self.folds)
        return tested[tested.role == "internal"]

    def scans_in(self, fold: int, split: str) -> pd.DataFrame:
        people = self.splits[(self.splits.fold == fold) & (self.splits.split == split)]
        chosen = self.scans.set_index(PERSON).index.isin(people.set_index(PERSON).index)
        return self.scans[chosen]


def once_per_run(function: Function) -> Function:
    """For a function of a run and hashable arguments. Callers must not change what it returns."""

    @wraps(function)
    def remembered(run: Run, *arguments: Hashable) -> Any:
        if (key := (function.__module__, function.__name__, *arguments)) not in run.memo:
            run.memo[key] = function(run, *arguments)
        return run.memo[key]

    return cast(Function, remembered)


def open_run(study: str | Path | None = None, out: str | Path | None = None) -> Run:
    """Check a study, or the demo, and ready its scans under `out`. Trains nothing."""
    parsed = read_study(study) if study else None
    outputs = Outputs(Path(out or default_out(parsed)).expanduser().absolute())
    store = Store(outputs.folder / "private/store")
    if parsed and parsed.cluster.is_named:
        store.workers = Workers(parsed.cluster, parsed.device, outputs.folder / "private/workers")
    return checked_run(parsed or read_study(demo_study(store)), store, outputs)


def check_study(path: Path, *, full: bool = False) -> Run:
    """Make the checks that a run makes, and keep nothing. Raw scans are only read.

    Unless `full`, a large study has the voxels of only some scans read. The rest have no `folder`.
    """
    study = read_study(path)
    # The coarsest copies of the scans cost next to no disk space.
    coarse = study.model_copy(
        update={"network": study.network.model_copy(update={"voxel_mm": 16.0})}
    )
    with TemporaryDirectory() as folder:
        return checked_run(
            coarse, Store(Path(folder)), Outputs(Path(folder)), prepare=False, full=full
        )


def default_out(study: Study | None) -> Path:
    # A notebook's kernel starts in notebooks/, and should find the same results as the command.
    project = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
    name = re.sub(r"\W+", "-", study.name.lower()).strip("-")[:60] if study else "demo"
    return project / "out" / (name or "study")


def checked_run(
    study: Study, store: Store, outputs: Outputs, *, prepare: bool = True, full: bool = True
) -> Run:
    problems = Problems()
    with problems.gather():
        schemes = preflight.schemes(study)
    with problems.gather():
        device = pick_device("cpu" if study.cluster.is_named else study.device)
    with problems.gather():
        medicalnet = preflight.medicalnet(study)
    with problems.gather():
        preflight.check_layer(study)
    if study.audit and study.audit.model:
        with problems.gather():
            audited_network(study.audit)
    scans, left_out = list_scans(study, problems)
    if len(left_out.columns) == len(study.cohorts):
        with problems.gather():
            splits = make_splits(study, scans)

    scans = scans[scans.image.notna() & (scans.segmentation.notna() | scans.raw.notna())]
    with problems.gather():
        study = preflight.with_simulation_marked(study, scans)
    unprepared = []
    if scans.raw.notna().any():
        with problems.gather():
            raw.require_extra()
        gather_features(study, scans[scans.raw.notna() & ~scans.measure], problems)
        if prepare and not problems:  # it takes a while, so the quick checks come first
            scans, failed = with_raw_prepared(store, outputs, scans)
            unprepared = raw.failures(failed)
            left_out.loc[UNPREPARED] = failed.cohort.value_counts().reindex(
                left_out.columns, fill_value=0
            )
            splits = _splits_of_the_rest(study, scans, unprepared)
    scans = survey(store, scans, problems)
    # Once there is a problem to report, a long wait for more would only delay it.
    chosen = scans if full and not (prepare and problems) else quick_sample(scans)
    check_raw_scans(chosen[chosen.segmentation.isna()], problems)
    chosen = chosen.dropna(subset="segmentation")
    voxel_mm = study.network.voxel_mm if study.network.voxel_mm != "auto" else 3.0
    if study.network.voxel_mm == "auto":
        for segmentation in chosen.segmentation[chosen.role == "internal"][:1]:
            with problems.gather():
                voxel_mm = automatic_voxel_size(segmentation)
    read, waiting = prepare_scans(store, chosen, voxel_mm, problems), scans.drop(chosen.index)
    scans = pd.concat([read, waiting]).sort_index() if len(waiting) else read
    store.remember_digests()
    features, feature_sources = gather_features(study, scans, problems)
    problems.raise_any()
    return Run(
        study=study,
        store=store,
        outputs=outputs,
        scans=scans,
        unprepared=unprepared,
        left_out=left_out,
        splits=splits,
        features=features,
        feature_sources=feature_sources,
        schemes=schemes,
        voxel_mm=voxel_mm,
        box=common_box(read["shape"]),
        medicalnet=medicalnet,
        device=device,
    )


def _splits_of_the_rest(study: Study, scans: pd.DataFrame, unprepared: list[str]) -> pd.DataFrame:
    try:
        Problems(
            f"{study.file}: none of cohort {name!r}'s scans could be prepared."
            for name in study.cohorts
            if name not in set(scans.cohort)
        ).raise_any()
        return make_splits(study, scans)
    except InputError as error:
        raise InputError(*unprepared, *error.args) from None
