"""Tiny invented heads: a block of regions, in which AD darkens both hippocampi."""

import nibabel as nib
import numpy as np
import pandas as pd
import torch
import yaml

from adlib.models.resnet import ResNet10

# From left to right, the block's two halves.
LEFT = [2, 4, 10, 12, 17, 18, 1024, 1028, 1030]
RIGHT = [41, 43, 49, 51, 53, 54, 2024, 2028, 2030]


def phantom(rng, is_ad):
    block = np.array([LEFT, RIGHT], dtype=np.int16).reshape(2, 3, 3)
    labels = np.pad(np.kron(block, np.ones((8, 6, 5), np.int16)), ((3, 2), (2, 4), (3, 3)))
    image = 100 - 40 * is_ad * np.isin(labels, [17, 53]) + rng.normal(0, 5, labels.shape)
    return image.astype(np.float32), labels


def stats_text(image, labels):
    ids = np.unique(labels)[1:]
    rows = [
        f"{i + 1} {label} {(labels == label).sum()} {(labels == label).sum() + 0.5} name "
        f"{image[labels == label].mean():.4f}\n"
        for i, label in enumerate(ids)
    ]
    header = (
        f"# NRows {len(ids)}\n# ColHeaders Index SegId NVoxels Volume_mm3 StructName normMean\n"
    )
    return header + "".join(rows)


def write_scan(folder, rng, is_ad, voxel_mm=3.0):
    image, labels = phantom(rng, is_ad)
    for part in ("mri", "stats"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    mask = (labels > 0).astype(np.uint8)
    for name, data in {"orig_nu": image, "aparc.DKTatlas+aseg.deep": labels, "mask": mask}.items():
        nib.save(nib.MGHImage(data, np.diag([voxel_mm] * 3 + [1])), folder / f"mri/{name}.mgz")
    (folder / "stats/aseg+DKT.stats").write_text(stats_text(image, labels))


def write_cohort(folder, prefix, people, voxel_mm=3.0):
    """Odd people have AD, and every fourth has a second visit."""
    rng, rows = np.random.default_rng(list(prefix.encode())), []
    for number in range(people):
        for visit in range(2 if number % 4 == 0 else 1):
            person, session = f"{prefix}{number:03d}", f"M{visit}"
            write_scan(folder / f"scans/{person}_{session}", rng, number % 2, voxel_mm)
            rows.append([person, session, ["CN", "AD"][number % 2], 60 + number + visit, "F"])
    columns = ["participant_id", "session_id", "diagnosis", "age", "sex"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / f"{prefix}.csv", index=False)
    return {"table": f"{prefix}.csv", "fastsurfer": "scans/{participant_id}_{session_id}"}


def write_study(folder, people=12, voxel_mm=3.0, **settings):
    study = {
        "name": "Phantoms",
        "bootstrap": 100,
        "training": {"epochs": 1},
        "explainers": {"methods": ["saliency"], "steps": 2},
        "controls": {"untrained": 1, "seeds": 1, "shuffled": False, "nulls": 99, "planted": 0},
        "cohorts": {"Clinic": write_cohort(folder, "zqx", people, voxel_mm)},
    }
    (folder / "study.yml").write_text(yaml.safe_dump(study | settings))
    return folder / "study.yml"


def edit_study(path, cohort=None, **settings):
    """Replace top-level settings, and keys of the cohort Clinic."""
    study = yaml.safe_load(path.read_text()) | settings
    if cohort:
        study["cohorts"]["Clinic"] |= cohort
    path.write_text(yaml.safe_dump(study, sort_keys=False))
    return path


def write_medicalnet(path, change=lambda tensors: None):
    """A checkpoint in MedicalNet's layout, with random weights."""
    torch.manual_seed(7)
    tensors = {f"module.{key}": value for key, value in ResNet10().trunk().items()}
    change(tensors)
    torch.save({"state_dict": tensors}, path)
    return tensors
