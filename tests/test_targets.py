"""The demo and the real study, at full size. `make verify` runs these."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from heads import PAIRS, TARGETS, dice, heads, labels_of, save_turned
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.verify


def seconds_to_run(*arguments, command="run"):
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("adlib"), command, *arguments], check=True)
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
    assert "above its controls" in set(pd.read_csv(tmp_path / "tables/verdicts.csv").verdict)


def test_the_real_slabs(shared, tmp_path):
    seconds = seconds_to_run(shared / "data/oasis1-slab/study.yml", "--out", tmp_path)
    table, focus = (pd.read_csv(tmp_path / f"tables/{name}.csv") for name in ("table1", "focus"))
    print(f"\nOASIS-1 slabs: {seconds:.0f} s", table[["model", "data", "auroc"]], focus, sep="\n")
    assert table.people.tolist() == [147] * 6 + [142] * 4
    assert focus.candidates[0] == 48
    assert "P50 AG05681" in (tmp_path / "html/index.html").read_text()


def test_the_regions_of_real_heads(shared, tmp_path):
    rows = {}
    for mri in heads(shared):
        out = tmp_path / mri.parent.name
        seconds = seconds_to_run(mri / "orig.mgz", "--out", out, command="prepare")
        rows[mri.parent.name] = [*dice(out / "orig", labels_of(mri)), seconds]
    table = pd.DataFrame(rows, [*PAIRS, "seconds"]).T
    print("", table.round(3), table.mean().round(3), sep="\n")
    assert (table.mean()[:3] >= TARGETS).all()


def test_axis_order_and_tilt_do_not_change_the_regions(shared, tmp_path):
    mri = shared / "data/oasis1-fastsurfer/OAS1_0001_MR1/mri"
    cases = {
        "upright": ((0, 0, 0), "LIA"),
        "flipped": ((0, 0, 0), "SPR"),
        "nod": ((-20, 0, 0), "LIA"),
        "roll": ((0, 20, 0), "RAS"),
        "turn": ((0, 0, 20), "LPI"),
    }
    truths = {
        name: save_turned(mri, tmp_path / f"{name}.nii", *case) for name, case in cases.items()
    }
    seconds = seconds_to_run(*tmp_path.glob("*.nii"), "--out", tmp_path, command="prepare")
    table = pd.DataFrame(
        {name: dice(tmp_path / name, truth) for name, truth in truths.items()}, PAIRS
    )
    print(f"\nFive scans at once: {seconds:.0f} s", table.round(3), sep="\n")
    np.testing.assert_allclose(table.flipped, table.upright, atol=0.002)
    assert (table.sub(table.upright, axis=0).abs() < 0.03).all(axis=None)


def test_a_head_that_faces_backwards_fails_its_registration(shared, tmp_path):
    save_turned(heads(shared)[1], tmp_path / "head.nii", (0, 0, 180))
    with pytest.raises(subprocess.CalledProcessError):
        seconds_to_run(tmp_path / "head.nii", "--out", tmp_path, command="prepare")
    assert pd.read_csv(tmp_path / "private/quality.csv").score[0] < 0.7
    assert not (tmp_path / "head").exists()


def test_a_study_of_raw_scans_runs_and_predicts_a_new_one(shared, tmp_path):
    """Four real heads with invented diagnoses: this tests the route, not the network."""
    rows = ["participant_id,diagnosis,split"]
    for number, mri in enumerate(found := heads(shared)):
        (tmp_path / f"head{number}.mgz").symlink_to(mri / "orig.mgz")
        rows.append(f"head{number},{['AD', 'CN'][number % 2]},{['train', 'test'][number // 2]}")
    (tmp_path / "table.csv").write_text("\n".join(rows))
    (tmp_path / "study.yml").write_text(
        "models: [resnet_mri]\ncontrols: {planted: 0}\nexplainers: {methods: [saliency]}\n"
        "cohorts: {Heads: {table: table.csv, image: '{participant_id}.mgz'}}"
    )
    seconds_to_run(tmp_path / "study.yml", "--out", tmp_path / "run")
    new = tmp_path / "new"
    seconds_to_run(tmp_path / "run", found[3] / "orig.mgz", "--out", new, command="predict")
    expected = pd.read_csv(tmp_path / "run/private/predictions.csv").probability.iloc[-1]
    assert pd.read_csv(new / "predictions.csv").probability[0] == pytest.approx(expected, abs=2e-3)
    values, labels = nib.load(new / "orig/map.nii.gz"), labels_of(found[3])
    inside = values.get_fdata()[labels.get_fdata() > 0]
    assert values.shape == (256, 256, 256) and (inside > 0).mean() > 0.99
