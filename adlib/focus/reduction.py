"""All that is kept of a set of maps, in a folder: their regions' values, and their nulls'."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from adlib.data.images import Volume, bounding_box
from adlib.data.parcellation import Parcellation
from adlib.data.regions import name_of
from adlib.data.scans import Scan
from adlib.focus.aggregation import scaled_statistics, share_outside
from adlib.focus.nulls import NullMaps

BACKGROUND = "background"
_ROWS = "regions.json"
_KEPT_MARGIN = 4  # voxels round the brain


@dataclass(frozen=True)
class Mapped:
    """A map, the brain on its grid, and the scan that it is of."""

    values: Volume
    brain: np.ndarray
    labels: Volume
    scan: Scan | None  # for the nulls
    keep: bool


def reduce_maps(folder: Path, maps: Iterable[Mapped], shifts: np.ndarray | None) -> None:
    for place, mapped in enumerate(maps):
        reduce_map(folder, place, mapped, shifts)
    gather_rows(folder)


def reduce_map(
    folder: Path,
    place: int,
    mapped: Mapped,
    shifts: np.ndarray | None,
    device: torch.device | None = None,
) -> None:
    values, parcellation = mapped.values, Parcellation(mapped.labels)
    statistics = scaled_statistics(values, parcellation, device=device)
    row = {name: each.to_dict() for name, each in statistics.items()}
    row[BACKGROUND] = {
        "map": share_outside(values.data, mapped.brain),
        "voxels": np.mean(~mapped.brain),
    }
    (folder / f"row{place:06d}.json").write_text(json.dumps(row))
    if shifts is not None and mapped.scan is not None:
        nulls = NullMaps(mapped.scan, parcellation, shifts)
        np.savez(folder / f"nulls{place}.npz", medians=nulls.medians(values), ids=nulls.ids)
    if mapped.keep:
        box = bounding_box(mapped.brain, _KEPT_MARGIN)
        shares = (values.data[box] / (np.abs(values.extremes).max() or 1)).astype(np.float16)
        brain, affine = mapped.brain[box], values.crop(box).affine
        np.savez(folder / f"map{place}.npz", data=shares, brain=brain, affine=affine)


def gather_rows(folder: Path) -> None:
    """Once every map is reduced, put their rows in one file."""
    paths = sorted(folder.glob("row*.json"))
    (folder / _ROWS).write_text(f"[{','.join(path.read_text() for path in paths)}]")
    for path in paths:
        path.unlink()


def read_rows(folder: Path) -> list[dict[str, dict[str, float]]]:
    """For each map, the values of each of STATISTICS and of BACKGROUND."""
    return json.loads((folder / _ROWS).read_bytes())


def read_nulls(stored: tuple[Path, int], regions: pd.Index) -> np.ndarray:
    folder, place = stored
    with np.load(folder / f"nulls{place}.npz") as arrays:
        table = pd.DataFrame(
            arrays["medians"], columns=[name_of(i) for i in arrays["ids"].tolist()]
        )
    return table.reindex(columns=regions).to_numpy(np.float32)


def read_map(folder: Path, place: int) -> tuple[Volume, np.ndarray]:
    """A kept map, in the scan's own world and as a share of its peak, and the brain on its grid."""
    with np.load(folder / f"map{place}.npz") as arrays:
        return Volume(arrays["data"].astype(np.float32), arrays["affine"]), arrays["brain"]
