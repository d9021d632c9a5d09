"""Reading each scan once, into the forms that later jobs need."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adlib.data.features import measure_features
from adlib.data.images import Volume, read_labels
from adlib.data.scans import network_input, read_scan
from adlib.errors import InputError, Problems
from adlib.parallel import map_in_threads
from adlib.store import Store

INPUT = "input.npz"
_SLAB_MM = 40


def automatic_voxel_size(segmentation: Path) -> float:
    """What two cores can train on: 3 mm for a whole brain, 2 mm for a slab."""
    labels = read_labels(segmentation)
    return 2.0 if min(labels.data.shape * labels.spacing) < _SLAB_MM else 3.0


def prepare_scans(
    store: Store, scans: pd.DataFrame, voxel_mm: float, problems: Problems
) -> pd.DataFrame:
    """The scans that could be read, with their `folder`, `shape`, `voxel_mm3` and `fingerprint`."""

    def prepare(scan: Any) -> dict[str, Any] | InputError:
        try:
            folder = store.job(
                _prepared_scan,
                image=scan.image,
                segmentation=scan.segmentation,
                mask=scan.mask,
                measure=scan.measure,
                voxel_mm=voxel_mm,
            )
        except InputError as error:
            return error
        return {"folder": folder} | json.loads((folder / "summary.json").read_bytes())

    results = map_in_threads(prepare, list(scans.itertuples()), description="Reading scans")
    prepared = {}
    for index, result in zip(scans.index, results, strict=True):
        if isinstance(result, InputError):
            problems.extend(result.args)
        else:
            prepared[index] = result
    summaries = pd.DataFrame(
        prepared.values(), list(prepared), ["folder", "shape", "voxel_mm3", "fingerprint"]
    )
    scans = scans.join(summaries, how="inner")
    problems.extend(
        f"{' and '.join(dict.fromkeys(map(str, same.image)))}: one scan is listed {len(same)} "
        f"times (for {', '.join(map(repr, same.participant_id))}), so it could be in two splits. "
        "Give each row its own scan; check that the path names every column it needs."
        for _, same in scans[scans.fingerprint.duplicated(keep=False)].groupby("fingerprint")
    )
    return scans


def _prepared_scan(
    folder: Path, image: Path, segmentation: Path, mask: Path | None, measure: bool, voxel_mm: float
) -> None:
    scan = read_scan(image, segmentation, mask)
    coarse = network_input(scan, voxel_mm)
    coarse.save(folder / INPUT)
    np.savez_compressed(folder / "labels.npz", data=scan.labels, affine=scan.affine)
    if measure:
        (folder / "features.json").write_text(json.dumps(measure_features(scan)))
    summary = {
        "shape": coarse.image.shape,
        "voxel_mm3": abs(np.linalg.det(scan.affine)),
        "fingerprint": hashlib.sha256(scan.image.tobytes()).hexdigest(),
    }
    (folder / "summary.json").write_text(json.dumps(summary))


def stored_labels(folder: Path) -> Volume:
    """The segmentation on its own grid."""
    with np.load(folder / "labels.npz") as arrays:
        return Volume(**arrays)


def stored_features(folder: Path) -> dict[str, float]:
    return json.loads((folder / "features.json").read_bytes())


def common_box(shapes: pd.Series) -> tuple[int, ...]:
    """A box that holds every brain. It grows in steps of four, so one new scan seldom moves it."""
    largest = np.max(shapes.tolist(), axis=0)
    box = np.where(largest > 16, -(-largest // 4) * 4, largest)
    # Batch normalisation needs more than one cell in the last feature map.
    box[box.argmax()] = max(box.max(), 12)
    return tuple(box.tolist())
