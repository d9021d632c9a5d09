"""Finding each scan's files, in a FastSurfer or FreeSurfer folder or by name."""

from pathlib import Path

import nibabel as nib
import pandas as pd

from adlib.data.templates import fill
from adlib.data.warps import WARP_FILE
from adlib.errors import InputError, Problems
from adlib.study import Cohort, Study

KINDS = ("image", "segmentation", "mask", "stats")
UNCORRECTED = "orig.mgz"
SIMULATED = "SIMULATED.txt"  # marks a folder of simulated scans
# What `adlib prepare` writes for a study to read. The image is 0 outside the brain.
PREPARED = {
    "image": "t1_1mm.nii.gz",
    "segmentation": "segmentation.nii.gz",
    "mask": "t1_1mm.nii.gz",
}
ATLAS_BASED = "Atlas-based regions from adlib prepare"  # in such a segmentation's header
# In order of preference. Never a wildcard: `aseg+DKT*` also finds tables of other segmentations.
_IMAGES = ("orig_nu.mgz", "nu.mgz", UNCORRECTED)
_SEGMENTATIONS = (
    "aparc.DKTatlas+aseg.deep.mgz",
    "aparc.DKTatlas+aseg.mgz",
    "aparc+aseg.mgz",
    "aseg.mgz",
)
_MASKS = ("mask.mgz", "brainmask.mgz")
_STATS = ("aseg+DKT.VINN.stats", "aseg+DKT.stats", "aparc.DKTatlas+aseg.deep.volume.stats")


def find_files(
    study: Study, cohort: Cohort, cells: pd.DataFrame, problems: Problems
) -> pd.DataFrame:
    """A column of paths for each of KINDS. A scan with no image or segmentation is a problem."""
    table = study.path(cohort.table)
    files = pd.DataFrame(None, index=cells.index, columns=KINDS, dtype=object)

    def existing(template: str, *, required: bool) -> pd.Series:
        paths = fill(template, cells, study.path, table)
        found = paths.map(Path.exists)
        if not found.any():
            raise InputError(
                f"{paths.iloc[0]}: this does not exist, nor does any other {template!r}. Correct "
                f"the path in {study.file}, which is relative to that file."
            )
        problems.extend(
            f"{path}: this does not exist, but row {line} of {table} needs it. Restore it, or "
            "remove the row."
            for line, path in paths[~found & required].items()
        )
        return paths[found]

    if cohort.fastsurfer:
        folders = existing(cohort.fastsurfer, required=True)
        mri, stats = (folders.map(lambda path, part=part: path / part) for part in ("mri", "stats"))
        if not cohort.image:
            files["image"] = _one_kind(mri, _IMAGES, problems)
        if not cohort.segmentation:
            shared = _held_by_all(mri, _SEGMENTATIONS)
            files["segmentation"] = _one_kind(mri, shared or _SEGMENTATIONS, problems)
        files["mask"] = _best(mri, _held_by_all(mri, _MASKS))
        if not cohort.volumes:
            # aseg.stats has no cortex, so it serves only where most scans have nothing better.
            full, basic = _best(stats, _STATS), _best(stats, ("aseg.stats",))
            files["stats"] = full if 2 * full.count() >= basic.count() else basic
    for kind in KINDS:
        if template := getattr(cohort, kind):
            with problems.gather():
                files[kind] = existing(template, required=kind != "stats")
    return files.astype(object).where(files.notna(), None)


def find_maps(study: Study, cohort: Cohort, cells: pd.DataFrame) -> pd.Series:
    """The path of each scan's map, for an audit of maps."""
    assert study.audit and study.audit.maps
    return fill(study.audit.maps, cells, study.audit.path, study.path(cohort.table))


def files_beside(path: Path, preferred: list[str]) -> dict[str, Path | None] | None:
    """The files of a scan that is segmented already, from its folder or its image. None if raw.

    `preferred` are the names of the images that a network learned from.
    """
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    folder = path if path.is_dir() else path.parent
    if (folder / "to_template.txt").is_file() and (path.is_dir() or path.name.startswith("t1")):
        return {kind: folder / name for kind, name in PREPARED.items()}
    mri = pd.Series([folder / "mri" if (folder / "mri").is_dir() else folder])
    images = (*(name for name in preferred if name in _IMAGES), *_IMAGES)
    image, segmentation, mask = (_best(mri, names)[0] for names in (images, _SEGMENTATIONS, _MASKS))
    if image and segmentation and (path.is_dir() or path.name in _IMAGES):
        return {"image": image, "segmentation": segmentation, "mask": mask}
    if path.is_dir():
        raise InputError(f"{path}: it holds no image with a segmentation. Name the T1 file itself.")
    return None


def find_warps(segmentations: pd.Series) -> pd.Series:
    """The warp beside each segmentation, or None. In a shared folder it could be anyone's."""
    warps = segmentations.map(lambda path: path.with_name(WARP_FILE))
    return warps.astype(object).where(warps.map(Path.is_file) & ~warps.duplicated(keep=False), None)


def is_atlas_based(segmentation: Path) -> bool:
    image = None if segmentation.suffix.lower() == ".mgz" else nib.load(segmentation)
    return isinstance(image, nib.Nifti1Image) and image.header["descrip"] == ATLAS_BASED.encode()


def is_simulated(image: Path) -> bool:
    return any((folder / SIMULATED).exists() for folder in image.parents)


def _best(folders: pd.Series, names: tuple[str, ...]) -> pd.Series:
    def first(folder: Path) -> Path | None:
        # A symbolic link that was copied through Windows can be an empty file.
        paths = [folder / name for name in names if (folder / name).is_file()]
        return next((path for path in paths if path.stat().st_size), next(iter(paths), None))

    return folders.map(first)


def _held_by_all(folders: pd.Series, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if all((folder / name).is_file() for folder in folders))


def _one_kind(folders: pd.Series, names: tuple[str, ...], problems: Problems) -> pd.Series:
    """A network could tell scans apart by how they were processed, so a mixture is refused."""
    best = _best(folders, names)
    problems.extend(
        f"{folder}: it has none of {', '.join(names)}. Rerun FastSurfer, or remove the scan's row."
        for folder in folders[best.isna()]
    )
    examples = {path.name: path for path in best.dropna()}
    if len(examples) > 1:
        preferred, other = (examples[name] for name in [n for n in names if n in examples][:2])
        problems.append(
            f"{other}: this scan has no {preferred.name}, but others do, such as {preferred}. "
            "Process all of a cohort's scans in the same way, or name one file for them all with "
            "`image:` or `segmentation:`."
        )
    return best
