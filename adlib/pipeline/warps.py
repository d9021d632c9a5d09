"""A warp from the template for each person: the scan's own, or one from registering its regions."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from adlib.code_digest import versions
from adlib.data.warps import WARP_FILE
from adlib.pipeline.raw import EXTRA, has_extra
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.scans import stored_labels


def whole_brains(run: Run) -> pd.DataFrame:
    """The internal cohorts' first scans that can be placed in template space."""
    scans = run.scans
    return scans[(scans.role == "internal") & scans.first_scan & scans.pose.notna()]


def can_register(run: Run) -> bool:
    """Whether the study has a use for warps, and either has them or can make them."""
    return bool(run.study.lead) and (has_extra() or whole_brains(run).warp.notna().all())


@once_per_run
def registered(run: Run) -> pd.DataFrame:
    """`whole_brains`, with a `score` for a registration, and no `warp` if that failed."""
    scans = whole_brains(run)
    lacking, libraries = scans[scans.warp.isna()], versions(EXTRA)

    def register(stored: Path) -> dict[str, Any]:
        folder = run.store.job(_registration, scan=stored, libraries=libraries)
        warp = folder / WARP_FILE
        score = json.loads((folder / "score.json").read_bytes())
        return {"warp": warp if warp.exists() else None, "score": score}

    rows = run.store.map(register, list(lacking.folder), description="Registering scans")
    run.store.remember_digests()
    found = pd.DataFrame(rows, lacking.index, ["warp", "score"])
    return scans.assign(warp=scans.warp.combine_first(found.warp), score=found.score)


def _registration(folder: Path, scan: Path, libraries: dict[str, str]) -> None:
    from adlib.data.preparation.itk import is_the_scans_fault
    from adlib.data.preparation.registration import LOWEST_SCORE, register_labels

    try:
        registration = register_labels(stored_labels(scan))
    except RuntimeError as error:
        if not is_the_scans_fault(error):
            raise
        (folder / "score.json").write_text("0")
        return
    if registration.score >= LOWEST_SCORE:
        registration.warp().save(folder / WARP_FILE)
    (folder / "score.json").write_text(json.dumps(registration.score))
