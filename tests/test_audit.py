"""`adlib audit` and `adlib predict`."""

import json
import pickle
import shutil
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from phantoms import edit_study, write_study
from test_book import command

from adlib import InputError
from adlib.pipeline.audit import write_audit
from adlib.pipeline.exports import export
from adlib.pipeline.predict import predict_into
from adlib.pipeline.run import open_run
from adlib.report.book import build_book
from adlib.report.provenance import manifest

# It reads the left hippocampus, where its preprocessing leaves it: the axes are reversed.
OWN_CODE = """
import torch
from monai import transforms as T

preprocess = T.Compose([T.LoadImage(ensure_channel_first=True), T.Orientation("LPI", labels=None)])


class Reader(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv3d(1, 1, 1)
        self.fc = torch.nn.Linear(21 * 24 * 21, 2)

    def forward(self, x):
        return self.fc(self.conv(x).flatten(1))
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    study = write_study(folder, people=20, focus={"top": 1})
    edit_study(
        study,
        {"image": "scans/{participant_id}_{session_id}/t1.nii"},
        explainers={"methods": ["grad_cam"], "people": 2},
    )
    (folder / "own_code.py").write_text(OWN_CODE)
    names = {}
    exec(OWN_CODE, names)
    model = names["Reader"]().requires_grad_(False)
    labels = np.asarray(
        nib.load(folder / "scans/zqx000_M0/mri/aparc.DKTatlas+aseg.deep.mgz").dataobj
    )
    window = torch.tensor(np.flip(labels == 17).ravel() / (labels == 17).sum())
    model.conv.weight[:], model.conv.bias[:] = 1, 0
    model.fc.weight[:], model.fc.bias[:] = (
        torch.stack([0.05 * window, -0.05 * window]),
        torch.tensor([0, 8]),
    )
    torch.save(
        {"state_dict": {f"module.{k}": v for k, v in model.state_dict().items()}}, folder / "w.pt"
    )
    torch.export.save(torch.export.export(model, (torch.ones(1, 1, 21, 24, 21),)), folder / "m.pt2")
    (folder / "maps").mkdir()
    for scan in (folder / "scans").iterdir():
        nib.save(nib.load(scan / "mri/orig_nu.mgz"), scan / "t1.nii")
        nib.Nifti1Image(-(labels == 53).astype(np.float32), np.diag([3, 3, 3, 1])).to_filename(
            folder / f"maps/{scan.name}.nii"
        )
    yield folder
    sys.modules.pop("own_code", None)


@pytest.fixture
def audit(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(lab)
    return lambda **options: open_run(write_audit(lab / "study.yml", tmp_path, **options), tmp_path)


def top_regions(run, method):
    return set(export(run, "tables/regions").query("method == @method").region.dropna())


def test_a_network_is_audited_through_its_own_preprocessing(audit, lab, tmp_path):
    run = audit(model="own_code.py:Reader", weights="w.pt", preprocess="own_code:preprocess")
    out = build_book(run).parents[1]
    table = pd.read_csv(out / "tables/table1.csv")
    assert table[["balanced_accuracy", "people"]].values.tolist() == [[1, 20]]
    assert top_regions(run, "saliency") == {"Left-Hippocampus"}
    saliency = pd.read_csv(out / "tables/focus.csv").query("method == 'saliency'")
    assert (saliency.df_score == 2).all() and saliency.untrained.notna().all()
    summary = (out / "html/index.html").read_text()
    assert "leaves out other training seeds, shuffled labels and" in summary
    public = [f for f in out.rglob("*") if f.is_file() and f.relative_to(out).parts[0] != "private"]
    assert not [f for f in public for s in (b"zqx0", str(lab).encode()) if s in f.read_bytes()]


def test_an_exported_model_is_audited_without_what_it_cannot_have(audit):
    run = audit(model="m.pt2", preprocess="own_code:preprocess")
    assert top_regions(run, "saliency") == {"Left-Hippocampus"}
    focus = export(run, "tables/focus")
    assert set(focus.method) == {"saliency"} and focus.untrained.isna().all()
    swapped = audit(model="m.pt2", preprocess="own_code:preprocess", ad_class=0)
    assert export(swapped, "tables/table1").auroc.tolist() == [0]


def test_maps_from_another_tool_are_audited_with_or_without_predictions(audit, lab, tmp_path):
    maps = "maps/{participant_id}_{session_id}.nii"
    run = audit(maps=maps)
    assert (
        top_regions(run, "supplied") == {"Right-Hippocampus"} and export(run, "tables/table1").empty
    )
    assert export(run, "tables/verdicts").people.tolist() == [10]
    table = pd.read_csv(lab / "zqx.csv")
    table["Probability"] = np.where(
        table.participant_id == "zqx001", 0.1, 0.2 + 0.6 * (table.diagnosis == "AD")
    )
    table[::-1].to_csv(path := tmp_path / "p.csv", index=False)
    run = audit(maps=maps, predictions=path)
    assert export(run, "tables/table1").sensitivity.tolist() == pytest.approx([0.9])
    assert export(run, "tables/verdicts").people.tolist() == [9]
    table[1:].to_csv(path, index=False)
    with pytest.raises(InputError, match="no row for zqx000, M0"):
        export(audit(maps=maps, predictions=path), "tables/table1")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.filterwarnings("ignore:Detected pickle")
def test_a_checkpoint_runs_no_code_and_must_fit_whole(audit, tmp_path):
    (tmp_path / "code.pt").write_bytes(pickle.dumps(Payload(tmp_path / "ran")))
    torch.save({"conv.weight": torch.ones(1, 1, 1, 1, 1)}, tmp_path / "part.pt")
    for options, message in [
        ({"model": "own_code:Reader", "weights": tmp_path / "code.pt"}, "as weights alone"),
        ({"model": tmp_path / "code.pt"}, "not an exported model"),
        ({"model": "own_code:Reader", "weights": tmp_path / "part.pt"}, "do not fit"),
        ({"model": "own_code:Absent", "weights": "w.pt"}, "cannot be imported"),
        ({"model": "own_code:Reader"}, "with --weights"),
        ({}, "--model or --maps"),
        ({"maps": "absent/{participant_id}.nii"}, "absent/zqx000.nii"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(**options)
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run that has been moved, and its own predictions."""
    folder = tmp_path_factory.mktemp("finished")
    study = write_study(folder, models=["resnet_mri", "densenet_mri"], densenet={"width": 2})
    run = open_run(study, folder / "first")
    predictions, regions = export(run, "private/predictions"), export(run, "tables/regions")
    (folder / "first/private/manifest.json").write_text(json.dumps(manifest(run)))
    return (folder / "first").rename(folder / "moved"), predictions, regions


