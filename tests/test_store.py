import os

import pandas as pd
import pytest

from adlib import InputError
from adlib.code_digest import code_of
from adlib.pipeline.outputs import Outputs, as_csv
from adlib.store import Store


def test_a_job_reruns_only_when_an_input_changes(tmp_path, write):
    calls = []

    def copy(folder, file, times):
        calls.append(times)
        (folder / "result").write_text(file.read_text() * times)

    def result(file, times):
        store = Store(tmp_path / "store")
        folder = store.job(copy, file=file, times=times)
        store.remember_digests()
        return (folder / "result").read_text()

    file = write("a")
    assert result(file, 1) == result(write("a", "moved.csv"), 1) == "a"
    assert result(file, 2) == "aa"
    status = file.stat()
    os.utime(write("b"), ns=(status.st_atime_ns, status.st_mtime_ns))  # same size, same date
    assert result(file, 2) == "bb"
    assert calls == [1, 2, 2]


def test_a_failed_job_leaves_nothing_to_be_served(tmp_path):
    def job(folder, fail):
        (folder / ("half" if fail else "whole")).touch()
        if fail:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        Store(tmp_path).job(job, unkeyed={"fail": True})
    folder = Store(tmp_path).job(job, unkeyed={"fail": False})
    assert (folder / "whole").exists() and not list(tmp_path.rglob("half"))


def test_a_jobs_key_covers_the_code_of_its_own_stage():
    training = set(code_of("adlib.pipeline.networks"))
    assert {"adlib.models.resnet", "adlib.models.augmentation", "adlib.data.regions"} <= training
    assert not {"adlib.models.volumetric", "adlib.focus.scores", "adlib.report.page"} & training


def test_outputs_replace_only_their_own_files(tmp_path):
    outputs = Outputs(tmp_path)
    outputs.write({"html/old": b"1", "html/kept": b"1"})
    (tmp_path / "html/CNAME").write_text("the user's")
    outputs.write({"html/kept": b"2"}, replacing=["html"])
    with pytest.raises(InputError, match="CNAME: adlib did not write"):
        outputs.write({"html/CNAME": b""})
    found = {file.name: file.read_text() for file in (tmp_path / "html").iterdir()}
    assert found == {"kept": "2", "CNAME": "the user's"}


def test_a_name_is_not_a_spreadsheet_formula():
    assert as_csv(pd.DataFrame({"name": ["=1+1"], "value": [-1]})) == b"name,value\n'=1+1,-1\n"
