"""Maps in template space: each explainer's mean by diagnosis, and the cohort's own atrophy."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from adlib.data.images import Volume, as_nifti
from adlib.data.sampling import resample
from adlib.data.template import GRID, brain_mask
from adlib.data.warps import WARP_GRID, Warp
from adlib.focus.morphometry import agreement, design, group_difference
from adlib.focus.reduction import read_map
from adlib.pipeline import raw
from adlib.pipeline.cross_cohort import FEWEST_PEOPLE
from adlib.pipeline.maps import Maps, stored
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.warps import can_register, registered, whole_brains
from adlib.progress import progress

SMOOTHING_MM = 6
BLOB = "central_blob"
_AGREEMENT = ["model", "data", "method", "diagnosis", "people", "correlation", "overlap"]


def why_no_group_maps(run: Run) -> str:
    """Empty if the study has them."""
    if not run.study.lead:
        return "This study trains no network, so it has no maps to average."
    if whole_brains(run).empty:
        return "These scans are not of whole, labelled brains, so they have no common space."
    if not can_register(run):
        return f"Registering these scans needs SimpleITK and deepbet. {raw.INSTALL}."
    counts = registered(run).dropna(subset="warp").diagnosis.value_counts()
    if counts.reindex(["AD", "CN"], fill_value=0).min() < FEWEST_PEOPLE:
        return (
            f"Fewer than {FEWEST_PEOPLE} people of one diagnosis were registered to the template."
        )
    return ""


def _in_brain(values: np.ndarray) -> Volume:
    data = np.zeros(GRID.data.shape, np.float32)
    data[brain_mask()] = values
    return Volume(data, GRID.affine)


@once_per_run
def mean_maps(run: Run) -> pd.DataFrame:
    """The lead network's `map` for each `method` and `diagnosis` with enough `people`."""
    scans, rows = registered(run).dropna(subset="warp"), []
    lead = str(run.study.lead)
    kept = {method: stored(run, Maps(lead, method)) for method in run.study.methods_of(lead)}
    for diagnosis, people in scans.join(pd.DataFrame(kept), how="inner").groupby("diagnosis"):
        maps = [row.dropna().to_dict() for _, row in people[list(kept)].iterrows()]
        folder = run.store.job(_mean_maps, warps=people.warp, maps=maps)
        rows += [
            {"method": method, "diagnosis": diagnosis, "people": count}
            | {"map": _in_brain(np.load(folder / f"{method}.npy"))}
            for method, count in people[list(kept)].count().items()
            if count >= FEWEST_PEOPLE
        ]
    return pd.DataFrame(rows, columns=["method", "diagnosis", "people", "map"])


def _mean_maps(folder: Path, warps: pd.Series, maps: list[dict[str, tuple[Path, int]]]) -> None:
    voxels = np.array(np.nonzero(brain_mask()))
    totals: dict[str, np.ndarray] = {}
    for warp, own in zip(progress(warps, "Group maps"), maps, strict=True):
        points = Warp.load(warp).at(voxels, GRID.affine)
        for method, place in own.items():
            values = np.nan_to_num(read_map(*place)[0].sample(points, np.eye(4)))
            totals[method] = totals.get(method, 0) + values.astype(float)
    for method, total in totals.items():
        np.save(folder / f"{method}.npy", total / sum(method in own for own in maps))


def atrophy_design(run: Run) -> pd.DataFrame:
    scans = registered(run).dropna(subset="warp")
    sex = scans.sex.map({"F": 0, "M": 1})
    covariates = pd.DataFrame({"age": scans.age, "sex": sex, "head size": np.log(scans.head_mm3)})
    cohorts = pd.get_dummies(scans.cohort, prefix="cohort", drop_first=True)
    return design(scans.diagnosis == "AD", covariates.join(cohorts))


@once_per_run
def atrophy(run: Run) -> dict[str, Volume]:
    """AD's local volume against CN's, as a `percent` difference and as its `t`."""
    columns = atrophy_design(run)
    folder = run.store.job(_atrophy, warps=registered(run).warp[columns.index], columns=columns)
    return {name: _in_brain(np.load(folder / f"{name}.npy")) for name in ("percent", "t")}


def _atrophy(folder: Path, warps: pd.Series, columns: pd.DataFrame) -> None:
    sigma = SMOOTHING_MM / 2.355 / WARP_GRID.spacing
    maps = (
        ndimage.gaussian_filter(Warp.load(warp).log_jacobian().data, sigma)
        for warp in progress(warps, "Atrophy")
    )
    effect, t = group_difference(columns, maps)
    for name, values in {"percent": 100 * np.expm1(effect), "t": t}.items():
        np.save(
            folder / f"{name}.npy", resample(Volume(values, WARP_GRID.affine), GRID)[brain_mask()]
        )


@once_per_run
def agreements(run: Run) -> pd.DataFrame:
    """Each mean map against the size of the atrophy's t, and then a map that needs no model."""
    if why_no_group_maps(run):
        return pd.DataFrame(columns=_AGREEMENT)
    inside = brain_mask()
    reference, voxels = np.abs(atrophy(run)["t"].data[inside]), np.argwhere(inside)
    rows = [
        run.study.names(str(run.study.lead)) | row | agreement(row["map"].data[inside], reference)
        for row in mean_maps(run).to_dict("records")
    ]
    blob = -np.linalg.norm(voxels - voxels.mean(axis=0), axis=1)
    rows.append({"method": BLOB} | agreement(blob, reference))
    return pd.DataFrame(rows, columns=_AGREEMENT).astype({"people": "Int64"})


def export_maps(run: Run) -> None:
    run.outputs.write(map_files(run), replacing=["maps"])


@once_per_run
def map_files(run: Run) -> dict[str, bytes]:
    volumes = {}
    if not why_no_group_maps(run):
        volumes = {f"{row.method}_{row.diagnosis}": row.map for row in mean_maps(run).itertuples()}
        volumes |= {f"atrophy_{name}": volume for name, volume in atrophy(run).items()}
    label = f"adlib group map, {run.study.source} data"
    return {
        f"maps/{name}.nii.gz": gzip.compress(as_nifti(volume, label).to_bytes(), 1, mtime=0)
        for name, volume in volumes.items()
    }
