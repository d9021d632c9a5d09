"""The controls, confounds and subgroups of a whole study."""

import numpy as np
import pandas as pd
import pytest
import torch
from phantoms import edit_study, write_study
from sklearn.metrics import roc_auc_score

from adlib import InputError
from adlib.models.checkpoints import read_checkpoint
from adlib.pipeline import networks
from adlib.pipeline.exports import export
from adlib.pipeline.networks import Net, trained_network
from adlib.pipeline.run import open_run
from adlib.report import verdicts


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Those with AD are ten years older. One person's scanner is like nobody else's."""
    folder = tmp_path_factory.mktemp("controls")
    study = write_study(folder, people=44, models=["resnet_mri", "pretrained_mri"], folds=2)
    table = pd.read_csv(folder / "zqx.csv")
    number = table.participant_id.str[3:].astype(int)
    table["age"] = 60 + number % 7 + 10 * (table.diagnosis == "AD")
    table["Field Strength"] = np.select([number == 5, number % 4 < 2], ["secret", "1.5"], "3")
    table.to_csv(folder / "zqx.csv", index=False)
    edit_study(study, training={"epochs": 12}, focus={"top": 2}, subgroups=["field_strength"])
    edit_study(study, controls={"untrained": 2, "seeds": 2, "nulls": 99, "planted": 0})
    edit_study(study, explainers={"methods": ["integrated_gradients"], "steps": 4, "people": 6})
    return open_run(study, folder / "out")


def weights(run, **net):
    return read_checkpoint(trained_network(run, Net("pretrained_mri", 0, **net)))["state_dict"]


def test_a_pretrained_models_controls_start_from_its_trunk(run):
    trunk = torch.load(networks._pretrained_trunk(run, 0))["state_dict"]["conv1.weight"]
    first, second = (weights(run, control="untrained", repeat=repeat) for repeat in (0, 1))
    assert torch.equal(first["conv1.weight"], trunk) and torch.equal(second["conv1.weight"], trunk)
    assert not torch.equal(first["fc.weight"], second["fc.weight"])
    assert not torch.equal(weights(run, control="random")["conv1.weight"], trunk)


def test_labels_are_shuffled_among_training_people_only(run):
    true, dealt = (
        dict(networks._to_learn_from(run, Net("resnet_mri", 0, control=c), "train"))
        for c in ("", "shuffled")
    )
    assert true.keys() == dealt.keys() and true != dealt
    scans = run.scans_in(0, "train")
    people = scans.folder.map(dealt).groupby(scans.participant_id)
    assert (people.nunique() == 1).all()
    assert people.first().sum() == (scans.diagnosis[scans.first_scan] == "AD").sum()


def test_every_score_carries_its_controls(run):
    focus = (
        export(run, "tables/focus").query("data == 'MRI'").set_index(["model", "method", "scheme"])
    )
    carried = [
        "ci_low",
        "ci_high",
        "p_value",
        "untrained",
        "blob",
        "edges",
        "concordance",
        "map_outside",
    ]
    assert len(focus) == 6 and focus[carried].notna().all(axis=None)
    assert ((focus.ci_low <= focus.df_score) & (focus.df_score <= focus.ci_high)).all()
    assert focus.index[focus.analysis == "primary"].droplevel(0).unique().tolist() == [
        ("saliency", "literature")
    ]
    assert set(focus.seeds["3D ResNet"]) == {2} and set(focus.seeds["Seg-pretrained"]) == {1}
    assert (
        focus.shuffled["3D ResNet"]["saliency"].notna().all()
        and focus.shuffled["Seg-pretrained"].isna().all()
    )
    choices = export(run, "tables/sensitivity").query("statistic == 'median' and top == 2")
    assert choices.df_score.tolist() == focus.df_score.tolist()
    paired = export(run, "tables/differences").set_index("scheme").difference["paper"]
    assert paired == pytest.approx(np.subtract(*focus.df_score[:, "saliency", "paper"]))


def test_a_verdict_is_as_weak_as_its_hardest_control(run):
    decided, contests, focus = (
        export(run, f"tables/{n}") for n in ("verdicts", "controls", "focus")
    )
    assert decided.p_value.tolist() == contests.groupby("model", sort=False).p_value.max().tolist()
    assert contests.control[contests.model == "3D ResNet"].tolist() == [
        "null maps", "untrained 1", "untrained 2", "shuffled", "blob", "edges", "outline",
        "outside the brain",
    ]  # fmt: skip
    wide = decided.assign(
        ci_low=0.5, ci_high=1.5, people=20, verdict="not distinguishable from its controls"
    )
    lost = contests.assign(
        p_value=np.where(contests.control.isin(["blob", "untrained 2"]), 0.3, 0.01)
    )
    first, second = verdicts.sentences(run, wide, lost, focus)
    assert "does not beat an untrained network or a central blob" in first
    assert "over 2 seeds in the first fold" in first and "With one seed" in second
    assert "Only 3D ResNet on MRI, in its first fold," in verdicts.controls_run(run)[0]


def test_deleting_what_the_network_reads_beats_random_order(run):
    table = export(run, "tables/faithfulness").set_index("method")
    curves = export(run, "tables/deletion").pivot(
        index="share_deleted", columns="method", values="probability"
    )
    areas = curves.apply(lambda curve: np.trapezoid(curve, curves.index) / 0.5)
    np.testing.assert_allclose(table.gain, areas.random_order - areas[table.index])
    assert curves.iloc[0].nunique() == 1 and table.similarity.between(-1, 0.95).all()


def test_a_planted_confound_is_found_and_an_empty_one_is_not(run):
    auroc = export(run, "tables/confounds").set_index("evidence").auroc
    assert auroc.to_dict() == {"Age, sex, mask volume": 1, "Brain mask": 0.5}


def test_subgroups_follow_from_the_predictions_and_name_no_one(run):
    table = export(run, "tables/subgroups").query("model == '3D ResNet'").set_index(["by", "group"])
    assert table.loc["field_strength"].people.to_dict() == {"1.5": 21, "3": 22}
    assert len(table.loc["age"]) == 3 and table.people["sex", "F"] == 44
    scans = export(run, "private/predictions").query("model == '3D ResNet'")
    scans = scans[scans.participant_id.str[3:].astype(int) % 4 >= 2]
    expected = roc_auc_score(scans.diagnosis == "AD", scans.probability)
    assert table.auroc["field_strength", "3"] == pytest.approx(expected)


def test_an_empty_validation_set_stays_empty(study, tmp_path):
    run = open_run(edit_study(study, split={"validation": 0}), tmp_path)
    for control in ("", "shuffled"):
        assert (
            networks._to_learn_from(run, Net("resnet_mri", 0, control=control), "validation") == []
        )


def test_an_unknown_subgroup_is_refused(study, tmp_path):
    with pytest.raises(InputError, match="names 'phase', which no cohort's table has"):
        open_run(edit_study(study, subgroups=["phase"]), tmp_path)
