"""Skull stripping with deepbet, and bias correction with N4."""

from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from deepbet import BrainExtraction

from adlib.data.images import Volume, bounding_box
from adlib.data.preparation.itk import from_itk, to_itk
from adlib.errors import InputError

_BRAIN_LITRES = 0.6, 2.5
_BIAS_STEP_MM = 4


def corrected_brain(head: Volume, name: Path) -> Volume:
    """The bias-corrected brain, cropped. It is positive inside its mask and 0 outside."""
    data = head.data.astype(np.float32)
    floor, ceiling = np.percentile(data[::2, ::2, ::2], [1, 99])
    no_brain = f"{name}: no whole brain was found in it. Give a T1-weighted scan of a whole head"
    if floor == ceiling:
        raise InputError(f"{no_brain}.")
    # N4 takes logarithms, so the background must be just above 0, whatever the scan's scale.
    data = np.maximum((data - floor) / (ceiling - floor), 1e-3)
    try:
        _, found, millilitres = BrainExtraction(no_gpu=True).run(nib.Nifti1Image(data, head.affine))
    except (AssertionError, ValueError):  # how deepbet fails on an empty mask
        raise InputError(f"{no_brain}.") from None
    if not _BRAIN_LITRES[0] < millilitres / 1000 < _BRAIN_LITRES[1]:
        raise InputError(f"{no_brain}, with its voxel sizes in mm (found {millilitres:.0f} ml).")
    mask = np.asarray(found.dataobj) > 0
    box = bounding_box(mask, np.ceil(2 * _BIAS_STEP_MM / head.spacing).astype(int))
    return _without_bias(Volume(data * mask, head.affine).crop(box))


def _without_bias(brain: Volume) -> Volume:
    """The field is fitted inside the brain, where the scalp cannot pull on it."""
    image = to_itk(brain)
    coarse = sitk.Shrink(image, [max(round(_BIAS_STEP_MM / step), 1) for step in brain.spacing])
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30] * 3)
    n4.Execute(coarse, coarse > 0.01)
    return Volume(brain.data / np.exp(from_itk(n4.GetLogBiasFieldAsImage(image))), brain.affine)
