"""Where a segmented brain lies relative to the template, from the centres of its regions.

One rule serves raw scans and FastSurfer's, so a network cannot tell them apart by their pose.
"""

from functools import cache

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from adlib.data import regions
from adlib.data.images import Volume
from adlib.data.template import read_atlas

_FEWEST_REGIONS = 10
# Real brains miss the atlas's centres by 3 to 5 mm; one whose sides are swapped, by about 50.
_WORST_MISS_MM = 12.0
_WHOLE_BRAIN_MM = 90.0


def _centres(labels: Volume) -> pd.DataFrame:
    """World coordinates by label. Fluid is left out, since its shape follows the disease."""
    voxels = np.nonzero(labels.data)
    ids = labels.data[voxels]
    counts = np.bincount(ids)
    present = np.setdiff1d(np.flatnonzero(counts), regions.FLUID)
    sums = np.column_stack([np.bincount(ids, axis)[present] for axis in voxels])
    return pd.DataFrame(apply_affine(labels.affine, sums / counts[present, None]), present)


@cache
def _atlas_centres() -> pd.DataFrame:
    return _centres(read_atlas())


def _landmarks(labels: Volume) -> tuple[np.ndarray, np.ndarray]:
    own, atlas = _centres(labels).align(_atlas_centres(), join="inner", axis=0)
    return own.to_numpy(), atlas.to_numpy()


def rigid_pose(labels: Volume) -> np.ndarray | None:
    """The rigid 4×4 matrix from the scan's world to the template's.

    None for a slab, for too few regions, and for regions that are not arranged as a brain's are.
    `labels` must be cropped to the brain, or hold a whole one.
    """
    if min(labels.data.shape * labels.spacing) < _WHOLE_BRAIN_MM:
        return None
    own, atlas = _landmarks(labels)
    if len(own) < _FEWEST_REGIONS:
        return None
    start, end = own.mean(axis=0), atlas.mean(axis=0)
    own, atlas = own - start, atlas - end
    rotation = Rotation.align_vectors(atlas, own)[0].as_matrix()
    turned = own @ rotation.T
    miss = atlas - turned * np.sum(atlas * turned) / np.sum(turned**2)
    if np.sqrt(np.sum(miss**2) / len(miss)) > _WORST_MISS_MM:
        return None
    return from_matvec(rotation, end - rotation @ start)


def affine_from_template(labels: Volume) -> np.ndarray:
    """The least-squares 4×4 matrix from the template's world to the scan's."""
    own, atlas = _landmarks(labels)
    solution = np.linalg.lstsq(np.column_stack([atlas, np.ones(len(atlas))]), own)[0]
    return from_matvec(solution[:3].T, solution[3])
