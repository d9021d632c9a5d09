"""The form in which each network takes its scans, and the scans stored in that form."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from adlib.data.aligned import densenet_input
from adlib.data.preprocessed import as_preprocessed
from adlib.data.scans import Scan, read_scan
from adlib.data.template import GRID
from adlib.models.foreign import imported, source_file
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.scans import INPUT
from adlib.rows import AUDITED, DENSENET

_THIN = 32


class InputForm(BaseModel, frozen=True):
    """A ResNet takes cubic voxels, centred in `box`.

    The DenseNet takes a 2 mm grid of shape `grid`, resized to `box`. That grid is the template's
    if `aligned`, and else centred on the scan. Its `voxel_mm` is the edge of an equal cube.
    """

    box: tuple[int, ...]
    voxel_mm: float
    grid: tuple[int, ...] | None = None
    aligned: bool = False


@once_per_run
def input_form(run: Run, model: str) -> InputForm:
    if model == AUDITED:  # whatever the user's preprocessing gives
        affine = Scan.load(_preprocessed_scans(run).iloc[0] / INPUT).affine
        return InputForm(box=(), voxel_mm=abs(np.linalg.det(affine)) ** (1 / 3))
    if model != DENSENET:
        return InputForm(box=run.box, voxel_mm=run.voxel_mm)
    size, internal = run.study.densenet.size, run.scans[run.scans.role == "internal"]
    aligned = internal.pose.notna().mean() > 0.5
    grid, box = np.array(GRID.data.shape), np.full(3, size)
    if not aligned:
        # Small volumes are padded, never stretched, and a thin axis only as far as it must be.
        needed = 8 * np.ceil(np.max(internal.extent_mm.tolist(), axis=0) / 16).astype(int)
        box[(needed <= _THIN) & (np.arange(3) != needed.argmax())] = _THIN
        grid = np.maximum(needed, box)
    voxel_mm = 2 * np.prod(grid / box) ** (1 / 3)
    return InputForm(box=box.tolist(), voxel_mm=voxel_mm, grid=grid.tolist(), aligned=aligned)


def with_inputs(run: Run, model: str, scans: pd.DataFrame) -> pd.DataFrame:
    """Those of the scans that the network can take, with the stored folder of each `input`."""
    special = {DENSENET: _resized_scans, AUDITED: _preprocessed_scans}
    folders = special[model](run) if model in special else run.scans.folder
    return scans.assign(input=folders.reindex(scans.index)).dropna(subset="input")


@once_per_run
def _resized_scans(run: Run) -> pd.Series:
    form = input_form(run, DENSENET)
    scans = run.scans.dropna(subset="pose") if form.aligned else run.scans

    def store(scan: Any) -> Path:
        files = {"image": scan.image, "segmentation": scan.segmentation, "mask": scan.mask}
        pose = scan.pose if form.aligned else None
        return run.store.job(_resized_scan, files=files, pose=pose, form=form)

    folders = run.store.map(store, list(scans.itertuples()), description="Aligning scans")
    return pd.Series(folders, scans.index)


def _resized_scan(folder: Path, files: dict[str, Any], pose: list | None, form: InputForm) -> None:
    matrix = np.array(pose) if pose else None
    densenet_input(read_scan(**files), matrix, form.grid or (), form.box).save(folder / INPUT)


@once_per_run
def _preprocessed_scans(run: Run) -> pd.Series:
    audit, scans = run.study.audit, run.scans_in(0, "test")
    if not audit or audit.maps:
        return scans.folder
    root = Path(audit.root)
    code = audit.preprocess and source_file(audit.preprocess, root)

    def store(scan: Any) -> Path:
        files = {"image": scan.image, "segmentation": scan.segmentation, "mask": scan.mask}
        return run.store.job(
            _preprocessed_scan,
            files=files,
            raw=scan.raw,
            name=audit.preprocess,
            code=code,
            unkeyed={"root": root},
        )

    # One at a time, since the user's code need not be safe in threads.
    folders = run.store.map(store, list(scans.itertuples()), description="Preprocessing", at_most=1)
    return pd.Series(folders, scans.index)


def _preprocessed_scan(
    folder: Path,
    files: dict[str, Any],
    raw: Path | None,
    name: str | None,
    code: Path | None,
    root: Path,
) -> None:
    """A model takes a raw scan as it was given, though its regions are in the template's world."""
    scan = read_scan(**files)
    pose = np.loadtxt(files["image"].with_name("to_template.txt")) if raw else np.eye(4)
    scan = replace(scan, affine=np.linalg.inv(pose) @ scan.affine)
    seen = as_preprocessed(raw or files["image"], scan, imported(name, root) if name else None)
    replace(seen, affine=pose @ seen.affine).save(folder / INPUT, np.float32)
