"""A first look at every image, from its header, and a choice of those to read in a quick check."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adlib.data.headers import read_header
from adlib.errors import Problems
from adlib.pipeline.scans import repeats
from adlib.progress import progress
from adlib.store import Store

# In voxels. Two cores read the first in about 20 s, and the second in 5.
_ALL_IF_UNDER, _SAMPLE = 2.5e9, 6e8
_OPENING_A_SCAN = 2e6


def survey(store: Store, scans: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """The scans whose headers are sound, with the `work` of reading each and its `voxel_mm3`."""
    found = {}
    for scan in progress(scans.itertuples(), "Reading headers", total=len(scans)):
        if facts := _survey(scan, problems):
            found[scan.Index] = facts
    columns = ["work", "voxel_mm3", "glimpse"]
    scans = scans.join(pd.DataFrame(found.values(), list(found), columns), how="inner")
    alike = scans[scans.glimpse.duplicated(keep=False)]
    inodes = pd.Series([(p.stat().st_dev, p.stat().st_ino) for p in alike.image], alike.index)
    digests = alike.image.groupby(inodes).transform(lambda paths: store.digest(paths.iloc[0]))
    problems.extend(repeats(alike.assign(digest=digests), "digest"))
    return scans.drop(columns="glimpse")


def _survey(scan: Any, problems: Problems) -> dict[str, Any] | None:
    paths = [path for path in (scan.segmentation, scan.image, scan.mask) if path]
    headers = []
    for path in paths:
        with problems.gather():
            (header := read_header(path)).check_length()
            headers.append(header)
    if len(headers) < len(paths):
        return None
    return {
        "work": _OPENING_A_SCAN + sum(header.voxels for header in headers),
        "voxel_mm3": abs(np.linalg.det(headers[0].affine)),
        "glimpse": _glimpse(scan.image),
    }


def _glimpse(path: Path) -> str:
    """Equal for copies of one file, and seldom for others."""
    with path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        return f"{size} {zlib.crc32(file.read(2**16))}"


def quick_sample(scans: pd.DataFrame) -> pd.DataFrame:
    """Every scan of a small study, or some from all through each cohort of a large one."""
    if scans.work.sum() <= _ALL_IF_UNDER:
        return scans
    step = int(np.ceil(scans.work.sum() / _SAMPLE))
    return scans[scans.groupby("cohort").cumcount() % step == 0]
