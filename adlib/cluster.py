"""Running the store's jobs on Dask workers that share its file system."""

import atexit
import shutil
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex
from threading import Event, Lock
from typing import Any

import torch

from adlib.code_digest import code_digest
from adlib.errors import BuildError, InputError
from adlib.models.devices import pick_device
from adlib.parallel import stop_if_abandoned
from adlib.settings import Cluster
from adlib.store import fill

_JOBS_IN_FLIGHT = 256
_ONE_JOB = Lock()  # at a time in a worker, which has one GPU and one setting for its threads


class Workers:
    """It connects when the first job needs it, so a finished study queues for nothing."""

    slots = _JOBS_IN_FLIGHT

    def __init__(self, settings: Cluster, device: str, logs: Path) -> None:
        self._settings, self._device, self._logs = settings, device, logs
        self._client: Any = None
        self._connecting = Lock()

    def run(self, folder: Path, compute: Callable[..., object], inputs: dict[str, Any]) -> None:
        from distributed import KilledWorker

        with self._connecting:
            self._client = self._client or self._connect()
        job = _Job(folder, compute, inputs, self._device)
        try:
            future = self._client.submit(job.run, key=f"{folder.parent.name}-{token_hex(8)}")
            done = Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(1):
                stop_if_abandoned()
            future.result()
        except KilledWorker:
            raise BuildError(
                f"Several workers died on one job ({folder.parent.name}). They may need more "
                "memory or time. Finished work is kept."
            ) from None

    def _connect(self) -> Any:
        from distributed import Client

        settings = self._settings
        try:
            cluster = settings.scheduler or slurm_cluster(settings, self._logs)
            client = Client(cluster, set_as_default=False, timeout=15)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"`cluster`: {settings.scheduler or settings.queue} cannot be reached ({error}). "
                "Correct it, or remove it to run here."
            ) from None
        if not isinstance(cluster, str):
            atexit.register(cluster.close)
            # Workers that reach their time limit are replaced.
            cluster.adapt(minimum_jobs=1, maximum_jobs=settings.workers)
        atexit.register(client.close)
        return client


def slurm_cluster(settings: Cluster, logs: Path, **scheduler: str) -> Any:
    from dask_jobqueue import SLURMCluster

    if not shutil.which("sbatch"):
        raise OSError("there is no sbatch command")
    logs.mkdir(mode=0o700, exist_ok=True)
    return SLURMCluster(
        queue=settings.queue,
        account=settings.account,
        cores=1,  # Dask's threads; the job itself uses all of `job_cpu`
        processes=1,
        job_cpu=settings.cores,
        memory=settings.memory,
        walltime=settings.walltime,
        job_extra_directives=["--gres=gpu:1"] * settings.gpu,
        log_directory=str(logs),
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0", **scheduler},
        # Dask runs whatever it is sent, and a cluster's network is shared.
        security=True,
        shared_temp_directory=str(logs),
    )


class _Job:
    """One object, so that Dask does not look inside the inputs for tasks of its own."""

    def __init__(
        self, folder: Path, compute: Callable[..., object], inputs: dict[str, Any], device: str
    ) -> None:
        self.folder, self.compute, self.inputs, self.device = folder, compute, inputs, device
        self.code, self.threads = code_digest(compute.__module__), torch.get_num_threads()

    def run(self) -> None:
        from dask.system import CPU_COUNT  # within what the queue allows

        if not self.folder.parent.is_dir():
            raise InputError(
                f"{self.folder.parent}: a worker cannot see this. Use a shared folder."
            )
        if code_digest(self.compute.__module__) != self.code:
            raise InputError("A worker has other versions of adlib or its libraries. Match them.")
        here = {"device": pick_device(self.device)} if "device" in self.inputs else {}
        with _ONE_JOB:
            # Sums depend on the number of threads, so it is the one that a local run would use.
            torch.set_num_threads(min(self.threads, CPU_COUNT))
            fill(self.folder, self.compute, self.inputs | here)
