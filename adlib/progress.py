"""Progress bars, on standard error, where the book leaves them out."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress(items: Iterable | None, description: str, *, total: int | None = None) -> tqdm:
    """Shows the time remaining. Work that takes under two seconds shows nothing."""
    return tqdm(items, description, total, file=sys.stderr, mininterval=1, delay=2, ncols=100)
