"""What a study's cohorts hold: their scans, and each one's files."""

import pandas as pd

from adlib.data.cohorts import COLUMNS, CohortTable
from adlib.data.enrolment import enrol
from adlib.data.layout import PREPARED, find_files, find_maps
from adlib.data.splits import PERSON
from adlib.data.tables import fold_name
from adlib.data.visits import in_visit_order
from adlib.errors import BuildError, Problems
from adlib.pipeline import raw
from adlib.pipeline.outputs import Outputs
from adlib.store import Store
from adlib.study import Cohort, Study


def list_scans(study: Study, problems: Problems) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each scan in visit order, and for each cohort the rows left out, by reason."""
    parts, left_out = [], {}
    for name, cohort in study.cohorts.items():
        with problems.gather():
            table, origin = enrol(study, cohort, problems)
            scans = _scans_of(study, cohort, table, problems)
            parts.append(scans.assign(cohort=name, role=cohort.role, origin=origin))
            left_out[name] = table.left_out
    if not parts:
        problems.raise_any()
    scans = pd.concat(parts, ignore_index=True)
    problems.extend(
        f"{study.file}: `subgroups` names {name!r}, which no cohort's table has. Correct it."
        for name in study.subgroups
        if not any(name in known for known in scans.subgroups)
    )
    return scans, pd.DataFrame(left_out).fillna(0).astype(int)


def _scans_of(study: Study, cohort: Cohort, table: CohortTable, problems: Problems) -> pd.DataFrame:
    files = find_files(study, cohort, table.cells, problems)
    scans = in_visit_order(table.scans.reindex(columns=COLUMNS).join(files))
    cells = table.cells.loc[scans.index]
    named = {name: fold_name(name) for name in study.subgroups if fold_name(name) in cells}
    scans["subgroups"] = [
        {name: row[column] or None for name, column in named.items()}
        for row in cells.to_dict("records")
    ]
    if study.audit and study.audit.maps:
        scans["supplied_map"] = find_maps(study, cohort, cells)
        tested = scans.supplied_map[~scans.split.isin(["train", "validation"])]
        problems.extend(
            f"{path}: there is no such map. Check --maps." for path in tested if not path.is_file()
        )
        problems.extend(
            f"{path}: two scans have this map. Check that --maps names every column it needs."
            for path in tested[tested.duplicated()]
        )
    return scans.assign(
        visits=table.visits,
        raw=scans.image if cohort.is_raw else None,
        measure=not cohort.volumes and not cohort.stats and files.stats.isna().all(),
        first_scan=~scans.participant_id.duplicated(),
    )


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
        # Or luck would decide who is in the study.
        raise BuildError("\n".join(raw.failures(broken)))
    scans, folders = scans.drop(failed.index), results.folder.drop(failed.index)
    for kind, name in PREPARED.items():
        scans.loc[folders.index, kind] = pd.Series(
            [f / name for f in folders], folders.index, object
        )
    return scans.assign(first_scan=~scans.duplicated(PERSON)), failed
