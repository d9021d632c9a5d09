"""The atlas as it is carried onto scans."""

from functools import cache

import numpy as np
from scipy import ndimage

from adlib.data import regions
from adlib.data.images import Volume, bounding_box, empty_grid
from adlib.data.sampling import resample
from adlib.data.template import as_fastsurfer, read_atlas

# The atlas's brain, and room for a scan's to differ from it.
WORK_GRID = empty_grid((160, 200, 168), 1.0, (-80, -116, -80))
_TOP_OF_TEMPORAL_HORN_MM = -4


@cache
def carried_atlas() -> Volume:
    """FastSurfer's regions, less the choroid plexus, which counts as the ventricle that it fills.

    The atlas is of young adults, whose temporal horns are closed. A registration can widen a
    thin horn but cannot open one, so the hippocampus gives up its outermost layer: to the horn
    on its outer face, and on its lower face to the white matter that parts it from the cortex.
    """
    atlas = read_atlas()
    labels = resample(Volume(as_fastsurfer(atlas.data), atlas.affine), WORK_GRID, nearest=True)
    heights = np.arange(labels.shape[2]) + WORK_GRID.affine[2, 3]
    low = np.broadcast_to(heights < _TOP_OF_TEMPORAL_HORN_MM, labels.shape)
    names = "Cerebral-White-Matter Lateral-Ventricle Inf-Lat-Vent choroid-plexus Hippocampus"
    for outward, white, ventricle, horn, plexus, hippocampus in zip(
        (-1, 1), *(regions.PAIRS[name] for name in names.split()), strict=True
    ):
        labels[(labels == plexus) & low] = horn
        labels[labels == plexus] = ventricle
        box = bounding_box(labels == hippocampus, 6)
        inside = labels[box] == hippocampus
        distance = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
        distance = ndimage.gaussian_filter(distance, 1)
        right, forwards, up = np.gradient(distance)
        rind = inside & (distance > -1.2)
        labels[box][rind & (up < -0.4)] = white
        labels[box][rind & low[box] & (outward * right + 0.3 * (forwards + up) > 0.5)] = horn
    return Volume(labels, WORK_GRID.affine)
