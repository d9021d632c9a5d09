import pandas as pd
import pytest
import torch
from monai.networks.nets import DenseNet121
from phantoms import edit_study, write_cohort, write_study
from sklearn.metrics import balanced_accuracy_score, f1_score
from torch.nn.functional import cross_entropy

import adlib
from adlib.models.checkpoints import load_network
from adlib.pipeline import networks
from adlib.pipeline.exports import export
from adlib.pipeline.maps import sampled_scans
from adlib.pipeline.networks import Net, training_sets
from adlib.pipeline.run import open_run
from adlib.report import cross_cohort, published


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    study = write_study(folder, models=["densenet_mri"], densenet={"width": 4})
    cohorts = {name: write_cohort(folder, name, 12) for name in ("north", "south", "abroad")}
    cohorts["abroad"]["role"] = "external"
    edit_study(study, cohorts=cohorts, split={"test": 0.34}, explainers={"people": 4, "steps": 2})
    return open_run(study, folder / "out")


def test_the_papers_densenet_is_monais_and_takes_thin_volumes():
    model, peer = adlib.build_model("densenet121"), DenseNet121(3, 1, 2)
    peer.load_state_dict(model.state_dict())
    volumes = torch.rand(1, 1, 80, 80, 80)
    logits = model(volumes)
    assert torch.equal(logits, peer(volumes))
    cross_entropy(logits, torch.tensor([1])).backward()
    assert model.features.conv0.weight.grad.any()
    assert adlib.explain(model, torch.rand(1, 1, 40, 5, 33), "saliency").shape == (1, 1, 40, 5, 33)


def test_table_two_follows_from_one_scan_of_each_person_tested(run):
    table = export(run, "tables/cross_cohort").set_index(["trained_on", "tested_on"])
    predictions = export(run, "private/cross_cohort_predictions")
    assert table.index.tolist() == [
        (a, b) for a in ("north", "south", "north + south") for b in ("north", "south", "abroad")
    ]
    assert set(predictions.merge(run.splits).split) == {"test"}
    for pair, rows in predictions.groupby(["trained_on", "cohort"]):
        assert rows.participant_id.is_unique and set(rows.session_id) == {"M0"}
        truth, called = rows.diagnosis == "AD", rows.probability >= 0.5
        expected = [balanced_accuracy_score(truth, called), f1_score(truth, called)]
        expected.append(f1_score(truth, called, average="weighted"))
        assert table.loc[
            pair, ["balanced_accuracy", "f1", "weighted_f1"]
        ].tolist() == pytest.approx(expected)


def test_each_densenet_learns_from_its_own_cohorts_training_people_only(run, monkeypatch):
    monkeypatch.setattr(run.store, "job", lambda _, **inputs: inputs)
    monkeypatch.setattr(networks, "with_inputs", lambda _, __, s: s.assign(input=s.participant_id))
    for name, cohort in {"north": "north", "north + south": None}.items():
        people = {
            person
            for person, _ in networks._trained.__wrapped__(run, Net("densenet_mri", 0, cohort))[
                "train"
            ]
        }
        splits = run.splits[run.splits.cohort.isin(name.split(" + "))]
        assert people == set(splits.participant_id[splits.split == "train"])


def test_table_one_counts_scans_but_one_for_each_person_tested(run):
    table = export(run, "tables/demographics").set_index(["cohort", "split"])
    # Twelve women aged 60 to 71 at their first scan, three of whom came back.
    expected = [12, 12, 0, 12, 65.5, pd.Series(range(12)).std(), 6, 6]
    assert table.loc["abroad", "test"].tolist()[1:] == pytest.approx(expected)
    assert table.scans["north", "train"] == (run.scans_in(0, "train").cohort == "north").sum()
    assert table.people["north", "validation"] == 2 and pd.isna(
        table.age_mean["north", "validation"]
    )


def test_the_published_table_one_adds_up():
    table = published.read("densenet_table1")
    assert (table.male + table.female).equals(table.scans) and (table.cn + table.ad).equals(
        table.scans
    )
    assert table.groupby("cohort").scans.sum().tolist() == [4162, 2347, 226]


@pytest.mark.filterwarnings("ignore:A .* map is 0")
def test_every_explainer_gets_regions_and_a_score_row(run):
    methods = run.study.methods_of("densenet_mri")
    assert {"saliency", "occlusion", "grad_cam", "guided_grad_cam"} <= set(methods)
    assert set(export(run, "tables/regions").method) == set(methods)
    focus = export(run, "tables/focus").query("scheme == 'paper' and model == 'DenseNet-121'")
    assert focus.method.tolist() == methods
    assert focus.chance.iloc[:2].tolist() == pytest.approx([14 / 18] * 2)
    occluded = sampled_scans(run, "densenet_mri")
    assert sorted(occluded.diagnosis) == ["AD", "AD", "CN", "CN"] and occluded.first_scan.all()


def test_a_study_that_cannot_cross_cohorts_says_why(study, tmp_path):
    alone = open_run(study, tmp_path)
    assert training_sets(alone) == {"Clinic": None}
    assert "one cohort" in cross_cohort.findings(alone, pd.DataFrame())[0]
    without = open_run(edit_study(study, models=["svm"]), tmp_path)
    assert (
        "leave out densenet_mri"
        in cross_cohort.findings(without, export(without, "tables/cross_cohort"))[0]
    )


def test_a_checkpoint_that_names_no_architecture_is_a_resnets(tmp_path):
    model = adlib.build_model("resnet10")
    described = {"width": 64, "data": "MRI", "box": (8, 8, 8), "voxel_mm": 1.0, "trained_on": "cpu"}
    torch.save({"state_dict": model.state_dict()} | described, tmp_path / "checkpoint.pt")
    assert torch.equal(load_network(tmp_path, "cpu")[0].fc.weight, model.fc.weight)
