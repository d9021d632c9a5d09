"""The `adlib` command. Imports wait inside each command, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from adlib.errors import BuildError, InputError

app = typer.Typer(
    help="How well MRI models tell Alzheimer's disease from controls, and where they look.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def run(
    study: Annotated[
        Path | None, typer.Argument(help="A study file. Without one, the demo.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: out/<the study's name>.")] = None,
) -> None:
    """Execute the notebooks and build the book."""
    from adlib.pipeline.run import open_run
    from adlib.report.book import build_book

    print(f"The book is at {build_book(open_run(study, out))}")


@app.command()
def check(study: Annotated[Path, typer.Argument(help="A study file.")]) -> None:
    """Read every input and list every problem. Trains nothing."""
    from adlib.pipeline.performance import fitted_models
    from adlib.pipeline.run import check_study
    from adlib.report import findings

    checked = check_study(study)
    fitted_models(checked)
    print(findings.study_size(checked))
    for cohort, reasons in checked.left_out.items():
        for reason, rows in reasons[reasons > 0].items():
            print(f"{cohort}: {rows} left out. {reason}.")
    notes = findings.shared_numbers(checked), findings.volumes(checked), "No problems found."
    print(*filter(None, notes), sep="\n")


@app.command()
def simulate(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    people: Annotated[int, typer.Option(min=20, max=100_000, help="Over three cohorts.")] = 280,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    voxel_mm: Annotated[float, typer.Option(min=1, max=4)] = 2.0,
) -> None:
    """Write a simulated study in FastSurfer's layout."""
    from adlib.data.simulation import folders

    study = folders.simulate(folder, people=people, seed=seed, voxel_mm=voxel_mm)
    print(f"The simulated study is at {study}")


def main() -> None:
    try:
        app()
    except (InputError, BuildError) as error:
        sys.exit(str(error))
