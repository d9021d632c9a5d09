"""Kernels that each run several notebooks, since loading the libraries takes most of one's time."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class _Kernel(KernelManager):
    """Papermill asks for a client for each notebook, and closes none on a kernel it was lent."""

    @cached_property
    def _client(self) -> Any:
        self.client_factory = AsyncKernelClient
        return super().client()

    def client(self, **_options: Any) -> Any:
        return self._client

    def hang_up(self) -> None:
        if client := vars(self).pop("_client", None):
            client.stop_channels()


class Kernels(ExitStack):
    """They run this interpreter, whatever kernels the user has registered. `folder` is private."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        super().__init__()
        self._folder, self._environment = folder, os.environ | environment
        self._idle: list[_Kernel] = []

    @contextmanager
    def borrow(self) -> Iterator[KernelManager]:
        try:
            kernel = self._idle.pop()
        except IndexError:
            kernel = self._start()
        try:
            yield kernel
        finally:
            kernel.hang_up()
        self._idle.append(kernel)

    def _start(self) -> _Kernel:
        kernel = _Kernel(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if sys.platform != "win32":
            # Cluster nodes are shared. Unlike a port, a private folder's sockets are ours alone.
            kernel.transport, kernel.ip = "ipc", str(self._folder / token_hex(3))
        # An SVG keeps the words of a user's own plot, for the check before publishing.
        options = ["--HistoryManager.enabled=False", "--InlineBackend.figure_formats=svg"]
        kernel.start_kernel(env=self._environment, cwd=self._folder, extra_arguments=options)
        self.callback(kernel.shutdown_kernel, now=True)
        return kernel
