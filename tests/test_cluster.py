"""A real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from phantoms import edit_study, write_study
from test_survival import SETTINGS, tables

from adlib import InputError
from adlib.cluster import Workers, slurm_cluster
from adlib.models import training
from adlib.settings import Cluster
from adlib.study import read_study


def busy(dask_scheduler):
    workers = dask_scheduler.workers.items()
    return [name for name, w in workers for task in w.processing if "network" in task.key]


def test_workers_give_the_local_tables_though_one_is_killed(tmp_path, monkeypatch):
    study = write_study(tmp_path, **SETTINGS | {"training": {"epochs": 30}})
    expected = tables(study, tmp_path / "local")
    monkeypatch.setattr(training, "TrainingState", None)  # so nothing can train in this process
    opened, connect = [], Workers._connect
    monkeypatch.setattr(
        Workers, "_connect", lambda self: opened.append(connect(self)) or opened[-1]
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        processes = client.run(os.getpid)
        edit_study(study, cluster={"scheduler": cluster.scheduler_address})
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(tables, study, tmp_path / "dask")
            while not found.done() and not list(tmp_path.glob("dask/*/store/network/*/epoch.bin")):
                time.sleep(0.01)
            os.kill(processes[client.run_on_scheduler(busy)[0]], signal.SIGKILL)
            assert found.result() == expected
        opened[0].close()
    assert "cluster" not in read_study(study).model_dump()


def test_a_slurm_job_is_one_worker_with_one_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    settings = Cluster(queue="gpu", cores=6, account="lab-1")
    with slurm_cluster(settings, tmp_path, host="127.0.0.1") as cluster:
        script = cluster.job_script()
    wanted = ["-p gpu", "-A lab-1", "--gres=gpu:1", "--cpus-per-task=6", "--nthreads 1", "tls://"]
    assert [line for line in wanted if line not in script] == []


def test_a_queues_name_cannot_carry_a_command(study):
    with pytest.raises(InputError, match=r"cluster\.queue"):
        read_study(edit_study(study, cluster={"queue": "gpu\ntouch x"}))
