"""`make bench`, or `python -m benchmarks [STAGE...] [--scans FOLDER]`."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks import explainers, gpu, occlusion, regions, scale, statistics, training

STAGES = {
    "occlusion": occlusion.per_cube,
    "regions": regions.main,
    "explainers": explainers.main,
    "training": training.main,
    "statistics": statistics.main,
    "start": scale.start,
    "gpu": gpu.main,
    "whole-occlusion": occlusion.whole,
    "check": scale.check,
    "scale": scale.tenfold,
}


def main(
    stages: Annotated[list[str] | None, typer.Argument(help=", ".join(STAGES))] = None,
    scans: Annotated[Path, typer.Option(help="A folder of FastSurfer's folders.")] = (
        Path(__file__).parents[2] / "shared/data/oasis1-fastsurfer"
    ),
) -> None:
    if not (folders := [path.parent for path in sorted(scans.glob("*/mri"))]):
        raise typer.BadParameter(f"{scans} holds no FastSurfer folder")
    if unknown := set(stages or []) - set(STAGES):
        raise typer.BadParameter(f"no stage is called {unknown.pop()}")
    for stage in stages or STAGES:
        STAGES[stage](folders)


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app()
