"""An image file's header: all that can be checked before any voxel is read."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer import mghformat
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from adlib.errors import InputError

MAX_VOXELS = 640**3
# What nibabel's readers raise on a file that is cut short or is no image.
UNREADABLE: Any = (
    OSError, EOFError, ValueError, TypeError, KeyError, zlib.error, isal_zlib.error,
    ImageFileError, HeaderDataError, mghformat.MGHError,
)  # fmt: skip
_UNKNOWN_SIDES = "so left and right are unknown. Convert it again from the scanner's files"
_LONGEST_FOOTER = 2**22  # an MGZ ends with the commands that made it


@contextmanager
def reading_image(name: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file. Check the path.") from None
    except UNREADABLE as error:
        raise InputError(
            f"{name}: this is not a whole NIfTI or MGZ image ({str(error).splitlines()[0]}). "
            "Copy or export it again."
        ) from None


@dataclass(frozen=True)
class Header:
    path: Path
    affine: np.ndarray
    proxy: Any

    @property
    def voxels(self) -> int:
        return prod(map(int, self.proxy.shape))

    def read_voxels(self) -> np.ndarray:
        layout = [getattr(self.proxy, n) for n in ("shape", "dtype", "offset", "slope", "inter")]
        with reading_image(self.path), _open(self.path) as file:
            data = np.asanyarray(ArrayProxy(file, tuple(layout), mmap=False))
            file.read(_LONGEST_FOOTER)  # at the end, gzip tests its checksum
        return data

    def check_length(self) -> None:
        """A gzip file ends with its length, so only a doubtful one has to be unpacked."""
        length = self.path.stat().st_size
        if _is_gzip(self.path):
            with self.path.open("rb") as file:
                file.seek(-4, 2)
                length = int.from_bytes(file.read(), "little")
        spare = length - self.proxy.offset - self.voxels * self.proxy.dtype.itemsize
        if not 0 <= spare <= _LONGEST_FOOTER:
            self.read_voxels()


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")


def _open(path: Path) -> Any:
    # ISA-L unpacks two to three times as fast as zlib.
    return igzip.open(path) if _is_gzip(path) else ImageOpener(str(path))


def read_header(path: Path) -> Header:
    with reading_image(path):
        if path.is_dir():
            raise InputError(f"{path}: Is a directory. Name a file.")
        is_mgh = path.suffix.lower() in (".mgz", ".mgh")
        image: Any = _mgh_image(path) if is_mgh else nib.load(path)
        return Header(path, checked_affine(str(path), image), image.dataobj)


def _mgh_image(path: Path) -> nib.MGHImage:
    """nibabel would unpack the whole file to reach its footer, and guess an unset orientation."""
    with _open(path) as file:
        block = file.read(mghformat.header_dtype.itemsize)
    fields = np.ndarray((), mghformat.header_dtype, block)
    header = mghformat.MGHHeader(block)
    if not fields["goodRASFlag"] > 0:
        raise InputError(f"{path}: its header has no orientation, {_UNKNOWN_SIDES}.")
    proxy: Any = ArrayProxy(str(path), header)
    return nib.MGHImage(proxy, header.get_affine(), header)


def checked_affine(name: str, image: Any) -> np.ndarray:
    if not isinstance(image, nib.Nifti1Image | nib.MGHImage):
        raise InputError(f"{name}: this format is not supported. Convert it to .nii.gz or .mgz.")
    shape = tuple(map(int, image.shape))
    if len(shape) < 3 or prod(shape[3:]) != 1 or min(shape) < 1:
        raise InputError(f"{name}: its shape is {shape}. Give one 3D volume per file.")
    if prod(shape) > MAX_VOXELS:
        raise InputError(f"{name}: its shape {shape} is past the limit of 640³ voxels. Crop it.")
    affine = image.affine
    if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise InputError(f"{name}: its affine is not valid, {_UNKNOWN_SIDES}.")
    if isinstance(image, nib.Nifti1Image):
        forms = [form for form, code in (image.get_sform(True), image.get_qform(True)) if code]
        if not forms:
            raise InputError(f"{name}: neither qform nor sform is set, {_UNKNOWN_SIDES}.")
        if len({np.linalg.det(form) > 0 for form in forms}) > 1:
            raise InputError(f"{name}: its qform and sform are mirror images, {_UNKNOWN_SIDES}.")
    return affine
