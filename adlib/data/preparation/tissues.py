"""Tissue intensities: what regions look like in a T1 scan, and which region a voxel looks like.

Scans are brought to one scale, on which fluid is 0, cortex about 0.55 and white matter 1.
"""

import numpy as np
from scipy import ndimage
from sklearn.cluster import KMeans

from adlib.data import regions
from adlib.data.images import MAX_LABEL, Volume, bounding_box

_GREY = 0.55
_TYPICAL = {
    "Thalamus": 0.82,
    "Caudate": 0.65,
    "Putamen": 0.75,
    "Pallidum": 0.95,
    "Accumbens-area": 0.6,
    "VentralDC": 0.88,
    "Hippocampus": _GREY,
    "Amygdala": _GREY,
    "Cerebellum-Cortex": _GREY,
    "Cerebellum-White-Matter": 0.9,
}
_TISSUES = [
    (regions.CORTEX, _GREY),
    (regions.WHITE_MATTER, 1.0),
    ([16], 0.88),  # the brain stem
    *((regions.ids_of(name), level) for name, level in _TYPICAL.items()),
]
_VENTRICLES = regions.ids_of("Lateral-Ventricle", "Inf-Lat-Vent")
_WHITE = regions.ids_of("Cerebral-White-Matter")
# How far the registration may have missed, and how far a voxel may be from its region's level.
# A ventricle's wall is part fluid and part white matter, so its range is wider.
_PLACE_SD_MM, _LEVEL_SD, _VENTRICLE_SD = 1.25, 0.14, 0.2


def typical_levels() -> np.ndarray:
    """An intensity for each label."""
    levels = np.full(MAX_LABEL + 1, _GREY, np.float32)
    levels[[0, *regions.FLUID]] = 0
    for labels, level in _TISSUES:
        levels[labels] = level
    return levels


def measured_levels(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """As `typical_levels`, but each tissue's median in this scan."""
    image, labels, levels = image[::2, ::2, ::2], labels[::2, ::2, ::2], typical_levels()
    solid = image > _GREY / 2
    image, labels = image[solid], labels[solid]
    for tissue, _ in _TISSUES:
        if (values := image[np.isin(labels, tissue)]).size:
            levels[tissue] = np.median(values)
    return levels


def painted(labels: Volume, levels: np.ndarray) -> Volume:
    """The T1 scan that these regions would give."""
    return Volume(ndimage.gaussian_filter(levels[labels.data], 0.7 / labels.spacing), labels.affine)


def on_tissue_scale(brain: Volume) -> Volume:
    values = brain.data[brain.data > 0]
    values = values[:: len(values) // 100_000 + 1]
    values = np.minimum(values, np.percentile(values, 99))[:, None]  # vessels are not a tissue
    start = np.percentile(values, [5, 45, 85])[:, None]
    fluid, grey, white = np.sort(KMeans(3, init=start).fit(values).cluster_centers_[:, 0])
    scaled = np.interp(brain.data, [fluid, grey, white, 1.2 * white], [0, _GREY, 1, 1.2])
    return Volume(scaled.astype(np.float32), brain.affine)


def refine(labels: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Give each 1 mm voxel its most probable region, with the registered labels as the prior."""
    levels = measured_levels(image, labels)
    refined, best = np.zeros_like(labels), np.zeros_like(image)
    margin = int(4 * _PLACE_SD_MM) + 1
    boxes = [tuple(slice(0, size) for size in labels.shape), *ndimage.find_objects(labels)]
    for label, tight in enumerate(boxes):
        if tight is None:
            continue
        box = tuple(slice(max(axis.start - margin, 0), axis.stop + margin) for axis in tight)
        prior = ndimage.gaussian_filter((labels[box] == label).astype(np.float32), _PLACE_SD_MM)
        error = image[box] - levels[label]
        if label in _WHITE:
            error = np.minimum(error, 0)  # nothing is brighter
        error /= _VENTRICLE_SD if label in _VENTRICLES else _LEVEL_SD
        posterior = prior * (np.exp(-(error**2) / 2) + 1e-4)
        wins = posterior > best[box]
        best[box][wins], refined[box][wins] = posterior[wins], label
    box = bounding_box(np.isin(refined, _VENTRICLES), 4)
    _clear_ventricle_walls(refined[box], image[box])
    return refined


def _clear_ventricle_walls(labels: np.ndarray, image: np.ndarray) -> None:
    """A voxel that is half fluid and half white matter looks grey, and swells the hippocampus."""
    grey = ~np.isin(labels, [0, *_WHITE, *regions.FLUID])
    thin = grey & ~ndimage.binary_opening(grey, ndimage.generate_binary_structure(3, 2))
    ventricle, white = (
        ndimage.maximum_filter(labels * np.isin(labels, kind), 3) for kind in (_VENTRICLES, _WHITE)
    )
    wall = thin & (ventricle > 0) & (white > 0)
    labels[wall] = np.where(image < 0.5, ventricle, white)[wall]
