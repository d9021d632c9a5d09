"""Results on disk, keyed by their inputs, their settings and the code that made them."""

import ast
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

from adlib.errors import InputError

PACKAGE = Path(__file__).parent
_NUMERICAL = (
    "monai",
    "nibabel",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "torch",
    "xgboost",
    "xgboost-cpu",
)
# These reach a job through its arguments, or cannot change its result.
_NOT_A_JOBS_CODE = {"errors", "parallel", "pipeline", "progress", "settings", "store", "study"}
_PARSING = Lock()  # ast.parse is not thread-safe in Python 3.11


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self._memo_file = root / "digests.json"
        self._memo: dict[str, list] = (
            json.loads(self._memo_file.read_bytes()) if self._memo_file.exists() else {}
        )

    def job(
        self, compute: Callable[..., object], *, unkeyed: Mapping[str, Any] = {}, **inputs: Any
    ) -> Path:
        """The folder that `compute(folder, **inputs, **unkeyed)` filled, now or earlier.

        Every input is part of the key, and a path counts by its file's content. `unkeyed` is for
        arguments that do not define the result, such as the text of a progress bar.
        """
        with _PARSING:
            code = _code_digest(compute.__module__)
        folder = self.root / compute.__name__.strip("_") / self.key([code, inputs])
        if folder.exists():
            return folder
        folder.parent.mkdir(exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                draft = folder.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)  # left by a job that failed or was killed
                draft.mkdir()
                compute(draft, **inputs, **unkeyed)
                draft.rename(folder)
        return folder

    def key(self, value: Any) -> str:
        return _hash(json.dumps(value, default=self._plain).encode())

    def _plain(self, value: Any) -> Any:
        match value:
            case Path() if self.root in value.parents and value.is_dir():
                return value.name  # another job's folder, whose name is its key
            case Path():
                return self.digest(value)
            case BaseModel():
                return value.model_dump(mode="json")
            case pd.DataFrame():
                return [value.columns.tolist(), _hash(value.to_numpy(float).tobytes())]
            case np.ndarray() | np.generic() | pd.Series():
                return value.tolist()
        raise TypeError(f"A {type(value).__name__} cannot be part of a key")

    def digest(self, path: Path) -> str:
        """A file's SHA-256, read again only if the file was touched."""
        try:
            status = path.stat()
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
            known = self._memo.get(str(path))
            if not known or known[1:] != stamp:
                with path.open("rb") as file:
                    known = [hashlib.file_digest(file, "sha256").hexdigest(), *stamp]
                self._memo[str(path)] = known
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Name a readable file.") from None
        return known[0]

    def remember_digests(self) -> None:
        with FileLock(self._memo_file.with_suffix(".lock")):
            write_atomically(self._memo_file, json.dumps(self._memo).encode())


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(content)
    draft.replace(path)


def versions(packages: Iterable[str]) -> dict[str, str]:
    """The versions of those packages that are installed."""
    return {name: found.version for name in packages for found in distributions(name=name)}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


@cache
def _code_digest(module: str) -> str:
    """Covers the module, what it imports from adlib, and the numerical libraries' versions."""
    # The build tag is left out, so that a run trained on a GPU is still current on a laptop.
    libraries = [version.partition("+")[0] for version in versions(_NUMERICAL).values()]
    return _hash(json.dumps([sorted(code_of(module).items()), libraries]).encode())


def code_of(module: str) -> dict[str, str]:
    """The syntax trees of a module and of the adlib modules that its results depend on."""
    trees, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        file = PACKAGE.parent.joinpath(*name.split(".")).with_suffix(".py")
        if name in trees or not file.is_file():
            continue
        tree = ast.parse(file.read_bytes())
        trees[name] = ast.dump(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("adlib"):
                imported = [f"{node.module}.{alias.name}" for alias in node.names]
                waiting += [
                    name
                    for name in (str(node.module), *imported)
                    if not _NOT_A_JOBS_CODE.intersection(name.split(".")[1:2])
                ]
    return trees
