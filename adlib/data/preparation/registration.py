"""Registering a brain to the atlas: an affine transform, then demons.

The scan is matched to an image painted from the atlas's own regions, not to the template's T1, so
that what is aligned are the very edges that will be carried over.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec

from adlib.data.images import Volume
from adlib.data.pose import affine_from_template
from adlib.data.preparation import tissues
from adlib.data.preparation.atlas import WORK_GRID, carried_atlas
from adlib.data.preparation.itk import from_itk, to_itk
from adlib.data.sampling import resample
from adlib.data.template import read_template
from adlib.data.warps import WARP_GRID, Warp, template_points

# Iterations at each voxel size, in mm.
_SCHEDULE = {8: 30, 4: 60, 2: 50, 1: 10}
_SMOOTHING_VOXELS = 1.5
# Heads nod far more than they turn or roll, and a search from upright alone can miss.
_STARTING_PITCHES = np.radians([-40, -20, 0, 20, 40])
# Below this correlation with the registered atlas, a registration has failed. Whole real heads
# score about 0.9, one that lacks its top 0.79, and one with a wrong header or contrast 0.5 to 0.6.
LOWEST_SCORE = 0.8


@dataclass(frozen=True)
class Registration:
    """`affine` takes the template's world to the scan's, and `field` moves points before that.

    The scan's point `affine @ p` is the atlas's `p + field(p)`. `score` is the correlation, inside
    the brain, between the scan and the registered atlas.
    """

    affine: np.ndarray
    field: sitk.Image
    score: float

    def labels_on(self, grid: Volume) -> Volume:
        """The atlas's regions on a grid in the scan's world."""
        return Volume(_carried(self.field, grid.moved(np.linalg.inv(self.affine))), grid.affine)

    def warp(self) -> Warp:
        coarse = sitk.BinShrink(self.field, [round(2 / self.field.GetSpacing()[0])] * 3)
        inverse = sitk.InvertDisplacementField(coarse, 40, 0.1, 0.001, False)
        shifts = from_itk(sitk.Resample(inverse, to_itk(WARP_GRID)))
        return Warp(apply_affine(self.affine, template_points() + np.moveaxis(shifts, 0, -1)))


def register_brain(brain: Volume) -> Registration:
    """For a bias-corrected brain."""
    return _demons(tissues.on_tissue_scale(brain), _affine(brain), finest_mm=1)


def register_labels(labels: Volume) -> Registration:
    """For a scan that has its own regions, and needs only a warp."""
    image = tissues.painted(labels, tissues.typical_levels())
    return _demons(image, affine_from_template(labels), finest_mm=2)


def _affine(brain: Volume) -> np.ndarray:
    fixed, moving = (
        sitk.BinShrink(to_itk(volume), [max(round(2 / step), 1) for step in volume.spacing])
        for volume in (read_template(), brain)
    )

    def fit(transform: sitk.Transform, shrink: list[int], iterations: int) -> float:
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsCorrelation()
        method.SetOptimizerAsConjugateGradientLineSearch(
            1, iterations, 1e-5, 5, lineSearchMaximumIterations=6, maximumStepSizeInPhysicalUnits=2
        )
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetInterpolator(sitk.sitkLinear)
        method.SetShrinkFactorsPerLevel(shrink)
        method.SetSmoothingSigmasPerLevel(shrink)
        method.SetInitialTransform(transform, inPlace=True)
        method.Execute(fixed, moving)
        return method.GetMetricValue()

    def pitched(angle: float) -> sitk.Similarity3DTransform:
        start = sitk.Similarity3DTransform(0.9, (1, 0, 0), angle)  # the template is large
        moments = sitk.CenteredTransformInitializerFilter.MOMENTS
        return sitk.CenteredTransformInitializer(fixed, moving, start, moments)

    best = min(map(pitched, _STARTING_PITCHES), key=lambda start: fit(start, [4], 20))
    affine = sitk.AffineTransform(best.GetMatrix(), best.GetTranslation(), best.GetCenter())
    fit(affine, [4, 2], 60)
    return from_matvec(np.reshape(affine.GetMatrix(), (3, 3)), affine.TransformPoint((0, 0, 0)))


def _demons(image: Volume, affine: np.ndarray, finest_mm: int) -> Registration:
    placed = resample(image, WORK_GRID.moved(affine))
    fixed, moving = to_itk(Volume(placed, WORK_GRID.affine)), to_itk(_typical_atlas())
    field = sitk.Image([1, 1, 1], sitk.sitkVectorFloat64)
    for voxel_mm in (size for size in _SCHEDULE if size >= finest_mm):
        if voxel_mm == 1:  # by now the regions are near enough to learn this scan's own contrast
            levels = tissues.measured_levels(placed, _carried(field, WORK_GRID))
            moving = to_itk(tissues.painted(carried_atlas(), levels))
        target, source = (sitk.BinShrink(each, [voxel_mm] * 3) for each in (fixed, moving))
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(_SCHEDULE[voxel_mm])
        demons.SetStandardDeviations(_SMOOTHING_VOXELS)
        demons.SetMaximumRMSError(0)
        start = sitk.Resample(field, target, useNearestNeighborExtrapolator=True)
        field = demons.Execute(target, source, start)
    scan, fitted = from_itk(target), from_itk(sitk.Resample(source, _displacement(field)))
    inside = (scan > 0) | (fitted > 0)
    return Registration(affine, field, float(np.corrcoef(scan[inside], fitted[inside])[0, 1]))


@cache
def _typical_atlas() -> Volume:
    return tissues.painted(carried_atlas(), tissues.typical_levels())


def _carried(field: sitk.Image, grid: Volume) -> np.ndarray:
    atlas, transform = to_itk(carried_atlas()), _displacement(field)
    labels = sitk.Resample(atlas, to_itk(grid), transform, sitk.sitkNearestNeighbor)
    return from_itk(labels).astype(np.uint16)


def _displacement(field: sitk.Image) -> sitk.DisplacementFieldTransform:
    return sitk.DisplacementFieldTransform(sitk.Image(field))  # it empties the image it is given
