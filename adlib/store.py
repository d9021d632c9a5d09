"""Results on disk, keyed by their inputs, their settings and the code that made them."""

import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

from adlib.code_digest import code_digest, short_hash
from adlib.errors import InputError
from adlib.seals import seal, sealed_digest, stamped_digest, write_atomically


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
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
            with FileLock(folder.with_suffix(".lock")):
                if not self._content(folder):
                    self._fill(folder, compute, {**inputs, **unkeyed})
        return folder

    def _fill(self, folder: Path, compute: Callable[..., object], inputs: dict[str, Any]) -> None:
        work = folder.with_suffix(".work")
        work.mkdir(exist_ok=True)
        self._contents[folder] = make_sealed(folder, work, lambda draft: compute(draft, **inputs))
        shutil.rmtree(work, ignore_errors=True)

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


def make_sealed(folder: Path, work: Path, fill: Callable[[Path], object]) -> str:
    """Fill a draft in `work`, and put it in `folder`'s place once it is whole."""
    for stale in work.glob("draft-*"):  # from a job that was killed
        shutil.rmtree(stale, ignore_errors=True)
    draft = Path(mkdtemp(prefix="draft-", dir=work))
    try:
        draft.chmod(work.stat().st_mode)
        fill(draft)
        digest = seal(draft)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return digest


def progress_folder(draft: Path) -> Path:
    """Where a long job keeps what it has done, which its next attempt will find."""
    return draft.parent
