"""Matching a list of dated images, such as a LONI collection, to a cohort's visits."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from adlib.data.cohorts import CohortTable
from adlib.data.sources import Fields, sources
from adlib.data.tables import read_table
from adlib.errors import InputError

_NOT_T1 = (
    r"(?i)^(PET|fMRI|DTI|CT)-|locali[sz]er|scout|calibration|flair|(?<![a-z])(t2|pd|dti|asl|mask)"
    r"(?![a-z])|field.?map|fmri|perfusion|highreshippo"
)
_REPEAT = r"(?i)repeat|rpt"


def candidate_images(
    table: CohortTable, path: Path, window_days: int, also: Collection[str]
) -> tuple[pd.DataFrame, Fields]:
    """Pairs of `visit` and `image` rows, with each visit's best first, and the list's fields.

    A T1 image belongs to its participant's nearest visit, if that is within the window. The best
    is the nearest in date, then one that is not a repeat, then the one with the lowest id.
    """
    images = _read_images(path, also)
    if not table.fields.has("date"):
        raise InputError(
            f"{table.fields.path}: matching {path.name} needs each visit's date. Add a column "
            "`date`, map one with `columns:`, or name the table that has it under `join:`."
        )
    listed, people = images.text("participant_id"), table.scans.participant_id
    if people.str.fullmatch(r"\d+").all():  # ADNI's RID is the number that ends its PTID
        listed = listed.str.replace(r"^\d+_S_0*", "", regex=True)
    description, ids = images.text("description"), images.text("image_id")
    found = pd.DataFrame(
        {"person": listed, "taken": images.dates(), "repeat": description.str.contains(_REPEAT)}
        | {"digits": ids.str.len(), "id": ids}
    )[description.str.count(_NOT_T1) == 0]
    visits = pd.DataFrame({"person": people, "seen": table.fields.dates()})
    pairs = visits.reset_index(names="visit").merge(found.reset_index(names="image"), on="person")
    pairs["days"] = (pairs.taken - pairs.seen).dt.days.abs()
    pairs = pairs[pairs.days <= window_days].sort_values(["days", "seen", "repeat", "digits", "id"])
    if pairs.empty:
        raise InputError(
            f"{path}: no T1 image is within {window_days} days of a visit in {table.fields.path}. "
            "Check that the two name participants alike, or raise `window_days`."
        )
    return pairs.drop_duplicates(["person", "id"])[["visit", "image"]], images


def _read_images(path: Path, also: Collection[str]) -> Fields:
    known = sources("images")
    named = ["image_id", *(column for source in known for column in source.columns())]
    cells = read_table(path, header_has=named, keep=[*named, *also])
    for source in known:
        if source.fits(cells, "date"):
            return Fields(path, cells, source)
    raise InputError(
        f"{path}: this is not a list of images. Give LONI's collection CSV, NACC's MRI table, or "
        "the columns participant_id, image_id and date."
    )


def pair_cells(table: CohortTable, images: Fields, pairs: pd.DataFrame) -> pd.DataFrame:
    """Each pair's cells: the visit's, then `image_id` and the list's other columns."""
    own = table.cells.loc[pairs.visit].set_axis(pairs.index)
    listed = images.cells.assign(imageid=images.text("image_id")).loc[pairs.image]
    added = listed.columns.difference(own.columns).union(["imageid"])
    return own.assign(**listed[added].set_axis(pairs.index))


def with_images(table: CohortTable, images: Fields, pairs: pd.DataFrame) -> CohortTable:
    """`pairs` has one image for each visit. It supplies an age or sex that the table lacks."""
    pairs = pairs.set_index("visit", drop=False).rename_axis(None).loc[table.scans.index]
    chosen = replace(images, cells=images.cells.loc[pairs.image])
    known = {"age": chosen.numbers("age"), "sex": chosen.coded("sex")}
    scans = table.scans.fillna({name: c.set_axis(pairs.index) for name, c in known.items()})
    fields = replace(table.fields, cells=pair_cells(table, images, pairs))
    return replace(table, scans=scans, fields=fields)
