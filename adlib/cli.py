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

    opened = open_run(study, out)
    for failure in opened.unprepared:
        print(f"Left out: {failure}", file=sys.stderr)
    print(f"The book is at {build_book(opened)}")


@app.command()
def audit(
    study: Annotated[Path, typer.Argument(help="A study file that lists the test scans.")],
    out: Annotated[Path, typer.Option()] = Path("out/audit"),
    model: Annotated[str | None, typer.Option(help="module:function, or an exported file.")] = None,
    weights: Annotated[Path | None, typer.Option(help="A saved state_dict.")] = None,
    preprocess: Annotated[
        str | None, typer.Option(help="module:function, from a path to the model's input.")
    ] = None,
    ad_class: Annotated[int, typer.Option(min=0, max=1, help="The output that means AD.")] = 1,
    maps: Annotated[
        str | None, typer.Option(help="Such as 'maps/{participant_id}.nii.gz'.")
    ] = None,
    predictions: Annotated[Path | None, typer.Option(help="A table to go with --maps.")] = None,
) -> None:
    """Report on your own network, or on maps from another tool. Trains nothing."""
    from adlib.pipeline.audit import write_audit

    of_model = {"model": model, "weights": weights, "preprocess": preprocess, "ad_class": ad_class}
    run(write_audit(study, out, maps=maps, predictions=predictions, **of_model), out)


@app.command()
def predict(
    finished: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a finished run.")],
    images: Annotated[list[Path], typer.Argument(help="Raw T1 files, or FastSurfer folders.")],
    out: Annotated[Path, typer.Option()] = Path("out/predictions"),
    model: Annotated[str | None, typer.Option(help="Default: the run's first network.")] = None,
    method: Annotated[str, typer.Option(help="The explainer.")] = "saliency",
    segmentation: Annotated[
        list[Path] | None, typer.Option(help="Once for each image, if they have their own.")
    ] = None,
) -> None:
    """A probability, a map and a region table for new scans. For research, not for diagnosis."""
    from adlib.pipeline.predict import NOTICE, predict_into

    results, problems = predict_into(
        finished, images, out, model=model, method=method, segmentations=segmentation or []
    )
    for row in results.itertuples():
        print(
            f"{row.name}: the probability of AD is {row.probability:.2f}, from {row.model} trained "
            f"on {row.trained_on}. {row.caution}"
        )
    print(f"{NOTICE}." + f" The maps and tables are in {out}" * bool(len(results)))
    problems.raise_any()


@app.command()
def check(study: Annotated[Path, typer.Argument(help="A study file.")]) -> None:
    """Read every input and list every problem. Trains nothing."""
    from adlib.pipeline.performance import fitted_models
    from adlib.pipeline.run import check_study
    from adlib.report import findings

    checked = check_study(study)
    # Raw scans are read but not prepared, so their volumes are not known yet.
    raw = checked.scans.raw.notna().sum()
    if not raw:
        fitted_models(checked)
    print(findings.study_size(checked))
    for cohort, reasons in checked.left_out.items():
        for reason, rows in reasons[reasons > 0].items():
            print(f"{cohort}: {rows} left out. {reason}.")
    volumes = f"Raw scans that a run will prepare: {raw}." if raw else findings.volumes(checked)
    notes = findings.shared_numbers(checked), volumes, "No problems found."
    print(*filter(None, notes), sep="\n")


@app.command()
def prepare(
    images: Annotated[list[Path], typer.Argument(help="Raw T1 scans, as NIfTI or MGZ.")],
    out: Annotated[Path, typer.Option(help="Each scan gets a folder here.")],
) -> None:
    """Strip, correct and align raw T1 scans, and carry the atlas's regions onto them."""
    from adlib.pipeline import raw
    from adlib.pipeline.prepare import prepare_into

    results = prepare_into(images, out)
    print(f"Prepared {results.fault.isna().sum()} of {len(results)}. See {out / raw.QUALITY}")
    if failures := raw.failures(results):
        raise InputError(*failures)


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
