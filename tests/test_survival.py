"""Kills, damage, a full disk, and two runs at once."""

import errno
import json
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from phantoms import edit_study, write_study

from adlib import InputError
from adlib.models import training
from adlib.models.resuming import TrainingState
from adlib.pipeline import map_jobs, maps
from adlib.pipeline.exports import TABLES, table_file
from adlib.pipeline.networks import Net, trained_network
from adlib.pipeline.outputs import Outputs
from adlib.pipeline.run import open_run
from adlib.store import Store

SETTINGS = {
    "models": ["pretrained_augmented_mri", "svm"],
    "training": {"epochs": 4, "selection": "validation_loss"},
    "network": {"pretraining_epochs": 2},
}


def tables(study, out):
    run = open_run(study, out)
    return {name: table_file(run, name) for name in TABLES}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("unbroken"), **SETTINGS)
    return study, tables(study, study.parent / "out")


def interrupt(monkeypatch, module, name, after):
    """Returns a list that counts the calls."""
    real, calls = getattr(module, name), []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == after + 1:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(module, name, counted)
    return calls


@pytest.mark.parametrize("steps", [3, 9])
def test_training_goes_on_from_its_last_epoch(unbroken, tmp_path, monkeypatch, steps):
    study, expected = unbroken
    calls = interrupt(monkeypatch, training, "stop_if_abandoned", steps)
    with pytest.raises(KeyboardInterrupt):
        tables(study, tmp_path)
    assert tables(study, tmp_path) == expected
    assert len(calls) == 6 * 2 + 2  # six epochs of two steps, and the half epoch that was lost
    net = Net("pretrained_augmented_mri", 0)
    first, second = (
        trained_network(open_run(study, o), net) for o in (tmp_path, study.parent / "out")
    )
    assert (first / "history.csv").read_text() == (second / "history.csv").read_text()


def test_maps_go_on_from_the_last_scan(unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(map_jobs, "batch_size", lambda volume: 1)
    calls = interrupt(monkeypatch, map_jobs, "reduce_map", 1)
    spec = maps.Maps("pretrained_augmented_mri", "saliency")
    with pytest.raises(KeyboardInterrupt):
        maps.stored(open_run(unbroken[0], tmp_path), spec)
    table = maps.region_table(open_run(unbroken[0], tmp_path), spec)
    assert len(calls) == len(table) + 1 and table.notna().all(axis=None)


@pytest.mark.parametrize("damage", ["cut", "flipped", "removed"])
def test_damaged_entries_are_computed_again(unbroken, tmp_path, damage):
    study, expected = unbroken
    store = shutil.copytree(study.parent / "out", tmp_path / "out") / "private/store"
    files = sorted(path for path in store.rglob("*") if path.is_file() and path.stat().st_size)
    for path in [*random.Random(damage).sample(files, len(files) // 4), store / "digests.json"]:
        if path.exists():
            content = bytearray(path.read_bytes())
            content[len(content) // 2] ^= 1
            path.write_bytes(content[: len(content) // 3] if damage == "cut" else content)
        if damage == "removed":
            path.unlink(missing_ok=True)
    assert tables(study, tmp_path / "out") == expected


def test_two_runs_on_one_folder_share_each_job(tmp_path):
    calls = []

    def slow(folder, number):
        calls.append(number)
        time.sleep(0.05)
        (folder / "result").write_text(str(number))

    def run(_):
        return [(Store(tmp_path).job(slow, number=n) / "result").read_text() for n in range(4)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [["0", "1", "2", "3"]] * 3
    assert calls == [0, 1, 2, 3]


def test_a_full_disk_leaves_every_output_as_it_was(tmp_path, monkeypatch):
    outputs, write = Outputs(tmp_path), Path.write_bytes
    outputs.write({"html/a": b"old", "html/b": b"old", "html/c": b"old"})

    def fill_up(path, content):
        write(path, content[:3])
        if content == b"too much":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="No space"):
        outputs.write({"html/a": b"new", "html/b": b"too much"}, replacing=["html"])
    assert {p.name: p.read_text() for p in tmp_path.glob("html/*")} == dict.fromkeys("abc", "old")


def test_an_edited_output_is_the_users_and_a_first_release_ledger_still_opens(tmp_path):
    outputs = Outputs(tmp_path)
    outputs.write({"html/a": b"1", "html/b": b"1"})
    (tmp_path / "html/a").write_text("edited")
    with pytest.raises(InputError, match="as it is now"):
        outputs.write({"html/a": b"2"})
    outputs.write({"html/b": b"2"}, replacing=["html"])
    assert (tmp_path / "html/a").read_text() == "edited"
    (tmp_path / "private/written.json").write_text(json.dumps(["html/b"]))
    outputs.write({"html/b": b"3"})
    assert (tmp_path / "html/b").read_text() == "3"


@pytest.mark.verify
def test_twenty_kills_end_in_the_same_tables(tmp_path):
    study = write_study(tmp_path, people=20, **SETTINGS)
    edit_study(study, training=SETTINGS["training"] | {"epochs": 60})

    def start(out):
        line = [Path(sys.executable).with_name("adlib"), "run", study, "--out", tmp_path / out]
        return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def results(out):
        return {path.name: path.read_bytes() for path in (tmp_path / out).glob("*/*.csv")}

    began = time.perf_counter()
    assert start("unbroken").wait() == 0
    seconds, rng, killed = time.perf_counter() - began, random.Random(0), 0
    for trial in range(20):
        process = start(f"{trial}")
        time.sleep(rng.uniform(0.1, 0.95) * seconds)
        process.kill()
        killed += process.wait() == -signal.SIGKILL
        assert start(f"{trial}").wait() == 0
        assert results(f"{trial}") == results("unbroken") and len(results("unbroken")) > 20
    both = [start("shared") for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert results("shared") == results("unbroken")
    print(f"\nA run of {seconds:.0f} s was killed {killed} times, and always ended the same.")


def test_a_training_resumes_on_a_device_that_scales_its_gradients(tmp_path):
    def state(scaling):
        parts = [torch.GradScaler("cpu", enabled=scaling)]
        return TrainingState(parts, torch.Generator(), np.random.default_rng(0), tmp_path / "state")

    (first := state(False)).history.append({"epoch": 1})
    first.save()
    (second := state(True)).restore()
    assert second.history == [{"epoch": 1}]
