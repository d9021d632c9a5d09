"""`adlib prepare`: raw scans to a folder of prepared ones."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import pandas as pd

from adlib.data.layout import SIMULATED, is_simulated
from adlib.errors import InputError
from adlib.pipeline import raw
from adlib.pipeline.outputs import Outputs
from adlib.store import Store

_SOURCES = "private/sources.json"


def prepare_into(images: Sequence[Path], out: Path) -> pd.DataFrame:
    """Write `out/<name>/` for each scan that passes. Returns `prepare_raw`'s rows, with `name`."""
    raw.require_extra()
    paths = pd.Series(list(dict.fromkeys(image.absolute() for image in images)))
    outputs = Outputs(out.expanduser().absolute())
    store = Store(outputs.folder / "private/store")
    record = outputs.folder / _SOURCES
    known: dict[str, dict] = json.loads(record.read_bytes()) if record.exists() else {}
    # An image keeps the name it was given before, whatever it is prepared with this time.
    earlier = {row["image"]: name for name, row in known.items()}
    names = paths.map(str).map(earlier).combine_first(raw.file_names(proposed_names(paths)))
    outputs.claim([_SOURCES, raw.QUALITY, *(f"{name}/t1.nii.gz" for name in names)])

    results = raw.prepare_raw(store, list(paths)).assign(name=names)
    for index, scan in results.iterrows():
        try:
            key = _write_scan(outputs, scan, known)
        except InputError as error:
            results.loc[index] = scan.to_dict() | {"fault": str(error), "folder": None}
            continue
        row = raw.quality_table(results.loc[[index]]).to_json(orient="records")
        known[scan["name"]] = json.loads(row)[0] | {"key": key}
        outputs.write({_SOURCES: json.dumps(known).encode()})
    raw.write_quality(
        outputs, results, pd.DataFrame(known.values()).drop(columns="key", errors="ignore")
    )
    return results


def proposed_names(paths: pd.Series) -> pd.Series:
    """The file's name, after the folders that tell it from any other file of that name."""
    stems = paths.map(lambda path: re.sub(r"(?i)\.(nii|nii\.gz|mgz|mgh)$", "", path.name))
    names = stems.copy()
    for stem, alike in paths.groupby(stems):
        folders = [path.parent.parts for path in alike]
        start = _shared_start(folders)
        end = _shared_start([parts[start:][::-1] for parts in folders])
        names[alike.index] = [
            "_".join([*parts[start : len(parts) - end], stem]) for parts in folders
        ]
    return names


def _shared_start(paths: list[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def _write_scan(outputs: Outputs, scan: pd.Series, known: dict[str, dict]) -> str | None:
    """Returns the key of the stored result."""
    name, key = scan["name"], None if pd.isna(scan.folder) else scan.folder.name
    for other, row in known.items():
        same = row["image"] == str(scan.image) or row["key"] == key
        if other.casefold() == name.casefold() and row["passed"] and not same:
            raise InputError(
                f"{outputs.folder / other} already holds another scan, from {row['image']}. "
                "Rename this file, or name another output folder."
            )
    if pd.notna(scan.fault) and known.get(name, {}).get("passed"):
        raise InputError(f"{scan.fault} What was prepared from it earlier is kept.")
    files = (
        {}
        if pd.notna(scan.fault)
        else {p.name: p.read_bytes() for p in raw.prepared_files(scan.folder)}
    )
    if files and is_simulated(scan.image):
        files[SIMULATED] = b"This scan is of nobody: adlib made it.\n"
    outputs.write({f"{name}/{file}": content for file, content in files.items()}, replacing=[name])
    return key
