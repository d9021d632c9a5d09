"""A whole run: every notebook, then the book and the files beside it."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from html import escape
from pathlib import Path

import yaml

from adlib.code_digest import PACKAGE
from adlib.errors import BuildError
from adlib.pipeline.exports import TABLES, table_file
from adlib.pipeline.groups import map_files
from adlib.pipeline.performance import fitted_models
from adlib.pipeline.run import Run
from adlib.report.execute import NOTEBOOK, executed_notebooks, seconds
from adlib.report.methods import data_credits
from adlib.report.provenance import manifest, provenance

# A wheel carries the notebooks inside the package; a checkout has them beside it.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
_INDEX, _PROVENANCE, _MANIFEST = "html/index.html", "provenance.json", "private/manifest.json"


def build_book(run: Run, template: Path = TEMPLATE) -> Path:
    """Returns the path of the book's first page."""
    fitted_models(run)  # stops here if there are none
    run.outputs.claim([_INDEX, _PROVENANCE, _MANIFEST, *(f"{name}.csv" for name in TABLES)])
    files = _files(template / "book")
    for_audits = files.pop("_audit_toc.yml")
    if run.study.audit:
        files["_toc.yml"] = for_audits
    contents = yaml.safe_load(files["_toc.yml"].read_bytes())
    pages = [contents["root"], *(chapter["file"] for chapter in contents["chapters"])]
    # With the slow work done first, the notebooks only show it, and can run side by side.
    start = time.perf_counter()
    results = {f"{name}.csv": table_file(run, name) for name in TABLES} | map_files(run)
    computing = round(time.perf_counter() - start, 1)
    run = replace(run, store=run.store.local())
    paths = {page: template / f"notebooks/{page}.ipynb" for page in pages}
    if run.study.audit:
        paths["index"] = template / "notebooks/audit.ipynb"
    notebooks = executed_notebooks(
        run, {page: path for page, path in paths.items() if path.exists()}
    )
    site = run.store.job(
        _site,
        notebooks=notebooks,
        files=files,
        config=_config(run, template),
    )
    record = provenance(run) | {"seconds": {page: seconds(f) for page, f in notebooks.items()}}
    record["seconds_before_notebooks"] = computing
    run.outputs.write(
        {f"html/{name}": path.read_bytes() for name, path in _files(site / "_build/html").items()}
        | results
        | {_PROVENANCE: _json(record), _MANIFEST: _json(manifest(run))},
        replacing=["html", "maps"],
    )
    return run.outputs.folder / _INDEX


def _files(folder: Path) -> dict[str, Path]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _json(record: dict) -> bytes:
    return json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n"


def _config(run: Run, template: Path) -> dict:
    config = yaml.safe_load((template / "_config.yml").read_bytes())
    config["html"]["extra_footer"] = "".join(f"<p>{escape(text)}</p>" for text in data_credits(run))
    if run.study.source == "simulated":
        config["html"]["announcement"] = "Simulated data: no result here is a finding about AD."
    return config


def _site(folder: Path, notebooks: dict[str, Path], files: dict[str, Path], config: dict) -> None:
    print("Building the book", file=sys.stderr)
    executed = {f"{page}.ipynb": stored / NOTEBOOK for page, stored in notebooks.items()}
    for name, source in (files | executed).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    (folder / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
    program = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", program, "build", ".", "--warningiserror", "--keep-going"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(f"Jupyter Book failed.\n{result.stdout}{result.stderr}")
