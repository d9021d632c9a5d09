"""What a study's cohorts hold: their scans, their files and their volumetric features."""

from dataclasses import dataclass

import pandas as pd

from adlib.data.cohorts import COLUMNS, in_visit_order, read_cohort_table
from adlib.data.features import (
    check_stats_files,
    comparable_features,
    flatten,
    region_of,
    unit_ratios,
)
from adlib.data.layout import PREPARED, find_files, find_maps
from adlib.data.splits import PERSON
from adlib.data.stats import read_stats
from adlib.data.tables import fold_name
from adlib.data.volumes import read_volumes
from adlib.errors import BuildError, Problems
from adlib.pipeline import raw
from adlib.pipeline.outputs import Outputs
from adlib.pipeline.scans import stored_features
from adlib.store import Store
from adlib.study import Study


def list_scans(study: Study, problems: Problems) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each scan in visit order, and for each cohort the rows left out, by reason."""
    parts, left_out, columns = [], {}, set[str]()
    for name, cohort in study.cohorts.items():
        with problems.gather():
            table = read_cohort_table(study.path(cohort.table), cohort.columns, cohort.codes)
            files = find_files(study, cohort, table.cells, problems)
            scans = in_visit_order(table.scans.reindex(columns=COLUMNS).join(files))
            scans["visits"] = table.visits
            measure = not cohort.volumes and not cohort.stats and files.stats.isna().all()
            first = ~scans.participant_id.duplicated()
            cells = table.cells.loc[scans.index]
            named = {name: fold_name(name) for name in study.subgroups if fold_name(name) in cells}
            columns.update(named)
            scans["subgroups"] = [
                {name: row[column] or None for name, column in named.items()}
                for row in cells.to_dict("records")
            ]
            if study.audit and study.audit.maps:
                scans["supplied_map"] = find_maps(study, cohort, cells)
                tested = scans.supplied_map[~scans.split.isin(["train", "validation"])]
                problems.extend(
                    f"{path}: there is no such map. Check --maps."
                    for path in tested
                    if not path.is_file()
                )
                problems.extend(
                    f"{path}: two scans have this map. Check that --maps names every column it "
                    "needs."
                    for path in tested[tested.duplicated()]
                )
            scans["raw"] = scans.image if cohort.is_raw else None
            parts.append(
                scans.assign(cohort=name, role=cohort.role, measure=measure, first_scan=first)
            )
            left_out[name] = table.left_out
    problems.extend(
        f"{study.file}: `subgroups` names {name!r}, which no cohort's table has. Correct it."
        for name in study.subgroups
        if parts and name not in columns
    )
    if not parts:
        problems.raise_any()
    return pd.concat(parts, ignore_index=True), pd.DataFrame(left_out)


def with_raw_prepared(
    store: Store, outputs: Outputs, scans: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scans with each raw one's prepared files in place, and those that failed, set apart."""
    chosen = scans[scans.raw.notna()]
    results = raw.prepare_raw(store, list(chosen.raw)).set_axis(chosen.index)
    people = chosen[["cohort", "participant_id", "session_id"]]
    results = results.join(people).assign(
        name=raw.file_names(people.agg("_".join, axis=1).str.rstrip("_"))
    )
    raw.write_quality(outputs, results, raw.quality_table(results, *people))
    failed = results.dropna(subset="fault")
    if (broken := failed[[fault.startswith(raw.INTERRUPTED) for fault in failed.fault]]).size:
        raise BuildError(
            "\n".join(raw.failures(broken))
        )  # or luck would decide who is in the study
    scans, folders = scans.drop(failed.index), results.folder.drop(failed.index)
    for kind, name in PREPARED.items():
        scans.loc[folders.index, kind] = pd.Series(
            [f / name for f in folders], folders.index, object
        )
    return scans.assign(first_scan=~scans.duplicated(PERSON)), failed


@dataclass(frozen=True)
class FeatureSource:
    """`used` is what a cohort's models read: for an external one, what it shares with training."""

    origin: str
    found: int
    unused_columns: int
    used: list[str]


def gather_features(
    study: Study, scans: pd.DataFrame, problems: Problems
) -> tuple[pd.DataFrame, dict[str, FeatureSource]]:
    """The features of the scans that have any, and where each cohort's came from."""
    parts, found = [pd.DataFrame()], {}
    for name, rows in scans.groupby("cohort", sort=False):
        with problems.gather():
            features, origin, unused = _cohort_features(study, name, rows, problems)
            parts.append(features)
            found[name] = origin, features.shape[1], unused
    features = pd.concat(parts)
    ratios = unit_ratios(features, scans.cohort)
    problems.extend(
        f"{study.file}: the volumes of cohort {name!r} are {1 / ratio:.0f} times smaller than "
        "another cohort's. Give every cohort's volumes in mm³."
        for name, ratio in ratios[ratios < 0.2].items()
    )

    def used(cohort: str) -> list[str]:
        # An external cohort has no say in what the internal ones are trained and tested on.
        return comparable_features(
            features, scans[(scans.role == "internal") | (scans.cohort == cohort)]
        )

    sources = {name: FeatureSource(*facts, used(name)) for name, facts in found.items()}
    # A scan with none of the features in use would be all imputed, so it has no volumes either.
    for name, source in sources.items():
        if source.used:
            rows = features.loc[scans.cohort[features.index] == name, source.used]
            features = features.drop(rows.index[rows.isna().all(axis=1)])
    return features, sources


def check_supplied_features(study: Study, scans: pd.DataFrame, problems: Problems) -> None:
    """For raw scans, whose tables of volumes can be read before they are prepared."""
    for name, rows in scans[scans.raw.notna() & ~scans.measure].groupby("cohort"):
        with problems.gather():
            _cohort_features(study, name, rows, problems)


def _cohort_features(
    study: Study, name: str, scans: pd.DataFrame, problems: Problems
) -> tuple[pd.DataFrame, str, int]:
    cohort, unused = study.cohorts[name], 0
    if cohort.volumes:
        origin = "a table of volumes"
        features, unused = read_volumes(study.path(cohort.volumes), scans, cohort.columns)
    elif scans.measure.all():
        origin = "measured from the images"
        features = pd.DataFrame(list(map(stored_features, scans.folder)), scans.index)
    else:
        read = {}
        for index, path in scans.stats.dropna().items():
            with problems.gather():
                read[index] = flatten(read_stats(path))
        features = pd.DataFrame(read.values(), list(read))
        check_stats_files(features, scans.stats)
        # A file that the study names itself may be named for its participant.
        known = sorted({path.name for path in scans.stats.dropna() if not cohort.stats})
        origin = ", ".join(known) or "stats files"
    # A segmentation that failed leaves every structure at 0.
    structures = features.drop(columns=[f for f in features if not region_of(f)])
    return features[(structures.fillna(0) != 0).any(axis=1)], origin, unused
