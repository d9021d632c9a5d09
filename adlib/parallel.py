"""Independent jobs, on every core."""

import ast
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from threading import Event, RLock, local
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from adlib.progress import progress

_worker = local()


def _one_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    lock = RLock()

    @wraps(function)
    def locked(*args: Any, **kwargs: Any) -> Any:
        with lock:
            return function(*args, **kwargs)

    return locked


# These versions can raise SystemError if two threads parse at once (CPython's issue 106905), and
# NumPy parses the header of every array that it loads.
if sys.version_info < (3, 12, 2):
    ast.parse = _one_at_a_time(ast.parse)


def map_in_threads(
    function: Callable[..., Any],
    *columns: Sequence,
    description: str,
    at_most: int | None = None,
    waiting: int = 0,
) -> list:
    """As `map`. Decompression and array arithmetic release the GIL, so threads are enough.

    Each job gets one core, or with `at_most` its share of them, however many jobs there are: sums
    depend on that number. `waiting` is how many may run at once if they only wait for others.
    """
    cores, jobs = torch.get_num_threads(), len(columns[0])
    workers = min(cores, at_most or cores)
    if max(workers, waiting) <= 1 or hasattr(_worker, "stop"):
        return list(progress(map(function, *columns), description, total=jobs))
    stop = Event()

    def start() -> None:
        _worker.stop = stop
        torch.set_num_threads(cores // workers)  # or each job would start a thread on every core

    try:
        with (
            threadpool_limits(cores // workers),
            ThreadPoolExecutor(waiting or workers, initializer=start) as pool,
        ):
            try:
                return list(progress(pool.map(function, *columns), description, total=jobs))
            finally:
                stop.set()
    finally:
        torch.set_num_threads(cores)


def stop_if_abandoned() -> None:
    """A long job calls this often, so that Ctrl-C or another job's failure ends it too."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise KeyboardInterrupt
