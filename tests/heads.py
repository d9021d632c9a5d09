"""Real whole heads, saved in other ways, and how well their prepared regions match their own."""

import nibabel as nib
import numpy as np
from nibabel.processing import resample_from_to
from scipy.spatial.transform import Rotation

PAIRS = {"hippocampus": (17, 53), "lateral ventricle": (4, 43), "inferior lateral": (5, 44)}
TARGETS = [0.75, 0.85, 0.4]


def heads(shared):
    return sorted(shared.glob("data/*/*/mri"))


def labels_of(mri):
    return nib.load(next(mri.glob("aparc*")))


def save_turned(mri, path, degrees=(0, 0, 0), axes="LIA"):
    """Tilt the head within its voxel grid, and return its labels where they now lie."""
    turn = nib.affines.from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix())
    image, labels = nib.load(mri / "orig.mgz"), labels_of(mri)
    moved = nib.Nifti1Image(image.get_fdata(dtype=np.float32), turn @ image.affine)
    if any(degrees):
        moved = resample_from_to(moved, image, order=1)
    order = nib.io_orientation(moved.affine), nib.orientations.axcodes2ornt(axes)
    moved.as_reoriented(nib.orientations.ornt_transform(*order)).to_filename(path)
    return nib.Nifti1Image(np.asarray(labels.dataobj, np.int16), turn @ labels.affine)


def dice(prepared, truth):
    """For each of PAIRS, the mean over the two sides, on the grid of `truth`."""
    found = nib.load(prepared / "segmentation.nii.gz")
    back = np.linalg.inv(np.loadtxt(prepared / "to_template.txt")) @ found.affine
    found = resample_from_to(nib.Nifti1Image(np.asarray(found.dataobj), back), truth, order=0)
    a, b = np.asarray(found.dataobj), np.asarray(truth.dataobj)
    sides = [
        [2 * np.sum((a == i) & (b == i)) / (np.sum(a == i) + np.sum(b == i)) for i in pair]
        for pair in PAIRS.values()
    ]
    return np.mean(sides, axis=1)
