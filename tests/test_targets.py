"""The demo and the real study, at full size. `make verify` runs these."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.verify


def seconds_to_run(*arguments):
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("adlib"), "run", *arguments], check=True)
    return time.perf_counter() - start


def test_the_demo(tmp_path):
    first, again = (seconds_to_run("--out", tmp_path) for _ in range(2))
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"\nDemo: {first:.0f} s, rerun {again:.0f} s, largest process {largest:.2f} GB")
    table = pd.read_csv(tmp_path / "tables/table1.csv")
    splits = pd.read_csv(tmp_path / "private/splits.csv")
    predictions = pd.read_csv(tmp_path / "private/predictions.csv")
    networks = (
        predictions[predictions.cohort.isin(table.cohort)].query("data == 'MRI'").groupby("model")
    )
    aurocs = networks.apply(lambda rows: roc_auc_score(rows.diagnosis == "AD", rows.probability))
    print(aurocs)
    splits = splits[splits.cohort.isin(table.cohort)]
    assert len(splits) >= 200 and (splits.split == "test").sum() >= 60
    assert 0.85 <= aurocs.max() < 0.99


def test_the_real_slabs(shared, tmp_path):
    seconds = seconds_to_run(shared / "data/oasis1-slab/study.yml", "--out", tmp_path)
    table, focus = (pd.read_csv(tmp_path / f"tables/{name}.csv") for name in ("table1", "focus"))
    print(f"\nOASIS-1 slabs: {seconds:.0f} s", table[["model", "data", "auroc"]], focus, sep="\n")
    assert table.people.tolist() == [147] * 5 + [142] * 4
    assert focus.candidates[0] == 48
    assert "P50 AG05681" in (tmp_path / "html/index.html").read_text()
