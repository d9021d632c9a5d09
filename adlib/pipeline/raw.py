"""Preparing raw T1 scans, for a study or for `adlib prepare`, and reporting on each."""

import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from adlib.code_digest import versions
from adlib.data.images import Volume, read_image
from adlib.errors import InputError
from adlib.pipeline.outputs import Outputs, as_csv
from adlib.seals import SEAL
from adlib.store import Store

EXTRA = ("SimpleITK", "deepbet")
INSTALL = "Install them with `pip install '.[prepare]'` in the project's folder"
INTERRUPTED = "its preparation broke off"
QUALITY = "private/quality.csv"
PICTURE, _REPORT = "quality.png", "quality.json"
_LONGEST_NAME = 200  # bytes
_SCANS_AT_ONCE = 8  # each takes 1.5 GB, and ITK spreads its own work over the other cores


def has_extra() -> bool:
    return len(versions(EXTRA)) == len(EXTRA)


def require_extra() -> None:
    if not has_extra():
        raise InputError(f"Preparing raw scans needs SimpleITK and deepbet. {INSTALL}.")


def prepare_raw(store: Store, images: Sequence[Path]) -> pd.DataFrame:
    """A row for each image: its stored `folder`, its `score`, and its `fault` if it failed."""
    require_extra()
    libraries = versions(EXTRA)

    def prepare(image: Path) -> dict[str, Any]:
        try:
            folder = store.job(
                _raw_scan, image=image, kind=image.suffix.lower(), libraries=libraries
            )
        except InputError as error:  # the file cannot be opened
            return {"fault": _without_name(error, image)}
        except (RuntimeError, MemoryError) as error:  # not the scan's fault, so not stored
            return {"fault": f"{INTERRUPTED} ({error!r}). Run this again."}
        return {"folder": folder} | json.loads((folder / _REPORT).read_bytes())

    rows = store.map(
        prepare, images, description="Preparing scans", at_most=min(len(images), _SCANS_AT_ONCE)
    )
    store.remember_digests()
    return pd.DataFrame(rows, columns=["folder", "score", "fault"]).assign(image=list(images))


def _without_name(error: InputError, image: Path) -> str:
    return str(error).removeprefix(f"{image}: ")


def _raw_scan(folder: Path, image: Path, kind: str, libraries: dict[str, str]) -> None:
    """A failure is a result too, and is stored so that it is not tried again.

    `kind` is the file's extension, which decides how it is read.
    """
    from adlib.data.preparation.picture import save_picture
    from adlib.data.preparation.raw import prepare

    fault: str | None
    try:
        prepared = prepare(image)
    except InputError as error:
        score, fault = None, _without_name(error, image)
        with suppress(InputError):
            save_picture(folder / PICTURE, read_image(image), None, f"Failed: {fault}")
    else:
        score, fault, scan = prepared.score, prepared.fault, prepared.scan
        verdict = f"Failed: {fault}" if fault else f"Score {score:.2f}."
        save_picture(folder / PICTURE, Volume(scan.image, scan.affine), scan.labels, verdict)
        if not fault:
            prepared.save(folder)
    (folder / _REPORT).write_text(json.dumps({"score": score, "fault": fault}))


def prepared_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.name not in (PICTURE, _REPORT, SEAL)]


def file_names(texts: pd.Series) -> pd.Series:
    """Names that are safe as files, and distinct even where letter case is ignored."""
    names: list[str] = []
    taken = {"private"}
    for text in texts:
        name = stem = re.sub(r"[^\w.+ -]+", "_", text).strip(". ") or "scan"
        if len(name.encode()) > _LONGEST_NAME:
            start = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
            name = stem = f"{start}_{zlib.crc32(name.encode()):08x}"
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}_{copy}"
        taken.add(name.casefold())
        names.append(name)
    return pd.Series(names, texts.index)


def quality_table(results: pd.DataFrame, *extra: str) -> pd.DataFrame:
    """`results` are from `prepare_raw`, with a `name` each."""
    table = results.assign(passed=results.fault.isna(), image=results.image.map(str))
    return table[["name", *extra, "passed", "score", "fault", "image"]]


def write_quality(outputs: Outputs, results: pd.DataFrame, table: pd.DataFrame) -> None:
    write_pictures(outputs, results)
    outputs.write({QUALITY: as_csv(table)})


def write_pictures(outputs: Outputs, results: pd.DataFrame) -> None:
    for scan in results.dropna(subset="folder").itertuples():
        name, picture = f"private/quality/{scan.name}.png", scan.folder / PICTURE
        if picture.exists():
            outputs.write({name: picture.read_bytes()})


def failures(results: pd.DataFrame) -> list[str]:
    return [f"{scan.image}: {scan.fault}" for scan in results.dropna(subset="fault").itertuples()]
