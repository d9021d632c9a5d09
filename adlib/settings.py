"""The settings that a study file can override, and the presets that fill them in."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], OneOrMore]
Count = Annotated[int, Field(ge=1)]
Method = Literal[
    "saliency", "occlusion", "grad_cam", "guided_grad_cam", "integrated_gradients", "smoothgrad"
]
SLOW_METHODS = ("occlusion", "integrated_gradients", "smoothgrad")
SUPPLIED = "supplied"  # the method of maps that another tool made


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )


class Split(Section):
    """Shares of each internal cohort's people. `folds` takes the place of `test`."""

    test: float = Field(0.2, gt=0, lt=1)
    validation: float = Field(0.1, ge=0, lt=1)


class Network(Section):
    width: Count = 64
    voxel_mm: Annotated[float, Field(ge=0.5, le=16)] | Literal["auto"] = 1.0
    pretraining: Annotated[Literal["medicalnet", "segmentation"], AnyCase] = "medicalnet"
    pretraining_epochs: Count = 4
    weights: str | None = None


class DenseNet(Section):
    # Any smaller, and the last feature map is one cell, which cannot be batch-normalised.
    size: int = Field(80, ge=64, le=256)
    width: Count = 64


class Training(Section):
    epochs: Count = 100
    batch_size: Count = 6
    learning_rate: float = Field(1e-4, gt=0)
    schedule: Annotated[Literal["constant", "one_cycle"], AnyCase] = "constant"
    batch_norm: Annotated[Literal["running", "refit"], AnyCase] = "running"
    selection: Annotated[Literal["last", "validation_loss"], AnyCase] = "last"


class Augmentation(Section):
    crop: float = Field(0.1, ge=0, le=0.5)
    rotation_degrees: float = Field(5.0, ge=0, le=45)
    morphology_mm: float = Field(0.5, ge=0, le=1)


class Focus(Section):
    scheme: str = "paper"
    top: Count = 10


class Explainers(Section):
    """Every network gets saliency. The other `methods` run on the `lead` network, or on all."""

    methods: Annotated[tuple[Annotated[Method, AnyCase], ...], OneOrMore] = get_args(Method)
    lead: Annotated[str | None, AnyCase] = None
    networks: Annotated[Literal["lead", "all"], AnyCase] = "all"
    layer: str | None = None
    people: Count = 100  # for the slow methods
    steps: Count = 50


class Occlusion(Section):
    cube_mm: float = Field(17.0, gt=0)  # seven voxels at 80³
    stride_mm: float | None = Field(None, gt=0)
    fill: float = 0.0
    signed: bool = False


class Controls(Section):
    """`networks` says which get extra seeds and shuffled labels: the lead's first fold, or all."""

    untrained: Count = 5
    seeds: Count = 5
    shuffled: bool = True
    networks: Annotated[Literal["lead", "all"], AnyCase] = "all"
    nulls: int = Field(999, ge=99, le=9999)
    planted: int = Field(180, ge=0, le=10_000)

    @field_validator("planted")
    @classmethod
    def _enough_to_split(cls, people: int) -> int:
        if 0 < people < 30:
            raise ValueError("give 30 people or more, or 0 to leave the chapter out")
        return people


class Verdict(Section):
    explainer: Annotated[Method, AnyCase] = "saliency"
    scheme: Annotated[Literal["paper", "literature", "custom"] | None, AnyCase] = None


Word = Annotated[str, Field(pattern=r"^[\w.:,@+-]+$")]  # it goes into a job script


class Cluster(Section):
    """A Dask `scheduler`, or a SLURM `queue` to start `workers` on."""

    scheduler: str | None = None
    queue: Word | None = None
    workers: int = Field(4, ge=1, le=1000)
    gpu: bool = True
    cores: Count = 8
    memory: Word = "32GB"
    walltime: Word = "12:00:00"
    account: Word | None = None

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if self.scheduler and self.queue:
            raise ValueError("give `scheduler` or `queue`, not both")
        return self

    @property
    def is_named(self) -> bool:
        return bool(self.scheduler or self.queue)


class Audit(Section):
    """The options of `adlib audit`. Paths are relative to `root`, where it was run."""

    root: str
    model: str | None = None
    weights: str | None = None
    preprocess: str | None = None
    ad_class: int = Field(1, ge=0, le=1)
    maps: str | None = None
    predictions: str | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.model) == bool(self.maps):
            raise ValueError("give --model or --maps, and not both")
        if self.maps and (self.weights or self.preprocess):
            raise ValueError("--weights and --preprocess go with --model")
        if self.model and self.predictions:
            raise ValueError("--predictions goes with --maps")
        if self.model and self.is_exported == bool(self.weights):
            raise ValueError("give --model module:name with --weights, or an exported file alone")
        return self

    @property
    def is_exported(self) -> bool:
        return self.model is not None and self.model.endswith(
            (".pt2", ".pt", ".pth", ".ts", ".jit")
        )

    def path(self, written: str) -> Path:
        return Path(self.root) / Path(written).expanduser()


# The defaults above are the papers'.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "paper": {},
    "quick": {
        "network": {"width": 8, "voxel_mm": "auto", "pretraining": "segmentation"},
        "densenet": {"size": 64, "width": 8},
        "explainers": {"networks": "lead", "people": 8, "steps": 16},
        "controls": {"seeds": 3, "networks": "lead", "nulls": 499},
        "occlusion": {"cube_mm": 24.0},
        "training": {
            "epochs": 8,
            "batch_size": 8,
            "learning_rate": 3e-3,
            "schedule": "one_cycle",
            "batch_norm": "refit",
        },
    },
}
