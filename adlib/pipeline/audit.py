"""A user's own model or maps: the study file for an audit, and the checks of what it names."""

from pathlib import Path

import pandas as pd
import yaml

from adlib.data.tables import read_table
from adlib.data.values import read_numbers
from adlib.errors import InputError, Problems
from adlib.pipeline.outputs import Outputs
from adlib.study import AUDIT_OF, read_study

AUDIT_FILE = "private/audit.yml"


def write_audit(study: Path, out: Path, **options: object) -> Path:
    """A study file that names another, so that the notebooks can take it like any other."""
    outputs = Outputs(out.expanduser().absolute())
    audit = {key: str(value) for key, value in options.items() if value is not None}
    text = yaml.safe_dump(
        {AUDIT_OF: str(study.absolute()), "audit": audit | {"root": str(Path.cwd())}}
    )
    if (outputs.folder / "private/manifest.json").exists() and not (
        outputs.folder / AUDIT_FILE
    ).exists():
        raise InputError(f"{out}: this holds a finished run. Name another output folder.")
    outputs.write({AUDIT_FILE: text.encode()})
    read_study(outputs.folder / AUDIT_FILE)
    return outputs.folder / AUDIT_FILE


def supplied_probabilities(path: Path, scans: pd.DataFrame) -> pd.Series:
    """The probability of AD for each of `scans`, from a table of another tool's predictions."""
    cells = read_table(path, header_has=["participant_id"])
    if "probability" not in cells:
        raise InputError(f"{path}: add a column `probability`, with that of AD from 0 to 1.")
    values = read_numbers(path, cells[["probability"]]).probability
    columns = {"participantid": "participant_id", "sessionid": "session_id", "cohort": "cohort"}
    keys = [name for name in columns if name in cells]
    listed, wanted = (
        pd.MultiIndex.from_frame(f) for f in (cells[keys], scans[[columns[k] for k in keys]])
    )
    problems = Problems(
        f"{path}, row {row}: the probability must be from 0 to 1."
        for row in values.index[~values.between(0, 1)]
    )
    if listed.has_duplicates or wanted.has_duplicates:
        problems.append(f"{path}: give each scan one row, with session_id and cohort where needed.")
    problems.extend(
        f"{path}: it has no row for {', '.join(key)}. Add one." for key in wanted.difference(listed)
    )
    problems.raise_any()
    return pd.Series(values.set_axis(listed)[wanted].to_numpy(), scans.index)
