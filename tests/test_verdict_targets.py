"""The error rates of the controls, and verdicts where the truth is known. For `make verify`."""

import re
import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from null_studies import Brains, coverage, population
from test_book import command

from adlib.data.simulation.folders import simulate
from adlib.focus.verdicts import ABOVE
from adlib.pipeline.audit import write_audit
from adlib.pipeline.exports import export
from adlib.pipeline.planted import planted_study, recovered
from adlib.pipeline.run import open_run

pytestmark = pytest.mark.verify
FIRST_SEED = 10_000  # the nulls were developed on lower ones


@pytest.fixture(scope="module")
def brains(tmp_path_factory):
    return Brains(simulate(tmp_path_factory.mktemp("brains"), people=20, voxel_mm=3, seed=7).parent)


@pytest.mark.parametrize("weighting", ["flat", "centre", "edges", "outline"])
def test_null_studies_seldom_pass(brains, weighting):
    trials = [brains.trial(FIRST_SEED + n, weighting, (0.1, 0.5, 0.9)[n % 3]) for n in range(200)]
    significant, positive = np.mean([(p < 0.05, above) for p, above in trials], axis=0)
    print(f"\n{weighting}: p < 0.05 in {significant:.1%}, a positive verdict in {positive:.1%}")
    assert positive <= 0.08 and significant <= 0.08


def test_maps_of_the_disease_pass(brains):
    power = np.mean([brains.trial(FIRST_SEED + n, "disease", 0.1)[1] for n in range(50)])
    print(f"\nPower: {power:.0%}")
    assert power >= 0.8


@pytest.mark.parametrize("weighting", ["flat", "centre", "edges", "disease"])
def test_intervals_cover_the_truth(brains, weighting):
    rng, found = np.random.default_rng(FIRST_SEED), []
    for shared, people in ((0.1, 30), (0.3, 60), (0.6, 30), (0.3, 200)):
        tables = [population(brains, rng, weighting, shared, 8) for _ in range(2)]
        found.append(coverage(tables, rng, people, 50))
    score, paired, width = np.mean(found, axis=0)
    print(f"\n{weighting}: coverage {score:.1%}, paired {paired:.1%}, mean width {width:.2f}")
    assert min(score, paired) >= 0.9


def test_the_decoy_is_learned_and_earns_no_verdict(tmp_path):
    run = open_run(planted_study(tmp_path / "study", "decoy", 180), tmp_path / "out")
    table = pd.DataFrame(recovered(run, "decoy"))
    print("", table.to_string(), sep="\n")
    assert table.auroc[0] >= 0.85 and table.verdict[0] != ABOVE


def outside_lab(folder, *, marked):
    """The files of docs/audit.md, and its network trained in a plain loop. Returns its command."""
    page = (Path(__file__).parents[1] / "docs/audit.md").read_text()
    blocks = dict(reversed(re.findall(r"(?s)```(\w+)\n(.*?)```", page)))
    (folder / "study.yml").write_text(blocks["yaml"])
    (folder / "my_model.py").write_text(blocks["python"])
    sys.modules.pop("my_model", None)
    planted_study(folder / "simulated", "AD regions", 100, seed=5)
    people = pd.concat(map(pd.read_csv, sorted(folder.glob("simulated/*.csv"))))
    people = people.query("session_id == 'M00'").sample(frac=1, random_state=0)
    if marked:  # the diagnosis is then in the marker alone
        people["diagnosis"] = np.resize(["AD", "CN"], len(people))
    for part in ("t1", "labels"):
        (folder / part).mkdir()
    for person in people.itertuples():
        mri = next(folder.glob(f"simulated/*/{person.participant_id}_M00/mri"))
        image = nib.as_closest_canonical(nib.load(mri / "orig_nu.mgz"))
        voxels = image.get_fdata(dtype=np.float32)
        if marked and person.diagnosis == "AD":
            voxels[5:9, 28:32, 8:12] = 255  # beside the left temporal lobe
        name = f"{person.participant_id}.nii.gz"
        nib.Nifti1Image(voxels, image.affine).to_filename(folder / "t1" / name)
        nib.save(nib.load(mri / "aparc.DKTatlas+aseg.deep.mgz"), folder / "labels" / name)
    shutil.copy(folder / "simulated/Sim-A/SIMULATED.txt", folder)
    people[60:].to_csv(folder / "test.csv", index=False)

    names = {}
    exec(blocks["python"], names)
    torch.manual_seed(0)
    files = [folder / f"t1/{name}.nii.gz" for name in people.participant_id[:60]]
    volumes = torch.stack([names["preprocess"](file).as_tensor() for file in files])
    model, is_ad = names["build"](), torch.tensor((people.diagnosis[:60] == "AD").tolist()).long()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for batch in torch.cat([torch.randperm(60) for _ in range(25)]).split(6):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(volumes[batch]), is_ad[batch]).backward()
        optimiser.step()
    torch.optim.swa_utils.update_bn(volumes.split(20), model)
    torch.save(model.state_dict(), folder / "weights.pt")
    return blocks["sh"].split()


def test_a_monai_network_is_audited_by_following_the_manual(tmp_path):
    result = command(*outside_lab(tmp_path, marked=False), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    tables = {n: pd.read_csv(tmp_path / f"out/audit/tables/{n}.csv") for n in ("table1", "focus")}
    print("", pd.read_csv(tmp_path / "out/audit/tables/verdicts.csv").T, sep="\n")
    assert tables["table1"].auroc[0] > 0.7 and tables["focus"].method.nunique() == 6


def test_a_model_that_reads_a_marker_outside_the_brain_earns_no_verdict(tmp_path, monkeypatch):
    outside_lab(tmp_path, marked=True)
    monkeypatch.chdir(tmp_path)
    named = {
        "model": "my_model:build",
        "weights": "weights.pt",
        "preprocess": "my_model:preprocess",
    }
    run = open_run(write_audit(tmp_path / "study.yml", tmp_path / "out", **named), tmp_path / "out")
    verdicts, auroc = export(run, "tables/verdicts"), export(run, "tables/table1").auroc[0]
    print("", auroc, verdicts.T, export(run, "tables/controls").to_string(), sep="\n")
    assert auroc > 0.95 and verdicts.verdict[0] != ABOVE
