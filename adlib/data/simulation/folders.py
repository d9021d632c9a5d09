"""A simulated study on disk: FastSurfer folders, cohort tables and a study file."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
import yaml

from adlib.data import regions
from adlib.data.features import measure_stats
from adlib.data.images import Volume
from adlib.data.layout import SIMULATED
from adlib.data.simulation.people import EFFECTS, SEVERITY_SD, Effects, draw_person
from adlib.data.simulation.scanner import Images, Scanner, Simulator
from adlib.data.stats import MEASURES
from adlib.data.warps import WARP_FILE
from adlib.errors import InputError
from adlib.parallel import map_in_threads

DEMO_PEOPLE = 280


@dataclass(frozen=True)
class _Site:
    name: str
    role: str
    share_of_people: float
    share_with_ad: float
    scanner: Scanner


_SITES = (
    _Site("Sim-A", "internal", 0.5, 0.5, Scanner(contrast=1.0, blur_mm=0.5, noise=3.0, bias=0.10)),
    _Site("Sim-B", "internal", 0.3, 0.45, Scanner(contrast=1.1, blur_mm=0.7, noise=4.0, bias=0.15)),
    _Site("Sim-C", "external", 0.2, 0.4, Scanner(contrast=0.85, blur_mm=0.9, noise=5.0, bias=0.20)),
)


def simulate(
    folder: Path,
    *,
    people: int = DEMO_PEOPLE,
    seed: int = 0,
    voxel_mm: float = 2.0,
    effects: Effects = EFFECTS,
    severity_sd: float = SEVERITY_SD,
) -> Path:
    """Write two internal cohorts and an external one, and return the study file's path."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: this already holds files. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    simulator = Simulator(voxel_mm, effects)
    cohorts = {}
    for number, site in enumerate(_SITES):
        count = round(people * site.share_of_people)
        rng = np.random.default_rng([seed, number])
        has_ad = rng.permutation(count) < round(count * site.share_with_ad)
        write = partial(_write_person, folder / site.name, simulator, severity_sd, site)
        columns = range(1, count + 1), has_ad.tolist(), rng.spawn(count)
        written = map_in_threads(write, *columns, description=f"Simulating {site.name}")
        rows = [row for person in written for row in person]
        (folder / site.name / SIMULATED).write_text("These scans are of nobody: adlib made them.\n")
        pd.DataFrame(rows).to_csv(folder / f"{site.name}.csv", index=False)
        cohorts[site.name] = {
            "role": site.role,
            "simulated": True,
            "table": f"{site.name}.csv",
            "fastsurfer": f"{site.name}/{{participant_id}}_{{session_id}}",
        }
    study = {"name": "Simulated demo", "preset": "quick", "split": {"test": 0.3}}
    text = yaml.safe_dump(study | {"cohorts": cohorts}, sort_keys=False)
    (folder / "study.yml").write_text(text, encoding="utf-8")
    return folder / "study.yml"


def _write_person(
    folder: Path,
    simulator: Simulator,
    severity_sd: float,
    site: _Site,
    number: int,
    has_ad: bool,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    participant, diagnosis = f"{site.name.replace('-', '')}{number:04d}", "AD" if has_ad else "CN"
    person = draw_person(rng, diagnosis, simulator.effects, severity_sd)
    rows = []
    for visit, images in zip(person.visits, simulator.scan(person, site.scanner, rng), strict=True):
        _write_scan(folder / f"{participant}_{visit.session_id}", images, simulator.affine)
        rows.append(
            {
                "participant_id": participant,
                "session_id": visit.session_id,
                "diagnosis": diagnosis,
                "age": visit.age,
                "sex": person.sex,
            }
        )
    return rows


def _write_scan(folder: Path, images: Images, affine: np.ndarray) -> None:
    for part in ("mri", "stats"):
        (folder / part).mkdir(parents=True)
    to_conformed = nib.orientations.ornt_transform(
        *(nib.orientations.axcodes2ornt(codes) for codes in ("RAS", "LIA"))
    )
    for name, data in {
        "orig": images.original,
        "orig_nu": images.corrected,
        "mask": images.mask,
        "aparc.DKTatlas+aseg.deep": images.labels,
    }.items():
        nib.save(nib.MGHImage(data, affine).as_reoriented(to_conformed), folder / f"mri/{name}.mgz")
    images.warp.save(folder / "mri" / WARP_FILE)

    labels = Volume(images.labels.astype(np.uint16), affine)
    stats = measure_stats(Volume(images.corrected, affine), labels)
    lines = [
        "# Title Segmentation Statistics",
        "# generating_program adlib simulate (simulated data)",
        f"# VoxelVolume_mm3 {np.linalg.det(affine):g}",
        f"# NRows {len(stats)}",
        f"# ColHeaders Index SegId {' '.join(MEASURES[:2])} StructName {' '.join(MEASURES[2:])}",
    ]
    for index, (label, (name, count, volume, *intensity)) in enumerate(
        zip(regions.FASTSURFER_ROWS, stats.itertuples(), strict=True), start=1
    ):
        numbers = " ".join(f"{value:9.4f}" for value in intensity)
        lines.append(f"{index:3d} {label:4d} {count:7.0f} {volume:11.3f} {name:32s} {numbers}")
    (folder / "stats/aseg+DKT.stats").write_text("\n".join(lines) + "\n", encoding="utf-8")
