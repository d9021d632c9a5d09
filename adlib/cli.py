"""The `adlib` command. Imports wait inside each command, so that `--help` is instant."""

import json
import os
import shlex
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
    from adlib.report import findings
    from adlib.report.book import build_book

    opened = open_run(study, out)
    for sentence in [*findings.left_out(opened), *findings.input_warnings(opened)]:
        print(sentence)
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
def init(
    folder: Annotated[Path, typer.Argument(help="FastSurfer's output, or a BIDS folder.")],
    table: Annotated[
        Path | None, typer.Argument(help="The diagnoses. Default: its participants.tsv.")
    ] = None,
    out: Annotated[Path, typer.Option(help="A new file.")] = Path("study.yml"),
    column: Annotated[
        list[str] | None, typer.Option(help="The table's name for a column: diagnosis=Group.")
    ] = None,
    path: Annotated[
        str | None, typer.Option(help="In the folder, if unclear: '{participant_id}_ses-1'.")
    ] = None,
) -> None:
    """Draft a study file from a folder of scans and their table."""
    from adlib.data.drafting import draft_study

    columns = {ours: theirs for ours, _, theirs in (c.partition("=") for c in column or [])}
    if not all(columns.values()):
        raise InputError("Write --column as our name, = and yours: diagnosis=Group.")
    print(draft_study(folder, table or folder / "participants.tsv", out, columns, path))
    print(f"Read it, and then run: adlib check {shlex.quote(str(out))}")


@app.command()
def notebooks(
    study: Annotated[Path, typer.Argument(help="A study file.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    out: Annotated[Path | None, typer.Option(help="The --out that you run it with.")] = None,
) -> None:
    """Copy the notebooks and the book's pages, to edit them or add a chapter."""
    from adlib.pipeline.run import default_out
    from adlib.report.chapters import copy_chapters
    from adlib.study import read_study

    parsed = read_study(study)
    copy_chapters(parsed, folder, out or default_out(parsed))
    place = json.dumps(os.path.relpath(folder.resolve(), parsed.file.parent.resolve()))
    print(f"The notebooks are in {folder / 'notebooks'}. To build from them, add to {study}:")
    print(f"book: {place}")


@app.command()
def check(
    study: Annotated[Path, typer.Argument(help="A study file.")],
    full: Annotated[bool, typer.Option("--full", help="Read a large study's every voxel.")] = False,
) -> None:
    """List every problem with the inputs, and estimate the run's cost. Trains nothing."""
    from adlib.report.check import check_report

    print(*check_report(study, full=full), sep="\n")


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
    except OSError as error:  # above all, a full disk
        sys.exit(
            f"A file could not be written or read: {error}. Free some space or correct the cause, "
            "and run this again. Finished work is kept."
        )
