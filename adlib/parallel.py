"""Independent jobs, on every core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, local
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from adlib.progress import progress

_worker = local()


def map_in_threads(
    function: Callable[..., Any], *columns: Sequence, description: str, at_most: int | None = None
) -> list:
    """As `map`. Decompression and array arithmetic release the GIL, so threads are enough."""
    cores, jobs = torch.get_num_threads(), len(columns[0])
    workers = min(cores, jobs, at_most or cores)
    if workers <= 1 or hasattr(_worker, "stop"):
        return list(progress(map(function, *columns), description, total=jobs))
    stop = Event()
    torch.set_num_threads(cores // workers)  # or each job would start a thread on every core too
    try:
        with (
            threadpool_limits(cores // workers),
            ThreadPoolExecutor(
                workers, initializer=setattr, initargs=(_worker, "stop", stop)
            ) as pool,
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
