"""Executing a notebook with papermill, and making the result fit to publish."""

import pickle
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
from adlib.report.kernels import Kernels
from adlib.report.page import OPEN_RUN
from adlib.report.provenance import input_digests, package_versions

NOTEBOOK = "notebook.ipynb"
_KERNELS_AT_ONCE = 4
_OURS = "adlib-reset"


def executed_notebooks(run: Run, notebooks: dict[str, Path]) -> dict[str, Path]:
    """Each executed notebook's stored folder, by name. One runs only if something changed."""
    library = [path for kind in ("*.py", "*.csv", "*.yml") for path in sorted(PACKAGE.rglob(kind))]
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

            def executed(notebook: Path) -> Path:
                context = {"parameters": parameters, "kernels": kernels}
                return run.store.job(_notebook, notebook=notebook, inputs=inputs, unkeyed=context)

            paths = list(notebooks.values())
            folders = map_in_threads(executed, paths, description="Notebooks", at_most=at_most)
    return dict(zip(notebooks, folders, strict=True))


def _notebook(
    folder: Path, notebook: Path, inputs: str, parameters: dict[str, str], kernels: Kernels
) -> None:
    start = time.perf_counter()
    with kernels.borrow() as kernel:
        executed = _execute(notebook, parameters, kernel)
    (folder / "seconds.txt").write_text(f"{time.perf_counter() - start:.1f}")
    nbformat.write(_publishable(executed), folder / NOTEBOOK)


def seconds(folder: Path) -> float:
    return float((folder / "seconds.txt").read_text())


def _execute(
    path: Path, parameters: dict[str, str], kernel: KernelManager
) -> nbformat.NotebookNode:
    # Papermill treats braces in a path as a template, so it gets the notebook, not its path.
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("%reset -f", metadata={"tags": [_OURS]}))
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


def _publishable(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Drop what holds local paths: the injected cell, papermill's records and standard error."""
    notebook.cells = [
        c for c in notebook.cells if not {"injected-parameters", _OURS} & {*c.metadata.tags}
    ]
    notebook.metadata.pop("papermill")
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                    cell.metadata["mystnb"] = {"image": {"alt": alt}}
    return notebook
