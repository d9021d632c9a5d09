"""Reading each scan once, into the forms that later jobs need."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adlib.data.features import measure_features
from adlib.data.images import Volume, read_labels
from adlib.data.layout import find_warps, is_atlas_based
from adlib.data.pose import rigid_pose
from adlib.data.regions import NAMES
from adlib.data.scans import fingerprint, network_input, read_head, read_scan_and_head
from adlib.errors import InputError, Problems
from adlib.parallel import map_in_threads
from adlib.store import Store

INPUT = "input.npy"
SUMMARY = [
    "shape", "extent_mm", "head_mm3", "pose", "atlas_based", "unknown_labels", "fingerprint",
    "brain_fingerprint",
]  # fmt: skip
_SLAB_MM = 40


def automatic_voxel_size(segmentation: Path) -> float:
    """What two cores can train on: 3 mm for a whole brain, 2 mm for a slab."""
    labels = read_labels(segmentation)
    return 2.0 if min(labels.data.shape * labels.spacing) < _SLAB_MM else 3.0


def prepare_scans(
    store: Store, scans: pd.DataFrame, voxel_mm: float, problems: Problems
) -> pd.DataFrame:
    """The scans that could be read, with their stored `folder`, SUMMARY and `warp`."""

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

    results = store.map(prepare, list(scans.itertuples()), description="Reading scans")
    prepared = {}
    for index, result in zip(scans.index, results, strict=True):
        if isinstance(result, InputError):
            problems.extend(result.args)
        else:
            prepared[index] = result
    summaries = pd.DataFrame(prepared.values(), list(prepared), ["folder", *SUMMARY])
    scans = scans.join(summaries, how="inner")
    problems.extend(
        f"{kinds.segmentation.iloc[0]} and {kinds.segmentation.iloc[1]}: only one of these is from "
        "`adlib prepare`. Segment all of a cohort's scans in the same way."
        for _, kinds in scans.drop_duplicates(["cohort", "atlas_based"]).groupby("cohort")
        if len(kinds) > 1
    )
    problems.extend(repeats(scans, "fingerprint") + repeats(scans, "brain_fingerprint"))
    return scans.assign(warp=find_warps(scans.segmentation))


def check_raw_scans(scans: pd.DataFrame, problems: Problems) -> None:
    """All that can be known without preparing them."""

    def read(path: Path) -> str | None:
        with problems.gather():
            return fingerprint(read_head(path))
        return None

    found = map_in_threads(read, list(scans.raw), description="Reading raw scans")
    problems.extend(repeats(scans.assign(fingerprint=found), "fingerprint"))


def repeats(scans: pd.DataFrame, column: str) -> list[str]:
    return [
        f"{' and '.join(dict.fromkeys(map(str, same.raw.fillna(same.image))))}: one scan is "
        f"listed {len(same)} times (for {', '.join(map(repr, same.participant_id))}), so it could "
        "be in two splits. Give each row its own scan; check that the path names every column it "
        "needs."
        for _, same in scans[scans[column].duplicated(keep=False)].groupby(column)
    ]


def _prepared_scan(
    folder: Path, image: Path, segmentation: Path, mask: Path | None, measure: bool, voxel_mm: float
) -> None:
    scan, head = read_scan_and_head(image, segmentation, mask)
    coarse = network_input(scan, voxel_mm)
    coarse.save(folder / INPUT)
    np.savez_compressed(folder / "labels.npz", data=scan.labels, affine=scan.affine)
    atlas_based = is_atlas_based(segmentation)
    if measure:
        features = measure_features(scan, atlas_based=atlas_based)
        (folder / "features.json").write_text(json.dumps(features))
    labels, voxel_mm3 = Volume(scan.labels, scan.affine), abs(np.linalg.det(scan.affine))
    pose = rigid_pose(labels)
    summary = {
        "shape": coarse.image.shape,
        "extent_mm": np.multiply(scan.image.shape, labels.spacing).tolist(),
        "head_mm3": scan.brain.sum() * voxel_mm3,
        "pose": None if pose is None else pose.tolist(),
        "atlas_based": bool(atlas_based),
        "unknown_labels": sorted(
            {*np.flatnonzero(np.bincount(scan.labels.ravel())).tolist()} - {0, *NAMES}
        ),
        "fingerprint": fingerprint(head),
        # One copy of a scan may be skull-stripped and another not.
        "brain_fingerprint": hashlib.sha256(scan.image.tobytes()).hexdigest(),
    }
    (folder / "summary.json").write_text(json.dumps(summary))


def stored_labels(folder: Path) -> Volume:
    """The segmentation on its own grid."""
    with np.load(folder / "labels.npz") as arrays:
        return Volume(**arrays)


def stored_features(folder: Path) -> dict[str, float]:
    return json.loads((folder / "features.json").read_bytes())


def common_box(shapes: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    """A box that holds every brain. It grows in steps of four, so one new scan seldom moves it."""
    largest = np.max([(1, 1, 1), *shapes], axis=0)
    box = np.where(largest > 16, -(-largest // 4) * 4, largest)
    # Batch normalisation needs more than one cell in the last feature map.
    box[box.argmax()] = max(box.max(), 12)
    return tuple(box.tolist())
