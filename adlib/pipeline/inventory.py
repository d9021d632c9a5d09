"""What a study's cohorts hold: their scans, their files and their volumetric features."""

from typing import Any

import pandas as pd

from adlib.data.cohorts import COLUMNS, in_visit_order, read_cohort_table
from adlib.data.features import (
    flatten,
    read_volumes,
    refuse_mixed_corpus_callosum,
    shared_features,
)
from adlib.data.layout import find_files
from adlib.data.stats import read_stats
from adlib.errors import Problems
from adlib.pipeline.scans import measured_features
from adlib.study import Study


def list_scans(study: Study, problems: Problems) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each scan in visit order, and for each cohort the rows left out, by reason."""
    parts, left_out = [], {}
    for name, cohort in study.cohorts.items():
        with problems.gather():
            table = read_cohort_table(study.path(cohort.table), cohort.columns, cohort.codes)
            files = find_files(study, cohort, table.cells, problems)
            scans = in_visit_order(table.scans.reindex(columns=COLUMNS).join(files))
            measure = not cohort.volumes and not cohort.stats and files.stats.isna().all()
            first = ~scans.participant_id.duplicated()
            parts.append(
                scans.assign(cohort=name, role=cohort.role, measure=measure, first_scan=first)
            )
            left_out[name] = table.left_out
    if not parts:
        problems.raise_any()
    return pd.concat(parts, ignore_index=True), pd.DataFrame(left_out)


def gather_features(
    study: Study, scans: pd.DataFrame, problems: Problems
) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
    """The features that the cohorts share, for the scans that have any, and what each one had."""
    parts, found = [pd.DataFrame()], {}
    for name, rows in scans.groupby("cohort", sort=False):
        cohort, unused = study.cohorts[name], 0
        with problems.gather():
            if cohort.volumes:
                origin = "a table of volumes"
                features, unused = read_volumes(study.path(cohort.volumes), rows, cohort.columns)
            elif rows.measure.all():
                origin = "measured from the images"
                features = pd.DataFrame(list(map(measured_features, rows.folder)), rows.index)
            else:
                origin, read = "stats files", {}
                for index, path in rows.stats.dropna().items():
                    with problems.gather():
                        read[index] = flatten(read_stats(path))
                features = pd.DataFrame(read.values(), list(read))
                refuse_mixed_corpus_callosum(features, rows.stats)
            parts.append(features)
            found[name] = {"origin": origin, "features": features.shape[1], "unused": unused}
    return shared_features(pd.concat(parts), scans.cohort), found
