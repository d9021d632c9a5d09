"""One job for each scan or person, on every core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from adlib.progress import progress


def map_in_threads(function: Callable[..., Any], *columns: Sequence, description: str) -> list:
    """As `map`. Decompression and array arithmetic release the GIL, so threads are enough."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)  # or each job would start a thread on every core too
    try:
        with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
            return list(progress(pool.map(function, *columns), description, total=len(columns[0])))
    finally:
        torch.set_num_threads(cores)
