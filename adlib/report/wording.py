"""Numbers and names as the book writes them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

EXPLAINERS = {
    "saliency": "saliency",
    "occlusion": "occlusion",
    "grad_cam": "Grad-CAM",
    "guided_grad_cam": "guided Grad-CAM",
    "integrated_gradients": "integrated gradients",
    "smoothgrad": "SmoothGrad",
    "supplied": "the supplied maps",
}


def capital(text: str) -> str:
    return text[0].upper() + text[1:]


def percent(share: float) -> str:
    return "–" if pd.isna(share) else f"{share:.0%}"


def number(value: float, digits: int = 2) -> str:
    return "–" if pd.isna(value) else f"{value:z.{digits}f}".replace("-", "−")


def interval(row: Mapping[str, Any], metric: str) -> str:
    return ends(row[f"{metric}_ci_low"], row[f"{metric}_ci_high"])


def ends(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"{number(low)}{' to ' if low < 0 else '–'}{number(high)}"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"= {value:.3f}"


def count(amount: int, noun: str) -> str:
    plural = "people" if noun == "person" else f"{noun}s"
    return f"{amount:,} {noun if amount == 1 else plural}"


def listed(items: Iterable[str], last_joined_by: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {last_joined_by} {last}" if others else last


def model_name(row: Mapping[str, Any]) -> str:
    """The model, and its input where its name could mean two rows."""
    if row["data"] == "Volumetric Features":
        return row["model"]
    return f"{row['model']} on {row['data'].replace('Segmentation', 'segmentation')}"


def model_names(table: pd.DataFrame) -> list[str]:
    return [model_name(row) for row in table.to_dict("records")]
