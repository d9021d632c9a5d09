"""A whole run: every notebook, then the book and the files beside it."""

import json
import shutil
import subprocess
import sys
import time
from copy import deepcopy
from dataclasses import replace
from html import escape
from pathlib import Path

import yaml

from adlib.errors import BuildError
from adlib.pipeline.exports import TABLES, table_file
from adlib.pipeline.groups import map_files
from adlib.pipeline.performance import fitted_models
from adlib.pipeline.run import Run
from adlib.report import downloads
from adlib.report.chapters import files_in, read_chapters
from adlib.report.execute import NOTEBOOK, executed_notebooks, seconds
from adlib.report.methods import data_credits
from adlib.report.provenance import manifest, provenance
from adlib.report.safety import check_publishable

_INDEX, _PROVENANCE, _MANIFEST = "html/index.html", "provenance.json", "private/manifest.json"


def build_book(run: Run) -> Path:
    """Returns the path of the book's first page."""
    fitted_models(run)  # stops here if there are none
    chapters = read_chapters(run.study)
    run.outputs.claim([_INDEX, _PROVENANCE, _MANIFEST, *(f"{name}.csv" for name in TABLES)])
    # With the slow work done first, the notebooks only show it, and can run side by side.
    start = time.perf_counter()
    results = {f"{name}.csv": table_file(run, name) for name in TABLES} | map_files(run)
    computing = round(time.perf_counter() - start, 1)
    run = replace(run, store=run.store.local())
    notebooks = executed_notebooks(run, chapters)
    config = _config(run, chapters.config)
    site = run.store.job(_site, notebooks=notebooks, files=chapters.files, config=config)
    pages = files_in(site / "html")
    check_publishable(run, pages, chapters.files)
    record = provenance(run) | {"seconds": {page: seconds(f) for page, f in notebooks.items()}}
    record["seconds_before_notebooks"] = computing
    run.outputs.write(
        {f"html/{name}": path.read_bytes() for name, path in pages.items()}
        | {"html/.nojekyll": b""}  # or GitHub Pages would drop _static and _images
        | results
        | {_PROVENANCE: _json(record), _MANIFEST: _json(manifest(run))},
        replacing=["html", "maps"],
    )
    return run.outputs.folder / _INDEX


def _json(record: dict) -> bytes:
    return json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n"


def _config(run: Run, written: dict) -> dict:
    config = {key: deepcopy(value) for key, value in written.items() if value is not None}
    html = config.setdefault("html", {})
    if run.study.book:  # a user may drop a chapter that another links to
        sphinx = config.setdefault("sphinx", {}).setdefault("config", {})
        sphinx.setdefault("suppress_warnings", []).append("myst.xref_missing")
    credits = "".join(f"<p>{escape(text)}</p>" for text in data_credits(run))
    html["extra_footer"] = html.get("extra_footer", "") + credits
    if run.study.source == "simulated":
        html["announcement"] = "Simulated data: no result here is a finding about AD."
    return config


def _site(folder: Path, notebooks: dict[str, Path], files: dict[str, Path], config: dict) -> None:
    print("Building the book", file=sys.stderr)
    executed = {f"{page}.ipynb": stored / NOTEBOOK for page, stored in notebooks.items()}
    work = folder / "sources"
    for name, source in (files | executed).items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, work / name)
    (work / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
    program = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", program, "build", ".", "--warningiserror", "--keep-going"]
    result = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(f"Jupyter Book failed.\n{result.stdout}{result.stderr}")
    (work / "_build/html").rename(folder / "html")
    shutil.rmtree(work)
    for stored in notebooks.values():
        shutil.copytree(
            stored / downloads.FOLDER, folder / "html" / downloads.FOLDER, dirs_exist_ok=True
        )
