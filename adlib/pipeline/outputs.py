"""The files that a run writes for people to read. It replaces only files that it wrote."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock

from adlib.errors import InputError, Problems
from adlib.seals import stamped_digest, write_atomically

# For each name, the digests of what we may have left there. The first release kept none.
Ledger = dict[str, list[str] | None]
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)[-=+@\t\r]")


class Outputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ledger = folder / "private/written.json"
        try:
            self._ledger.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}. Name another output folder.") from None

    def _written(self) -> Ledger:
        with suppress(FileNotFoundError, ValueError):  # without it, nothing is replaced
            written = json.loads(self._ledger.read_bytes())
            return written if isinstance(written, dict) else dict.fromkeys(written)
        return {}

    def _digest(self, name: str) -> str | None:
        """None if nothing is there, and empty for what is not a plain file."""
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            return "" if path.is_symlink() or path.exists() else None
        return stamped_digest(path)[0]

    def claim(self, names: Iterable[str]) -> None:
        """Refuse to go on if any of these paths holds a file from elsewhere, or an edited one."""
        with FileLock(self._ledger.with_suffix(".lock")):
            self._refuse_others({name: self._digest(name) for name in names}, self._written())

    def _refuse_others(self, found: Mapping[str, str | None], written: Ledger) -> None:
        Problems(
            f"{self.folder / name}: adlib did not write this file"
            f"{' as it is now' * (name in written)}, and will not replace it. Move it, or name "
            "another output folder."
            for name, digest in found.items()
            if digest is not None and not _is_ours(name, digest, written)
        ).raise_any()

    def write(self, files: Mapping[str, bytes], *, replacing: Iterable[str] = ()) -> None:
        """Write files by relative path, and remove our other files in the folders `replacing`.

        Nothing is replaced until every file is on the disk, so a full one leaves all as it was.
        """
        new = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        with FileLock(self._ledger.with_suffix(".lock")):
            written = self._written()
            found = {name: old for name in files if (old := self._digest(name)) != new[name]}
            self._refuse_others(found, written)
            drafts = {name: _draft_of(self.folder / name) for name in found}
            try:
                for name, draft in drafts.items():
                    draft.parent.mkdir(parents=True, exist_ok=True)
                    draft.write_bytes(files[name])
                self._record(written | {n: [new[n], old or ""] for n, old in found.items()})
                for name, draft in drafts.items():
                    draft.replace(self.folder / name)
            finally:
                for draft in drafts.values():
                    with suppress(OSError):
                        draft.unlink()
            folders = tuple(f"{folder}/" for folder in replacing)
            for name in [name for name in written if name.startswith(folders) and name not in new]:
                if _is_ours(name, self._digest(name), written):
                    (self.folder / name).unlink()
                del written[name]
            self._record(written | {name: [digest] for name, digest in new.items()})

    def _record(self, written: Mapping[str, list[str] | None]) -> None:
        write_atomically(self._ledger, json.dumps(written).encode())


class Deferred(Outputs):
    """For the notebooks of `adlib run`, which writes every file itself once they all succeed."""

    def write(self, files: Mapping[str, bytes], *, replacing: Iterable[str] = ()) -> None:
        pass


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.adlib-draft")


def _is_ours(name: str, digest: str | None, written: Ledger) -> bool:
    return bool(digest) and name in written and digest in (written[name] or [str(digest)])


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    text = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**text.map(inert)).to_csv(index=False, lineterminator="\n").encode()
