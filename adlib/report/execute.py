"""Executing a notebook with papermill, and making the result fit to publish."""

import pickle
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import papermill
from jupyter_client.manager import KernelManager

from adlib.code_digest import PACKAGE
from adlib.errors import BuildError, InputError
from adlib.parallel import map_in_threads
from adlib.pipeline.audit import AUDIT_FILE
from adlib.pipeline.outputs import Deferred
from adlib.pipeline.run import Run
from adlib.report import downloads
from adlib.report.chapters import Chapters, files_in
from adlib.report.kernels import Kernels
from adlib.report.page import OPEN_RUN
from adlib.report.provenance import input_digests, package_versions

NOTEBOOK = "notebook.ipynb"
_KERNELS_AT_ONCE = 4
_OURS = "adlib-reset"


def executed_notebooks(run: Run, chapters: Chapters) -> dict[str, Path]:
    """Each executed notebook's stored folder, by name. One runs only if something changed."""
    library = files_in(PACKAGE) | chapters.helpers
    scans = run.scans.drop(columns="folder").to_csv()
    inputs = run.store.key(
        [run.study, scans, run.left_out, input_digests(run), library, package_versions()]
    )
    study = run.outputs.folder / AUDIT_FILE if run.study.audit else run.study.file
    parameters = {"study": str(study), "out": str(run.outputs.folder)}

    with TemporaryDirectory() as scratch:
        # Every chapter then shows the same results, even if the inputs change meanwhile.
        frozen = Path(scratch) / "run.pickle"
        frozen.write_bytes(pickle.dumps(replace(run, outputs=Deferred(run.outputs.folder))))
        at_most = _KERNELS_AT_ONCE if run.device.type == "cpu" else 1
        with Kernels(Path(scratch), {OPEN_RUN: str(frozen)}) as kernels:

            def executed(page: str) -> Path:
                context = {"parameters": parameters, "kernels": kernels}
                keyed = {"page": page, "notebook": chapters.notebooks[page], "inputs": inputs}
                return run.store.job(_notebook, **keyed, unkeyed=context)

            pages = list(chapters.notebooks)
            folders = map_in_threads(executed, pages, description="Notebooks", at_most=at_most)
    return dict(zip(pages, folders, strict=True))


def _notebook(
    folder: Path,
    page: str,
    notebook: Path,
    inputs: str,
    parameters: dict[str, str],
    kernels: Kernels,
) -> None:
    start = time.perf_counter()
    with kernels.borrow() as kernel:
        executed = _execute(notebook, parameters, kernel)
    (folder / "seconds.txt").write_text(f"{time.perf_counter() - start:.1f}")
    files: dict[str, bytes] = {}
    nbformat.write(_publishable(executed, re.sub(r"\W+", "_", page), files), folder / NOTEBOOK)
    (folder / downloads.FOLDER).mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)


def seconds(folder: Path) -> float:
    return float((folder / "seconds.txt").read_text())


def _execute(
    path: Path, parameters: dict[str, str], kernel: KernelManager
) -> nbformat.NotebookNode:
    # Papermill treats braces in a path as a template, so it gets the notebook, not its path.
    try:
        notebook = nbformat.read(path, as_version=4)
    except ValueError as error:
        raise InputError(f"{path}: this is not a whole notebook ({error}).") from None
    # The last notebook's names go, and this one's folder is the working one, as in Jupyter.
    start = f"%reset -f\n__import__('os').chdir({str(path.parent)!r})"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(start, metadata={"tags": [_OURS]}))
    if not any("parameters" in cell.metadata.get("tags", []) for cell in notebook.cells):
        notebook.cells[0].metadata.tags.append("parameters")
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    try:
        return papermill.execute_notebook(
            notebook,
            None,
            parameters,
            kernel_name="python3",
            km=kernel,
            progress_bar=False,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        raise BuildError(f"{path.name} failed.\n{error}") from None


def _publishable(
    notebook: nbformat.NotebookNode, page: str, files: dict[str, bytes]
) -> nbformat.NotebookNode:
    """Drop what holds local paths: the parameters, papermill's records and standard error."""
    notebook.cells = [
        c for c in notebook.cells if not {"injected-parameters", _OURS} & {*c.metadata.tags}
    ]
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    for cell in notebook.cells:
        cell.metadata = {"tags": (tags := cell.metadata.tags)}
        if cell.cell_type != "code":
            continue
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        if "parameters" in tags:
            cell.source = re.sub(r"(?m)^(study|out) *=.*", r'\1 = ""', cell.source)
        if "hide-input" in tags and not cell.outputs:
            cell.metadata["tags"] = ["remove-cell"]
        for output in cell.outputs:
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata["mystnb"] = {"image": {"alt": alt}}
            if html := output.get("data", {}).get("text/html"):
                output.data["text/html"] = downloads.unpacked(html, page, files)
    return notebook
