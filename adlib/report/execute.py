"""Executing a notebook with papermill, and making the result fit to publish."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from adlib.errors import BuildError, InputError
from adlib.parallel import map_in_threads
from adlib.pipeline.audit import AUDIT_FILE
from adlib.pipeline.run import Run
from adlib.report.provenance import input_digests, package_versions
from adlib.store import PACKAGE

NOTEBOOK = "notebook.ipynb"
_KERNELS_AT_ONCE = 4


class _OwnKernel(AsyncKernelManager):
    """Runs this interpreter, whatever kernels the user has registered."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        if sys.platform != "win32":
            # Cluster nodes are shared. Unlike a port, a private folder's sockets are ours alone.
            self._sockets = TemporaryDirectory()
            self.transport, self.ip = "ipc", f"{self._sockets.name}/kernel"


def executed_notebooks(run: Run, notebooks: dict[str, Path]) -> dict[str, Path]:
    """Each executed notebook's stored folder, by name. One runs only if something changed."""
    library = [path for kind in ("*.py", "*.csv") for path in sorted(PACKAGE.rglob(kind))]
    scans = run.scans.drop(columns="folder").to_csv()
    inputs = run.store.key([run.study, scans, input_digests(run), library, package_versions()])
    study = run.outputs.folder / AUDIT_FILE if run.study.audit else run.study.file
    parameters = {"study": str(study), "out": str(run.outputs.folder)}

    def executed(notebook: Path) -> Path:
        return run.store.job(
            _notebook, notebook=notebook, depends_on=inputs, unkeyed={"parameters": parameters}
        )

    at_most = _KERNELS_AT_ONCE if run.device.type == "cpu" else 1
    folders = map_in_threads(
        executed, list(notebooks.values()), description="Notebooks", at_most=at_most
    )
    return dict(zip(notebooks, folders, strict=True))


def _notebook(folder: Path, notebook: Path, depends_on: str, parameters: dict[str, str]) -> None:
    start = time.perf_counter()
    executed = execute(notebook, parameters, cwd=folder)
    (folder / "seconds.txt").write_text(f"{time.perf_counter() - start:.1f}")
    nbformat.write(_publishable(executed), folder / NOTEBOOK)


def seconds(folder: Path) -> float:
    return float((folder / "seconds.txt").read_text())


def execute(notebook: Path, parameters: dict[str, Any], *, cwd: Path) -> nbformat.NotebookNode:
    try:
        # Papermill treats braces in a path as a template, so it gets the notebook, not its path.
        return papermill.execute_notebook(
            nbformat.read(notebook, as_version=4),
            None,
            parameters,
            kernel_name="python3",
            kernel_manager_class=_OwnKernel,
            progress_bar=False,
            stderr_file=sys.stderr,
            # Not `cwd`, for which papermill changes this whole process's folder.
            resources={"metadata": {"path": str(cwd)}},
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        raise BuildError(f"{notebook.name} failed.\n{error}") from None


def _publishable(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Drop what holds local paths: the injected cell, papermill's records and standard error."""
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    notebook.metadata.pop("papermill")
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                    cell.metadata["mystnb"] = {"image": {"alt": alt}}
    return notebook
