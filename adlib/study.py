"""The study file: read, completed from its preset, and validated once."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AliasChoices, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from adlib.errors import InputError, read_text, suggestion
from adlib.rows import AUDITED, CHOICES, DENSENET, PAPER_ROWS, ROWS
from adlib.settings import (
    PRESETS,
    SUPPLIED,
    AnyCase,
    Audit,
    Augmentation,
    Cluster,
    Controls,
    DenseNet,
    Explainers,
    Focus,
    Names,
    Network,
    Occlusion,
    OneOrMore,
    Section,
    Split,
    Training,
    Verdict,
)

AUDIT_OF = "audit_of"


class Cohort(Section):
    """Where one cohort's files are. `{column}` in a path is filled from the cohort's table."""

    role: Annotated[Literal["internal", "external"], AnyCase] = "internal"
    table: str
    fastsurfer: str | None = Field(None, validation_alias=AliasChoices("fastsurfer", "freesurfer"))
    image: str | None = None
    segmentation: str | None = None
    mask: str | None = None
    stats: str | None = None
    volumes: str | None = None
    join: Names = ()
    images: str | None = None
    window_days: int = Field(180, ge=0, le=3650)
    visits: Annotated[Literal["all", "first"], AnyCase] = "all"
    columns: dict[str, str] = Field(default_factory=dict)
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)
    own_ids: bool = False
    simulated: bool = False
    credit: str | None = None

    @model_validator(mode="after")
    def _names_its_scans(self) -> Self:
        if not self.fastsurfer and not self.image:
            raise ValueError("give `fastsurfer:` or `image:`")
        if self.is_raw and self.mask:
            raise ValueError(
                "a raw scan gets its own mask. Remove `mask:`, or give `segmentation:`"
            )
        if self.stats and self.volumes:
            raise ValueError("give `stats:` or `volumes:`, not both")
        return self

    @property
    def is_raw(self) -> bool:
        return not self.fastsurfer and not self.segmentation


class Study(Section):
    name: str = "Untitled study"
    preset: Annotated[Literal["paper", "quick"], AnyCase] = "quick"
    seed: int = Field(0, ge=0, lt=2**31)
    folds: int | None = Field(None, ge=2)
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = "auto"
    bootstrap: int = Field(2000, ge=100, le=100_000)
    models: Annotated[tuple[Annotated[str, AnyCase], ...], OneOrMore] = Field(
        PAPER_ROWS, min_length=1
    )
    split: Split = Split.model_validate({})
    network: Network = Network.model_validate({})
    densenet: DenseNet = DenseNet.model_validate({})
    training: Training = Training.model_validate({})
    augmentation: Augmentation = Augmentation.model_validate({})
    focus: Focus = Focus.model_validate({})
    explainers: Explainers = Explainers.model_validate({})
    occlusion: Occlusion = Occlusion.model_validate({})
    controls: Controls = Controls.model_validate({})
    verdict: Verdict = Verdict.model_validate({})
    subgroups: Names = ()
    # Where a job runs is no part of a result, and its address is not for publishing.
    cluster: Cluster = Field(Cluster.model_validate({}), exclude=True)
    book: str | None = Field(None, exclude=True)
    audit: Audit | None = None
    cohorts: dict[str, Cohort]
    file: Path = Field(exclude=True)

    @field_validator("models")
    @classmethod
    def _in_table_order(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [model for model in models if model not in CHOICES]:
            raise ValueError(f"no model is called {unknown[0]!r}. Choose from {', '.join(CHOICES)}")
        return tuple(model for model in ROWS if model in models)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.verdict.scheme == "custom" and self.focus.scheme.lower() in ("paper", "literature"):
            raise ValueError(
                "`verdict.scheme: custom` needs the path of your own in `focus.scheme`"
            )
        if self.audit:
            return self
        if all(cohort.role == "external" for cohort in self.cohorts.values()):
            raise ValueError("there is nothing to train on. Give one cohort `role: internal`")
        if self.split.test + self.split.validation >= 1:
            raise ValueError("`split` leaves nobody to train on. Lower its shares")
        medicalnet = self.network.pretraining == "medicalnet"
        if self.network.weights and not medicalnet:
            raise ValueError("`network.weights` needs `network.pretraining: medicalnet`")
        if medicalnet and self.pretrains and self.network.width != 64:
            raise ValueError(
                "MedicalNet's weights fit only `network.width: 64`. Set that, or "
                "`network.pretraining: segmentation`"
            )
        if self.explainers.lead not in (None, *self.networks):
            raise ValueError(
                f"`explainers.lead` must be among the networks ({', '.join(self.networks)})"
            )
        if (self.occlusion.stride_mm or 0) > self.occlusion.cube_mm:
            raise ValueError("`occlusion.stride_mm` would leave gaps. Keep it within `cube_mm`")
        return self

    @property
    def pretrains(self) -> bool:
        return any(ROWS[model].pretrained for model in self.models)

    @property
    def networks(self) -> list[str]:
        return [model for model in self.models if ROWS[model].is_network]

    @property
    def lead(self) -> str | None:
        """The network that gets every explainer and control, fixed before any result.

        Under `quick` it is not the DenseNet, whose controls would take three times as long.
        """
        usual = DENSENET if self.preset == "paper" else None
        preferred = self.explainers.lead, usual, *self.networks
        return next((model for model in preferred if model in self.networks), None)

    @property
    def first_method(self) -> str:
        """The explainer of the first paper's tables."""
        return SUPPLIED if self.audit and self.audit.maps else "saliency"

    @property
    def primary(self) -> str:
        """The explainer that verdicts rest on."""
        return SUPPLIED if self.first_method == SUPPLIED else self.verdict.explainer

    def methods_of(self, model: str) -> list[str]:
        every = self.explainers.networks == "all" or model == self.lead
        others = self.explainers.methods * (every and self.first_method != SUPPLIED)
        if self.audit and self.audit.is_exported:  # its layers cannot be watched
            others = tuple(method for method in others if not method.endswith("grad_cam"))
        return list(dict.fromkeys([self.first_method, self.primary, *others]))

    @property
    def untrained_seeds(self) -> int:
        return 0 if self.audit and not self.audit.weights else self.controls.untrained

    def retrains(self, model: str) -> bool:
        """Whether the model gets extra seeds and shuffled labels."""
        return not self.audit and (self.controls.networks == "all" or model == self.lead)

    @property
    def source(self) -> str:
        """The label that this study's figures carry."""
        return "simulated" if any(c.simulated for c in self.cohorts.values()) else "real"

    def names(self, model: str) -> dict[str, str]:
        """The `model` and `data` columns of a model's rows in every table."""
        return {"model": ROWS[model].named(self.network.pretraining), "data": ROWS[model].data}

    def path(self, written: str) -> Path:
        return self.file.parent / Path(written).expanduser()


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, so `no` and `007` stay as typed, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
        return {key: value for key, value in mapping.items() if value not in ("", "~", "null")}


