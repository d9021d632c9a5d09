"""`adlib init`: a study file, drafted from a folder of scans and their table."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd
import yaml

from adlib.data.cohort_files import read_cells
from adlib.data.sources import Fields
from adlib.data.templates import fill
from adlib.errors import InputError

_DEPTH = 6  # Clinica keeps FreeSurfer's folders this deep
_NOT_RAW = {"derivatives", "sourcedata"}
_HEADING = """\
# Drafted by `adlib init`. Paths are relative to this file.
# `preset: paper` has the papers' networks, and wants a GPU. A cohort with `role: external` is only
# tested on.
"""


def draft_study(folder: Path, table: Path, path: Path, columns: Mapping[str, str]) -> str:
    """Write the study file at `path`, and say what it matches."""
    if path.exists():
        raise InputError(f"{path}: this file exists. Name another with --out.")
    kind, scans = _scans_in(folder)
    cells, source = read_cells(table, columns, (), ())
    fields = Fields(table, cells, source)
    rows = pd.DataFrame({name: fields.text(name) for name in ("participant_id", "session_id")})
    rows = rows[rows.participant_id != ""].drop_duplicates()
    matches = {t: _matched(t, rows, folder, table) for t in _templates(scans, rows)}
    if not any(matches.values()):
        raise InputError(
            f"{folder}: no scan's path, such as {scans[0]}, holds a participant of {table}, such "
            f"as {next(iter(rows.participant_id), '')!r}. Name them alike in both."
        )
    template = max(matches, key=matches.__getitem__)
    start, name = path.resolve().parent, folder.resolve().name
    cohort: dict = {
        "role": "internal",
        "table": Path(os.path.relpath(table.parent.resolve() / table.name, start)).as_posix(),
        kind: Path(os.path.relpath(folder.resolve(), start), template).as_posix(),
    }
    cohort |= {"columns": dict(columns)} if columns else {}
    study = {"name": name, "preset": "quick", "cohorts": {name: cohort}}
    start.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(_HEADING + yaml.safe_dump(study, sort_keys=False, allow_unicode=True, width=999))
    return (
        f"Wrote {path}. Its `{kind}: {template}` finds a scan for {matches[template]} of the "
        f"table's {len(rows)} visits, of {len(scans)} scans in the folder."
    )


def _scans_in(folder: Path) -> tuple[str, list[str]]:
    """The cohort's key, and each scan's relative path. Segmented scans go before raw ones."""
    segmented, images = [], []
    for parent, inner, names in os.walk(folder, followlinks=True):
        here = Path(parent).relative_to(folder)
        if "mri" in inner and any(Path(parent).glob("mri/*aseg*.mgz")):
            segmented.append(here.as_posix())
            inner.clear()
        elif not _NOT_RAW.intersection(here.parts):
            images += [here / n for n in names if re.fullmatch(r"(?i)[^.].*\.(nii|nii\.gz|mgz)", n)]
        inner[:] = [name for name in inner if name[0] != "." and len(here.parts) < _DEPTH]
    if segmented:
        return "fastsurfer", sorted(segmented)
    is_bids = any(image.parent.name == "anat" for image in images)
    if not (raw := [i.as_posix() for i in images if "_T1w.nii" in i.name or not is_bids]):
        raise InputError(
            f"{folder}: it holds no FastSurfer folder and no T1 image. Check the path."
        )
    return "image", sorted(raw)


def _templates(scans: list[str], rows: pd.DataFrame) -> list[str]:
    """The commonest forms of the paths, once a person and one of their visits are taken out."""
    visits = rows.groupby("participant_id").session_id.agg(list).to_dict()
    forms: Counter[str] = Counter()
    for scan in scans[:: len(scans) // 200 + 1]:
        for person in (person for person in visits if person in scan):
            if (form := _with_field(scan, person, "participant_id")) != scan:
                forms.update({_with_field(form, visit, "session_id") for visit in visits[person]})
    common = [form for form, _ in forms.most_common(8)]
    # What BIDS adds to a name, such as _run-1, can differ from scan to scan.
    return common + [
        re.sub(r"(?<=\})(_[a-z]+-[^\W_]+)*_T1w\.nii.*", "_*T1w.nii*", f) for f in common
    ]


def _with_field(path: str, value: str, name: str) -> str:
    whole = rf"(?<![^\W_]){re.escape(value)}(?![^\W_])(?![^{{]*\}})"
    return re.sub(whole, f"{{{name}}}", path) if value else path


def _matched(template: str, rows: pd.DataFrame, folder: Path, table: Path) -> int:
    """How many visits get a scan of their own."""
    with suppress(InputError):  # a * that matches two files
        cells = rows.set_axis(["participantid", "sessionid"], axis=1)
        paths = fill(template, cells, folder.joinpath, table).drop_duplicates(keep=False)
        return int(paths.map(Path.exists).sum())
    return 0
