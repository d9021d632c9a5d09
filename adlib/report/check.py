"""What `adlib check` prints about a study that has no problems."""

from dataclasses import replace
from pathlib import Path

from adlib.errors import Problems
from adlib.pipeline.estimate import estimate
from adlib.pipeline.performance import fitted_models
from adlib.pipeline.run import check_study
from adlib.pipeline.survey import quick_sample
from adlib.report import findings
from adlib.report.chapters import read_chapters
from adlib.report.wording import count
from adlib.study import read_study


def check_report(path: Path, *, full: bool) -> list[str]:
    problems = Problems()
    with problems.gather():
        read_chapters(read_study(path))
    with problems.gather():
        run = check_study(path, full=full)
    problems.raise_any()
    scans, unread = run.scans, run.scans.folder.isna()
    lines = [findings.study_size(run)]
    lines += [f"{c}: read as {o}." for c, o in scans.groupby("cohort").origin.first().items()]
    lines += [*findings.left_out(run), findings.shared_numbers(run), *findings.input_warnings(run)]
    if raw := scans.raw.count():
        lines.append(f"Raw scans that a run will prepare: {raw}.")
    if not (unread & scans.measure).any():  # or some volumes are not known yet
        fitted_models(run)
        lines.append(findings.volumes(run))
    if not full and len(sample := quick_sample(scans)) < len(scans):
        lines.append(
            f"Every table and header was read, and the voxels of {count(len(sample), 'scan')}. "
            "`adlib check --full` and `adlib run` read them all."
        )
    cost = estimate(replace(run, study=read_study(path)))
    lines.append(
        f"On this machine's {'GPU' if run.device.type == 'cuda' else 'CPU'}, a run would take "
        f"roughly {_duration(cost.seconds)}, {cost.memory / 1e9:.1f} GB of memory and "
        f"{max(cost.disk / 1e9, 0.1):.1f} GB of disk."
    )
    return [*filter(None, lines), "No problems found."]


def _duration(seconds: float) -> str:
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    unit = next((name for name, length in units.items() if seconds >= 2 * length), "minute")
    return count(max(round(seconds / units[unit]), 1), unit)
