"""Writing files whole, and knowing later whether they still are."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

SEAL = ".seal.json"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{token_hex(8)}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def stamped_digest(path: Path, known: list | None = None) -> list:
    """A file's SHA-256 and then its stamps. It is not read if they are still those `known`."""
    status = path.stat()
    stamps = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    if known and known[1:] == stamps:
        return known
    with path.open("rb") as file:
        return [hashlib.file_digest(file, "sha256").hexdigest(), *stamps]


def seal(folder: Path) -> None:
    """Record what the folder holds."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): stamped_digest(path) for path in paths}
    _write_seal(folder, files)


def sealed_digest(folder: Path) -> str | None:
    """A digest of all that was sealed; None if the folder is absent, or any of it has changed."""
    try:
        record = json.loads((folder / SEAL).read_bytes())
        files = {name: stamped_digest(folder / name, was) for name, was in record["files"].items()}
        if _digest(files) != record["digest"]:
            return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    if files != record["files"]:  # copied, and sound
        with suppress(OSError):
            _write_seal(folder, files)
    return record["digest"]


def _write_seal(folder: Path, files: dict[str, list]) -> None:
    write_atomically(folder / SEAL, json.dumps({"digest": _digest(files), "files": files}).encode())


def _digest(files: dict[str, list]) -> str:
    contents = [(name, digest) for name, (digest, *_) in files.items()]
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()
