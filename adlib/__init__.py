"""How well MRI models tell Alzheimer's disease from controls, and where they look."""

from importlib import import_module
from typing import Any

from adlib.errors import InputError

# Loaded on first use, so that `import adlib` and `adlib --help` do not wait for PyTorch.
_HOMES = {
    "build_model": "adlib.models.networks",
    "df_score": "adlib.focus.scores",
    "explain": "adlib.explainers.explain",
    "read_cohort": "adlib.data.cohorts",
    "read_stats": "adlib.data.stats",
    "region_medians": "adlib.focus.aggregation",
}

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'adlib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
