"""Maps that need no model. A network's map should beat them before it is called disease-focused."""

import numpy as np
from scipy import ndimage

from adlib.data.images import Volume
from adlib.data.scans import Scan

_BLOB_SD_MM = 30.0
_EDGE_SD_MM = 2.0
_OUTLINE_SD_MM = 5.0


def radius_mm(scan: Scan) -> np.ndarray:
    """Each voxel's distance from the centre of the brain."""
    spacing, centre = Volume(scan.brain, scan.affine).spacing, np.argwhere(scan.brain).mean(axis=0)
    return np.linalg.norm(
        (np.moveaxis(np.indices(scan.brain.shape), 0, -1) - centre) * spacing, axis=-1
    )


def blob(scan: Scan) -> np.ndarray:
    return np.exp(-((radius_mm(scan) / _BLOB_SD_MM) ** 2) / 2)


def edges(scan: Scan) -> np.ndarray:
    image = Volume(scan.image.astype(np.float32), scan.affine)
    return ndimage.gaussian_gradient_magnitude(image.data, _EDGE_SD_MM / image.spacing)


def outline(scan: Scan) -> np.ndarray:
    """Networks can read the edge of the skull stripping, and the entorhinal cortex lies on it."""
    spacing = Volume(scan.brain, scan.affine).spacing
    inside = ndimage.gaussian_filter(scan.brain.astype(np.float32), _OUTLINE_SD_MM / spacing)
    return inside * (1 - inside)


BASELINES = {"blob": blob, "edges": edges, "outline": outline}
