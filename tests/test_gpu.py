"""A GPU against the CPU. These are skipped where there is none."""

import numpy as np
import pandas as pd
import pytest
import torch
from phantoms import edit_study, phantom

import adlib
from adlib.data.images import Volume
from adlib.data.parcellation import Parcellation
from adlib.explainers.explain import METHODS
from adlib.focus.aggregation import scaled_statistics
from adlib.models.augmentation import augment
from adlib.models.networks import build_network
from adlib.pipeline.exports import export
from adlib.pipeline.run import open_run
from adlib.settings import Augmentation

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
GPU = torch.device("cuda")


@pytest.mark.parametrize("method", METHODS)
def test_explanations_keep_full_precision(method):
    torch.manual_seed(0)
    model, volumes = build_network("resnet10", width=8), torch.randn(2, 1, 33, 40, 27)
    expected = adlib.explain(model, volumes, method)
    with torch.autocast("cuda"):
        found = adlib.explain(model.to(GPU), volumes, method)
    assert (found - expected).abs().mean() <= 1e-4 * expected.abs().max()


def test_region_statistics_are_the_cpus():
    image, labels = phantom(np.random.default_rng(0), is_ad=True)
    regions = Parcellation(Volume(labels, np.eye(4)))
    for values in (Volume(image, np.eye(4)), Volume(image[:8:2, ::2, ::2], np.diag([2, 2, 2, 1]))):
        found, expected = (scaled_statistics(values, regions, device=d) for d in (GPU, None))
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected))


def test_augmentation_is_the_cpus():
    volumes = torch.rand(4, 1, 20, 24, 18)
    found, expected = (
        augment(each, Augmentation(), 2.0, np.random.default_rng(0)).cpu()
        for each in (volumes.to(GPU), volumes)
    )
    torch.testing.assert_close(found, expected, atol=0.02, rtol=0)


def test_a_study_learns_in_mixed_precision(study, tmp_path):
    edit_study(study, device="cuda", models=["pretrained_augmented_mri"], training={"epochs": 30})
    run = open_run(study, tmp_path / "out")
    assert export(run, "tables/table1").auroc[0] == 1
    assert export(run, "tables/focus").df_score.notna().all()