@pytest.mark.parametrize(("key", "name"), [(None, "3D ResNet"), ("densenet_mri", "DenseNet-121")])
def test_predict_repeats_the_runs_own_probabilities(finished, tmp_path, key, name):
    run, predictions, _ = finished
    expected = predictions[predictions.model == name]
    folders = [
        run.parent / f"scans/{row.participant_id}_{row.session_id}" for row in expected.itertuples()
    ]
    found, problems = predict_into(run, [*folders, tmp_path / "absent"], tmp_path, model=key)
    assert found.probability.tolist() == pytest.approx(expected.probability.tolist(), abs=2e-3)
    assert len(problems) == 1 and "absent: there is no such file" in problems[0]
    assert len(pd.read_csv(tmp_path / folders[0].name / "regions.csv")) == 18


def test_the_map_is_in_the_scans_own_axis_order(finished, tmp_path):
    run = finished[0]
    scan, turned = run.parent / "scans/zqx001_M0", tmp_path / "turned"
    shutil.copytree(scan, turned)
    for path in turned.glob("mri/*"):
        nib.save(nib.load(scan / "mri" / path.name).as_reoriented([[2, -1], [0, -1], [1, 1]]), path)
    result = command("adlib", "predict", run, scan, turned, "--out", tmp_path / "out")
    assert result.returncode == 0 and "For research, not for diagnosis" in result.stdout
    first, second = (
        nib.load(tmp_path / f"out/{name}/map.nii.gz") for name in (scan.name, "turned")
    )
    original = nib.load(turned / "mri/orig_nu.mgz")
    assert second.shape == original.shape and np.allclose(second.affine, original.affine)
    assert first.get_fdata().max() > 0.5
    np.testing.assert_allclose(
        nib.as_closest_canonical(second).get_fdata(), first.get_fdata(), atol=1e-4
    )


def test_predict_opens_a_first_release_manifest_and_refuses_another_kind_of_scan(
    finished, simulated, tmp_path
):
    run = shutil.copytree(finished[0], tmp_path / "run")
    record = json.loads((run / "private/manifest.json").read_text())
    old = {key: record[key] for key in ("format_version", "study", "schemes", "networks")}
    old["study"] = {key: old["study"][key] for key in ("models", "network", "cohorts")}
    (run / "private/manifest.json").write_text(json.dumps(old))
    scans = [finished[0].parent / "scans/zqx001_M0", next(simulated.parent.glob("Sim-A/*_M00"))]
    found, problems = predict_into(run, scans, tmp_path / "out")
    assert len(found) == 1 and "the same part of the brain" in problems[0]
