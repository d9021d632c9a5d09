"""A scan as a user's own model takes it: as it is stored, or through their own preprocessing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage

from adlib.data.images import Volume
from adlib.data.sampling import resample
from adlib.data.scans import Scan
from adlib.errors import InputError


def as_preprocessed(image: Path, scan: Scan, preprocess: Callable[[str], Any] | None) -> Scan:
    """The voxels stay in the order that they come in, and `scan`'s regions move to them."""
    try:
        result: Any = preprocess(str(image)) if preprocess else nib.load(image)
    except Exception as error:  # the user's code
        cause = error.__cause__ or error  # MONAI wraps a transform's error
        raise InputError(f"{image}: --preprocess failed on it. {str(cause)[:300]}") from error
    if getattr(result, "affine", None) is None:
        raise InputError(
            f"--preprocess returned a {type(result).__name__}. Return a MONAI MetaTensor or a "
            "nibabel image, whose affine says where each voxel lies."
        )
    array: Any = result.dataobj if isinstance(result, SpatialImage) else result
    data = np.asarray(array).astype(np.float32)
    data = data[0] if data.ndim == 4 and len(data) == 1 else data
    if data.ndim < 3 or data.size != np.prod(data.shape[:3]) or not np.isfinite(data).all():
        raise InputError(
            f"{image}: the model's input, shaped {data.shape}, is not one finite 3D volume."
        )
    grid = Volume(data.reshape(data.shape[:3]), np.asarray(result.affine).astype(float))
    labels, brain = (
        resample(Volume(a, scan.affine), grid, nearest=True) for a in (scan.labels, scan.brain)
    )
    if (seen := scan.share_of_brain(Volume(brain, grid.affine))) < 0.5:
        raise InputError(
            f"{image}: after --preprocess it covers only {seen:.0%} of the brain. Its affine must "
            "still give each voxel's place in the original scan's world."
        )
    return Scan(grid.data, labels, brain, grid.affine)
