"""From a cohort's visits to those that have a scan on disk, counting the rest."""

from pathlib import Path

import pandas as pd

from adlib.data.cohorts import CohortTable, read_cohort_table
from adlib.data.collection import candidate_images, pair_cells, with_images
from adlib.data.layout import KINDS
from adlib.data.templates import columns_in, fill, lookalikes
from adlib.data.visits import in_visit_order
from adlib.errors import InputError, Problems
from adlib.study import Cohort, Study


def enrol(study: Study, cohort: Cohort, problems: Problems) -> tuple[CohortTable, str]:
    """Also says, in a phrase for the book, how the table was read."""
    templates = [getattr(cohort, kind) for kind in ("fastsurfer", *KINDS)]
    also = [*columns_in(*templates, study.audit.maps if study.audit else None), *study.subgroups]
    path, joined = study.path(cohort.table), list(map(study.path, cohort.join))
    table = read_cohort_table(path, cohort.columns, cohort.codes, also=also, joined=joined)
    template, origin = cohort.fastsurfer or str(cohort.image), table.fields.source.name

    if cohort.images:
        pairs, images = candidate_images(table, study.path(cohort.images), cohort.window_days, also)
        on_disk = fill(template, pair_cells(table, images, pairs), study.path, path).map(
            Path.exists
        )
        pairs = pairs.loc[on_disk.sort_values(ascending=False, kind="stable").index]
        unmatched = ~table.scans.index.to_series().isin(pairs.visit)
        table = table.leaving_out(f"No image within {cohort.window_days} days", unmatched)
        table = with_images(table, images, pairs.drop_duplicates("visit"))
        origin += f", matched to {images.source.name} of {len(images.cells):,} images"
    if cohort.visits == "first":
        later = in_visit_order(table.scans).participant_id.duplicated()
        table = table.leaving_out("Not the first visit", later)

    paths = fill(template, table.cells, study.path, path)
    found = paths.map(Path.exists)
    problems.extend(_mislaid(path, paths, found))
    if not found.any():
        raise InputError(
            f"{paths.iloc[0]}: this does not exist, nor does any other {template!r}. Correct the "
            f"path in {study.file}, which is relative to that file."
        )
    return table.leaving_out("No scan", ~found), origin


def _mislaid(table: Path, paths: pd.Series, found: pd.Series) -> list[str]:
    """Scans that seem to be absent but are not, and must not be dropped as if they were."""
    return [
        f"{table}, row {row}: {paths[row]} does not exist, but {other} does. Write the name alike "
        "in both; a spreadsheet may have dropped its leading zeros."
        for row, other in lookalikes(paths[~found], paths[found]).items()
    ] + [
        f"{path}: this link, for row {row} of {table}, leads nowhere. Restore or remove it."
        for row, path in paths[~found].items()
        if path.is_symlink()
    ]
