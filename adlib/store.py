"""Results on disk, keyed by their inputs, their settings and the code that made them."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Protocol

import numpy as np
import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

from adlib.code_digest import code_digest, short_hash
from adlib.errors import BuildError, InputError
from adlib.parallel import map_in_threads
from adlib.seals import seal, sealed_digest, stamped_digest, write_atomically


class Elsewhere(Protocol):
    slots: int

    def run(self, folder: Path, compute: Callable[..., object], inputs: dict[str, Any]) -> None:
        """Call `fill` in another process."""


class Store:
    def __init__(self, root: Path, workers: Elsewhere | None = None) -> None:
        self.root, self.workers = root, workers
        root.mkdir(parents=True, exist_ok=True)
        self._memo_file = root / "digests.json"
        self._memo: dict[str, list] = {}
        self._contents: dict[Path, str] = {}  # of the entries that this process has checked
        with suppress(FileNotFoundError, ValueError):  # it only saves time
            self._memo = dict(json.loads(self._memo_file.read_bytes()))

    def job(
        self, compute: Callable[..., object], *, unkeyed: Mapping[str, Any] = {}, **inputs: Any
    ) -> Path:
        """The folder that `compute(folder, **inputs, **unkeyed)` filled, now or earlier.

        Every input is part of the key, and a path counts by its content. `unkeyed` is for
        arguments that do not define the result, such as the text of a progress bar. An entry that
        was damaged is computed again.
        """
        key = self.key([code_digest(compute.__module__), inputs])
        folder = self.root / compute.__name__.strip("_") / key
        if not self._content(folder):
            folder.parent.mkdir(exist_ok=True)
            (self.workers.run if self.workers else fill)(folder, compute, {**inputs, **unkeyed})
            if not self._content(folder):
                raise BuildError(f"{folder}: this was computed, but cannot be read back.")
        return folder

    def map(
        self,
        job: Callable[[Any], Any],
        items: Sequence,
        description: str,
        at_most: int | None = None,
    ) -> list:
        """Independent jobs at once: `at_most` on this machine, or as many as workers can take."""
        waiting = self.workers.slots if self.workers else 0
        return map_in_threads(job, items, description=description, at_most=at_most, waiting=waiting)

    def local(self) -> "Store":
        """The same store, for jobs that must run in this process."""
        twin = copy(self)
        twin.workers = None
        return twin

    def _content(self, folder: Path) -> str | None:
        if folder not in self._contents and (digest := sealed_digest(folder)):
            self._contents[folder] = digest
        return self._contents.get(folder)

    def key(self, value: Any) -> str:
        return short_hash(json.dumps(value, default=self._plain).encode())

    def _plain(self, value: Any) -> Any:
        match value:
            case Path():
                return self._contents.get(value) or self.digest(value)
            case BaseModel():
                return value.model_dump(mode="json")
            case pd.DataFrame():
                return [value.columns.tolist(), short_hash(value.to_numpy(float).tobytes())]
            case np.ndarray() | np.generic() | pd.Series():
                return value.tolist()
        raise TypeError(f"A {type(value).__name__} cannot be part of a key")

    def digest(self, path: Path) -> str:
        """A file's SHA-256, read again only if the file was touched."""
        try:
            self._memo[str(path)] = known = stamped_digest(path, self._memo.get(str(path)))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Name a readable file.") from None
        return known[0]

    def remember_digests(self) -> None:
        with FileLock(self._memo_file.with_suffix(".lock")):
            write_atomically(self._memo_file, json.dumps(self._memo).encode())


def fill(folder: Path, compute: Callable[..., object], inputs: dict[str, Any]) -> None:
    with FileLock(folder.with_suffix(".lock")):
        fill_once(folder, lambda draft: compute(draft, **inputs))


def fill_once(folder: Path, compute: Callable[[Path], object]) -> None:
    """Unless the folder is there and sound, fill a draft, and move it there once it is whole."""
    if sealed_digest(folder):
        return
    work = folder.with_suffix(".work")
    work.mkdir(exist_ok=True)
    for stale in work.glob("draft-*"):  # from a job that was killed
        shutil.rmtree(stale, ignore_errors=True)
    draft = Path(mkdtemp(prefix="draft-", dir=work))
    try:
        draft.chmod(work.stat().st_mode)
        compute(draft)
        seal(draft)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(work, ignore_errors=True)


def progress_folder(draft: Path) -> Path:
    """Where a long job keeps what it has done, which its next attempt will find."""
    return draft.parent
