"""All that is kept of a set of maps, in a folder: their regions' values, and their nulls'."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.data.images import Volume, bounding_box
from adlib.data.parcellation import Parcellation
from adlib.data.regions import name_of
from adlib.data.scans import Scan
from adlib.focus.aggregation import STATISTICS, scaled_statistics, share_outside
from adlib.focus.nulls import NullMaps

BACKGROUND = "background"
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
    rows = []
    for place, mapped in enumerate(maps):
        values, parcellation = mapped.values, Parcellation(mapped.labels)
        outside = {
            "map": share_outside(values.data, mapped.brain),
            "voxels": np.mean(~mapped.brain),
        }
        rows.append(scaled_statistics(values, parcellation) | {BACKGROUND: pd.Series(outside)})
        if shifts is not None and mapped.scan is not None:
            nulls = NullMaps(mapped.scan, parcellation, shifts)
            np.savez(folder / f"nulls{place}.npz", medians=nulls.medians(values), ids=nulls.ids)
        if mapped.keep:
            box = bounding_box(mapped.brain, _KEPT_MARGIN)
            shares = values.data[box] / (np.abs(values.extremes).max() or 1)
            arrays = {"data": shares.astype(np.float16), "brain": mapped.brain[box]}
            np.savez(
                folder / f"map{place}.npz",
                allow_pickle=False,
                affine=values.crop(box).affine,
                **arrays,
            )
    for name in (*STATISTICS, BACKGROUND):
        pd.DataFrame([row[name] for row in rows]).to_csv(folder / f"{name}.csv")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """A row for each map, of one of STATISTICS or of BACKGROUND."""
    return pd.read_csv(folder / f"{name}.csv", index_col=0)


def read_nulls(folder: Path, place: int, regions: pd.Index) -> np.ndarray:
    with np.load(folder / f"nulls{place}.npz") as arrays:
        table = pd.DataFrame(
            arrays["medians"], columns=[name_of(i) for i in arrays["ids"].tolist()]
        )
    return table.reindex(columns=regions).to_numpy(np.float32)


def read_map(folder: Path, place: int) -> tuple[Volume, np.ndarray]:
    """A kept map, in the scan's own world and as a share of its peak, and the brain on its grid."""
    with np.load(folder / f"map{place}.npz") as arrays:
        return Volume(arrays["data"].astype(np.float32), arrays["affine"]), arrays["brain"]
