"""The files that a run writes for people to read. It replaces only files that it wrote."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from filelock import FileLock

from adlib.errors import InputError, Problems
from adlib.store import write_atomically


class Outputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ledger = folder / "private/written.json"
        try:
            self._ledger.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}. Name another output folder.") from None

    def _written(self) -> set[str]:
        return set(json.loads(self._ledger.read_bytes())) if self._ledger.exists() else set()

    def claim(self, names: Iterable[str]) -> None:
        """Refuse to go on if any of these paths holds a file from elsewhere."""
        written = self._written()
        Problems(
            f"{self.folder / name}: adlib did not write this file, and will not replace it. Move "
            "it, or name another output folder."
            for name in names
            if name not in written and (self.folder / name).exists()
        ).raise_any()

    def write(self, files: Mapping[str, bytes], *, replacing: str | None = None) -> None:
        """Write files by relative path, and remove our other files in the folder `replacing`."""
        with FileLock(self._ledger.with_suffix(".lock")):
            self.claim(files)
            written = self._written() | set(files)
            write_atomically(self._ledger, json.dumps(sorted(written)).encode())
            for name, content in files.items():
                path = self.folder / name
                if not path.is_file() or path.read_bytes() != content:
                    write_atomically(path, content)
            stale = {n for n in written - set(files) if replacing and n.startswith(f"{replacing}/")}
            for name in stale:
                (self.folder / name).unlink(missing_ok=True)
            write_atomically(self._ledger, json.dumps(sorted(written - stale)).encode())


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**text.map(inert)).to_csv(index=False, lineterminator="\n").encode()
