"""The errors that the command prints without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """One or more faults in the user's input. Each names the file, the cause and the fix."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class BuildError(RuntimeError):
    """A cell or the book's build failed, through no fault in the study's inputs."""


class Problems(list[str]):
    """Gathers faults, so that the user sees them all at once."""

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.args)

    def raise_any(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing if none is near."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


@contextmanager
def reading(path: Path, limit_mb: int) -> Iterator[None]:
    """Round the reading of a user's file, which is refused unread if it is past the limit."""
    try:
        if (size := path.stat().st_size / 1e6) > limit_mb:
            raise InputError(
                f"{path}: at {size:,.0f} MB it is past the limit of {limit_mb:,} MB for such a "
                "file. Check the path, or export less."
            )
        yield
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: this is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    """The text of a small file, such as a study file or a stats file."""
    with reading(path, limit_mb=10):
        return path.read_text(encoding="utf-8-sig")
