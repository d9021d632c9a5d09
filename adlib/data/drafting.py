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
from adlib.data.tables import fold_name
from adlib.data.templates import fill
from adlib.errors import InputError

_DEPTH = 6  # Clinica keeps FreeSurfer's folders this deep
_SESSION = "{session_id}"
_NOT_RAW = {"derivatives", "sourcedata"}
_HEADING = """\
# Drafted by `adlib init`. Paths are relative to this file.
# `preset: paper` has the papers' networks, and wants a GPU. A cohort with `role: external` is only
# tested on.
"""


def draft_study(
    folder: Path, table: Path, path: Path, columns: Mapping[str, str], form: str | None = None
) -> str:
    """Write the study file at `path`, and say what it matches. `form` is that of a scan's path."""
    if path.exists():
        raise InputError(f"{path}: this file exists. Name another with --out.")
    scans = _scans_in(folder)
    cells, source = read_cells(table, columns, (), ())
    fields = Fields(table, cells, source)
    rows = pd.DataFrame({fold_name(n): fields.text(n) for n in ("participant_id", "session_id")})
    rows = rows[rows.participantid != ""].drop_duplicates()
    owned = {kind: _by_person(paths, rows) for kind, paths in scans.items()}
    options = {
        (kind, template): _matched(template, rows, folder, table, set(scans[kind]))
        for kind in scans
        for template in ([form] if form else _templates(owned[kind]))
    }
    # A scan that is segmented already is worth more than a raw one.
    worth = {key: len(found) * (1 + (key[0] == "fastsurfer")) for key, found in options.items()}
    if not any(worth.values()):
        example = next(iter(rows.participantid), "")
        raise InputError(
            f"{folder}: no scan's path, such as {min(map(min, scans.values()))}, is that of one "
            f"visit in {table}, such as {example!r}'s. Write participant_id and session_id as in "
            "the paths."
        )
    kind, template = max(worth, key=worth.__getitem__)
    matched = options[kind, template]
    if not form:
        _refuse_choices(folder, owned[kind].loc[matched.index], template)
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
        f"Wrote {path}. Its `{kind}: {template}` finds a scan for {len(matched)} of the "
        f"table's {len(rows)} visits, of {len(scans[kind])} scans in the folder."
    )


def _scans_in(folder: Path) -> dict[str, list[str]]:
    """Relative paths, under the key that a cohort would name them by."""
    segmented, images = [], []
    for parent, inner, names in os.walk(folder, followlinks=True):
        here = Path(parent).relative_to(folder)
        if "mri" in inner and any(Path(parent).glob("mri/*aseg*.mgz")):
            segmented.append(here.as_posix())
            inner.clear()
        elif not _NOT_RAW.intersection(here.parts):
            images += [here / n for n in names if re.fullmatch(r"(?i)[^.].*\.(nii|nii\.gz|mgz)", n)]
        inner[:] = [name for name in inner if name[0] != "." and len(here.parts) < _DEPTH]
    is_bids = any(image.parent.name == "anat" for image in images)
    named = [i for i in images if re.search(r"_T1w\.nii" if is_bids else "(?i)t1|mp.?rage", i.name)]
    raw = [image.as_posix() for image in (named if is_bids else named or images)]
    if not segmented and not raw:
        raise InputError(
            f"{folder}: it holds no FastSurfer folder and no T1 image. Check the path."
        )
    return {
        kind: sorted(paths)
        for kind, paths in {"fastsurfer": segmented, "image": raw}.items()
        if paths
    }


def _by_person(scans: list[str], rows: pd.DataFrame) -> pd.DataFrame:
    """With the `forms` of each person's paths, once the person and the visit are taken out."""

    def forms(person: str, visit: str) -> list[str]:
        own = (_with_field(scan, person, "participant_id") for scan in scans if person in scan)
        return [
            _with_field(form, visit, "session_id") for form in own if "{participant_id}" in form
        ]

    return rows.assign(forms=list(map(forms, rows.participantid, rows.sessionid)))


def _templates(rows: pd.DataFrame) -> list[str]:
    counts = Counter(form for forms in rows.forms for form in forms)
    common = sorted((form for form, _ in counts.most_common(8)), key=lambda f: _SESSION not in f)
    # In BIDS, a session's label and additions such as _run-1 can differ from scan to scan.
    loose = (re.sub(r"(_(?!ses)[a-z]+-[^\W_]+)*_T1w\.nii.*", "_*T1w.nii*", f) for f in common)
    return list(dict.fromkeys([*common, *(re.sub(r"ses-[^\W_]+", "ses-*", f) for f in loose)]))


def _refuse_choices(folder: Path, rows: pd.DataFrame, template: str) -> None:
    for row in rows.itertuples():
        forms = [form for form in row.forms if _SESSION in form or _SESSION not in template]
        if len(forms) > 1:
            raise InputError(
                f"{folder}: {row.participantid!r}'s scan could be {forms[0]!r} or {forms[1]!r}. "
                "Give the table a session_id as the paths write it, or choose with --path."
            )


def _with_field(path: str, value: str, name: str) -> str:
    whole = rf"(?<![^\W_]){re.escape(value)}(?![^\W_])(?![^{{]*\}})"
    return re.sub(whole, f"{{{name}}}", path) if value else path


def _matched(
    template: str, rows: pd.DataFrame, folder: Path, table: Path, scans: set[str]
) -> pd.Series:
    """The paths of those visits that get a scan of their own."""
    with suppress(InputError):  # a * that matches two files
        paths = fill(template, rows, folder.joinpath, table).drop_duplicates(keep=False)
        return paths[paths.isin({folder / scan for scan in scans})]
    return pd.Series(dtype=object)
