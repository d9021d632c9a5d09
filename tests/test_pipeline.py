import numpy as np
import pandas as pd
import pytest
import torch
from phantoms import edit_study, write_scan, write_study
from torch.nn.functional import cross_entropy

import adlib
from adlib.data.images import Volume, read_labels
from adlib.data.parcellation import Parcellation
from adlib.data.scans import network_input, read_scan
from adlib.focus.aggregation import scaled_medians
from adlib.models.checkpoints import read_checkpoint
from adlib.models.devices import to_device
from adlib.models.inputs import channels
from adlib.pipeline import evidence
from adlib.pipeline.exports import TABLES, export
from adlib.pipeline.networks import Net, trained_network
from adlib.pipeline.performance import all_predictions
from adlib.pipeline.run import open_run
from adlib.pipeline.volumetric import feature_information

MODELS = ["pretrained_augmented_mri", "resnet_both", "svm"]


def entries(run):
    return {f"{p.parent.name}/{p.name}" for p in run.store.root.glob("*/*") if p.is_dir()}


def computed(study, out):
    run = open_run(study, out)
    for name in TABLES:
        export(run, name)
    return run


def test_nothing_that_is_fitted_sees_a_test_scan(study, tmp_path):
    edit_study(study, models=MODELS, training={"epochs": 2, "selection": "validation_loss"})
    before = open_run(study, tmp_path / "before")
    expected, information = all_predictions(before), feature_information(before)
    kept, *replaced = before.scans_in(0, "test").itertuples()
    for scan in replaced:
        write_scan(scan.image.parents[1], np.random.default_rng(scan.Index), is_ad=50)
    after = open_run(study, tmp_path / "after")
    found = all_predictions(after)
    assert (found.probability != expected.probability).drop(kept.Index).all()
    assert found.probability[kept.Index].tolist() == expected.probability[kept.Index].tolist()
    assert feature_information(after).equals(information)
    for model in after.study.networks:
        old, new = (read_checkpoint(trained_network(run, Net(model, 0))) for run in (before, after))
        torch.testing.assert_close(new["state_dict"], old["state_dict"], rtol=0, atol=0)


def test_a_rerun_recomputes_only_what_changed(study, tmp_path):
    run = computed(edit_study(study, models=MODELS), tmp_path / "out")

    def recomputed():
        known = entries(run)
        return sorted(e.split("/")[0] for e in entries(computed(study, tmp_path / "out")) - known)

    edit_study(study, name="Renamed", focus={"scheme": "literature", "top": 5})
    assert recomputed() == []
    edit_study(study, augmentation={"crop": 0.2})
    assert set(changed := recomputed()) == {"network_maps", "network", "probabilities"}
    assert changed.count("network") == 1
    stats = run.scans_in(0, "train").stats.iloc[0]
    stats.write_text(stats.read_text().replace("240.5", "250.5"))
    assert recomputed() == ["information", "volumetric"]
    write_scan(run.scans_in(0, "test").image.iloc[0].parents[1], np.random.default_rng(9), 1)
    assert set(recomputed()) == {
        "prepared_scan",
        "baseline_maps",
        "confound_model",
        "probabilities",
        "network_maps",
        "volumetric",
    }


def test_the_planted_regions_are_found(tmp_path):
    settings = {"models": ["resnet_mri", "svm"], "training": {"epochs": 15}, "focus": {"top": 2}}
    run = open_run(write_study(tmp_path, people=40, **settings), tmp_path / "out")
    assert export(run, "tables/table1").auroc.tolist() == [1, 1]
    regions = export(run, "tables/table4").set_index("group")
    assert regions.region["TP"].iloc[0].endswith("Hippocampus")  # either side is enough to read
    assert regions.scans["FN"] == 0 and pd.isna(regions.region["FN"])
    assert set(export(run, "tables/table5").feature) == {
        "Left-Hippocampus_normMean",
        "Right-Hippocampus_normMean",
    }
    # Six of the phantom's 18 regions are C1, and two are C2.
    assert evidence.network_scores(run).chance[0] == pytest.approx(14 / 18)


@pytest.mark.parametrize("person", ["OAS1_0001_MR1", "OAS1_0002_MR1", "OAS1_0003_MR1"])
def test_the_papers_network_steps_and_is_explained_on_a_real_scan(shared, person):
    mri = shared / "data/oasis1-fastsurfer" / person / "mri"
    segmentation = mri / "aparc.DKTatlas+aseg.deep.mgz"
    scan = network_input(read_scan(mri / "orig.mgz", segmentation, mri / "mask.mgz"), 1.0)
    torch.manual_seed(0)
    model, volumes = adlib.build_model("resnet10"), channels(scan, "MRI")[None]
    to_device(model, torch.device("cpu"))
    before, optimiser = model.conv1.weight.clone(), torch.optim.Adam(model.parameters(), 1e-4)
    cross_entropy(model(volumes), torch.tensor([1])).backward()
    optimiser.step()
    assert (model.conv1.weight - before).abs().max().item() == pytest.approx(1e-4, rel=0.01)
    values = Volume(adlib.explain(model, volumes, "saliency")[0, 0].numpy(), scan.affine)
    medians = scaled_medians(values, Parcellation(read_labels(segmentation)))
    assert medians.nunique() == 95 and medians.between(0, 1).all()
