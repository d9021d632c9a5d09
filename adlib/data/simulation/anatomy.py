"""The one brain that every simulated person starts from: the template, aged and relabelled."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from adlib.data import regions
from adlib.data.images import Volume, bounding_box
from adlib.data.template import as_fastsurfer, read_atlas, read_template

_MARGIN_MM = 16

# Intensities on FastSurfer's scale.
CSF, GREY, WHITE, SCALP = 25.0, 70.0, 105.0, 90.0
# The atlas is of young adults. These are an elderly person's volumes, in mm³ of template space.
_ELDERLY_VENTRICLE, _ELDERLY_TEMPORAL_HORN = 17_000, 1_000


@dataclass(frozen=True)
class Anatomy:
    """Arrays at 1 mm. `cavity` is the inside of the skull."""

    image: np.ndarray
    labels: np.ndarray
    cavity: np.ndarray
    affine: np.ndarray


@cache
def elderly_anatomy() -> Anatomy:
    template = read_template()
    template = template.crop(bounding_box(template.data > 0, _MARGIN_MM))
    atlas = np.nan_to_num(read_atlas().on_grid(template, order=0)).astype(np.uint16)
    labels = _with_elderly_ventricles(as_fastsurfer(atlas))
    outside = ndimage.distance_transform_edt(
        ~ndimage.binary_fill_holes((template.data > 0) | (labels > 0))
    )
    cavity = outside <= 2
    image = np.where(cavity, _tissue(template, labels), SCALP * ((outside > 7) & (outside <= 11)))
    return Anatomy(image.astype(np.float32), labels, cavity, template.affine)


def _with_elderly_ventricles(labels: np.ndarray) -> np.ndarray:
    """Widen the ventricles into white matter, and open a temporal horn beside each hippocampus."""
    labels = labels.copy()

    def grow(label: int, volume: int, remoteness: np.ndarray, white: int) -> None:
        donors = np.flatnonzero(labels == white)
        nearest = np.argsort(remoteness.ravel()[donors], kind="stable")
        labels.flat[donors[nearest[: volume - np.count_nonzero(labels == label)]]] = label

    def distance(label: int) -> np.ndarray:
        return ndimage.gaussian_filter(ndimage.distance_transform_edt(labels != label), 1)

    structures = "Cerebral-White-Matter", "Lateral-Ventricle", "Inf-Lat-Vent", "Hippocampus"
    for outward, white, ventricle, horn, hippocampus in zip(
        (-1, 1), *(regions.PAIRS[name] for name in structures), strict=True
    ):
        from_hippocampus = distance(hippocampus)
        towards_side, _, upwards = np.gradient(from_hippocampus)
        on_upper_outer_face = outward * towards_side + 0.5 * upwards > 0.5
        grow(horn, _ELDERLY_TEMPORAL_HORN, from_hippocampus + 99 * ~on_upper_outer_face, white)
        grow(ventricle, _ELDERLY_VENTRICLE, distance(ventricle), white)
    return labels


def _tissue(template: Volume, labels: np.ndarray) -> np.ndarray:
    """The template's texture, sharpened towards the atlas so that image and labels agree."""
    white = np.isin(labels, regions.WHITE_MATTER)
    cortex = np.isin(labels, regions.CORTEX)
    fluid = np.isin(labels, regions.FLUID)
    levels = [np.median(template.data[tissue]) for tissue in (cortex, white)]
    texture = np.maximum(GREY + (template.data - levels[0]) * (WHITE - GREY) / np.ptp(levels), CSF)
    typical = np.select([white, cortex, labels == 0], [WHITE, GREY, CSF], texture)
    return np.where(fluid, CSF, (texture + typical) / 2)