def read_study(path: str | Path) -> Study:
    path = Path(path).absolute()
    written = _parse(path)
    if AUDIT_OF in written:
        path = path.parent / str(written[AUDIT_OF])
        written = _parse(path) | {"audit": written.get("audit", {})}
    elif "audit" in written:
        raise InputError(f"{path}: `audit` is not a setting. Give `adlib audit` its options.")
    if "file" in written:
        raise InputError(f"{path}: `file` is not a setting. Remove it.")
    preset = PRESETS.get(str(written.get("preset", "quick")).strip().lower(), {})
    for section, defaults in preset.items():
        if isinstance(overrides := written.get(section, {}), dict):
            written[section] = defaults | overrides
    try:
        study = Study.model_validate(written | {"file": path})
    except ValidationError as error:
        raise InputError(*(f"{path}: {_explain(fault)}" for fault in error.errors())) from None
    if not study.audit:
        return study
    # Nothing is trained, so no cohort is more external than another.
    cohorts = {name: c.model_copy(update={"role": "internal"}) for name, c in study.cohorts.items()}
    return study.model_copy(update={"models": (AUDITED,), "folds": None, "cohorts": cohorts})


def _parse(path: Path) -> dict[str, Any]:
    try:
        written = yaml.load(read_text(path), _TextLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML "
            f"({getattr(error, 'problem', error)}). Indent with spaces, give each key once, and "
            "put single quotes round a value that starts with { or holds a colon."
        ) from None
    if not isinstance(written, dict):
        raise InputError(f"{path}: this is not a study file. Write `key: value` lines.")
    return written


def _explain(fault: ErrorDetails) -> str:
    # After a setting that takes two types, pydantic adds the name of the type that failed.
    place = re.sub(r"\.(constrained-|literal\[).*", "", ".".join(map(str, fault["loc"])))
    if fault["type"] == "extra_forbidden":
        key = str(fault["loc"][-1])
        in_cohort = fault["loc"][0] == "cohorts"
        known = [*Cohort.model_fields, "freesurfer"] if in_cohort else list(_keys())
        hint = suggestion(key, (name.rpartition(".")[2] for name in known))
        homes = [n.partition(".")[0] for n in known if "." in n and repr(n.split(".")[1]) in hint]
        if homes:
            hint += f" It goes under {' or '.join(f'`{home}:`' for home in homes)}."
        return f"`{place}` is not a setting.{hint or ' Remove it.'}"
    if fault["type"] == "missing":
        return f"`{place}` is missing. Add it."
    message = re.sub("^Value error, ", "", fault["msg"])
    found = f", not {fault['input']!r}" if isinstance(fault["input"], str) else ""
    return f"{place}{': ' if place else ''}{message}{found}."


def _keys() -> Iterator[str]:
    for name, field in Study.model_fields.items():
        if name != "file":
            yield name
        if isinstance(field.default, Section):
            yield from (f"{name}.{key}" for key in type(field.default).model_fields)
