"""Volumes as SimpleITK images.

ITK calls its world LPS, but only its file readers care. No file passes through it here, so every
coordinate stays RAS.
"""

import numpy as np
import SimpleITK as sitk

from adlib.data.images import Volume

# A line search warns whenever it tries a step too far. What counts is the registration's score.
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def to_itk(volume: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(volume.data.T, np.float32))
    image.SetSpacing(volume.spacing.tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    image.SetDirection((volume.affine[:3, :3] / volume.spacing).ravel().tolist())
    return image


def from_itk(image: sitk.Image) -> np.ndarray:
    """(X, Y, Z), or (3, X, Y, Z) for a field of vectors."""
    return sitk.GetArrayFromImage(image).T


def is_the_scans_fault(error: RuntimeError) -> bool:
    """ITK raises the same error when it runs out of memory, which another try could cure."""
    return "SimpleITK" in str(error) and "alloc" not in str(error)
