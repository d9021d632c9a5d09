"""A raw T1 scan, through every step to the files that `adlib prepare` writes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from adlib.data.aligned import scaled_on, without_aliasing
from adlib.data.images import Volume, as_nifti, bounding_box
from adlib.data.layout import ATLAS_BASED, PREPARED
from adlib.data.pose import rigid_pose
from adlib.data.preparation import tissues
from adlib.data.preparation.atlas import WORK_GRID
from adlib.data.preparation.brain import corrected_brain
from adlib.data.preparation.itk import is_the_scans_fault
from adlib.data.preparation.registration import LOWEST_SCORE, register_brain
from adlib.data.sampling import resample
from adlib.data.scans import Scan, read_head
from adlib.data.template import FINE_GRID, GRID
from adlib.data.warps import WARP_FILE, Warp
from adlib.errors import InputError


@dataclass(frozen=True)
class Prepared:
    """`scan` is at 1 mm in the template's world. `to_template` took the input there."""

    scan: Scan
    to_template: np.ndarray
    warp: Warp
    score: float

    @property
    def fault(self) -> str | None:
        if self.score >= LOWEST_SCORE:
            return None
        return (
            f"its registration failed, with a score of {self.score:.2f} where {LOWEST_SCORE} is "
            "needed. Check that it is T1-weighted, holds a whole brain and is oriented as its "
            "header says."
        )

    def save(self, folder: Path) -> None:
        scan = self.scan
        images = {
            "t1.nii.gz": as_nifti(Volume(scaled_on(scan, GRID).image, GRID.affine)),
            PREPARED["image"]: as_nifti(Volume(scan.image / scan.image.max(), scan.affine)),
            PREPARED["segmentation"]: as_nifti(
                Volume(scan.labels.astype(np.int16), scan.affine), ATLAS_BASED
            ),
        }
        for name, image in images.items():
            image.to_filename(folder / name)
        np.savetxt(folder / "to_template.txt", self.to_template, fmt="%.10f")
        self.warp.save(folder / WARP_FILE)


def prepare(path: Path) -> Prepared:
    head = read_head(path)
    try:
        brain = without_aliasing(corrected_brain(head, path), 1.0)
        registration = register_brain(brain)
    except RuntimeError as error:
        if not is_the_scans_fault(error):
            raise
        raise InputError(
            f"{path}: ITK could not register it. {str(error).splitlines()[-1]}"
        ) from None
    pose = rigid_pose(registration.labels_on(WORK_GRID.moved(registration.affine)))
    if pose is None:
        raise InputError(f"{path}: the atlas does not fit it. Give a T1-weighted whole head.")

    grid = FINE_GRID.moved(np.linalg.inv(pose))
    inside = resample(Volume(brain.data > 0, brain.affine), grid, nearest=True)
    image, labels = resample(brain, grid) * inside, registration.labels_on(grid).data
    box = bounding_box(inside | (labels > 0))
    scaled = tissues.on_tissue_scale(Volume(image[box], FINE_GRID.affine))
    labels[box] = tissues.refine(labels[box], scaled.data) * inside[box]
    return Prepared(
        Scan(image, labels, inside, FINE_GRID.affine),
        pose,
        Warp(apply_affine(pose, registration.warp().points)),
        registration.score,
    )
