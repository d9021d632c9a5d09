from itertools import permutations

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from adlib import InputError, df_score, region_medians
from adlib.data.regions import FASTSURFER_LABELS, NAMES
from adlib.focus.aggregation import regions_in_view, share_outside
from adlib.focus.scheme import read_scheme
from adlib.focus.scores import ranking, top_scores
from adlib.report import published


def image(data, affine=None):
    return nib.Nifti1Image(data, np.eye(4) if affine is None else affine)


def by_scipy(values, labels):
    ids = np.unique(labels)[1:]
    scaled = (values - values.min()) / (values.max() - values.min())
    return ndimage.labeled_comprehension(scaled, labels, ids, np.median, float, np.nan)


@given(st.integers(0, 999), st.permutations(range(3)), st.tuples(*[st.sampled_from([-1, 1])] * 3))
def test_medians_match_scipy_under_any_axis_order(seed, axes, signs):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(5, 6, 7))
    labels = rng.choice([0, 17, 2006, 9999], values.shape).astype(np.int16)
    turned = image(values).as_reoriented(np.column_stack([axes, signs]))
    medians = region_medians(
        turned,
        image(labels).as_reoriented([[seed % 3, -1], [(seed + 1) % 3, 1], [(seed + 2) % 3, 1]]),
    )
    assert medians.index.tolist() == ["Left-Hippocampus", "ctx-rh-entorhinal", "label-9999"]
    np.testing.assert_allclose(medians, by_scipy(values, labels))


def test_medians_match_scipy_on_a_real_scan(shared):
    mri = shared / "data/oasis1-fastsurfer/OAS1_0001_MR1/mri"
    files = mri / "orig.mgz", mri / "aparc.DKTatlas+aseg.deep.mgz"
    medians = region_medians(*files)
    assert len(medians) == 95
    np.testing.assert_allclose(medians, by_scipy(*(nib.load(f).get_fdata() for f in files)))


def test_a_coarse_map_keeps_a_region_of_one_voxel():
    labels = np.zeros((13, 13, 13), np.int16)
    labels[5, 5, 5], labels[9, 2, 2] = 5, 17
    ramp = image(np.indices((4, 4, 4))[0].astype(float), np.diag([4, 4, 4, 1]))
    assert region_medians(ramp, image(labels)).tolist() == pytest.approx([5 / 12, 9 / 12])
    elsewhere = nib.affines.from_matvec(np.eye(3), [99, 0, 0])
    with pytest.raises(InputError, match="covers no region"):
        region_medians(ramp, image(labels, elsewhere))


@pytest.mark.parametrize(
    ("label", "message"), [(0, "from 0 to 0"), (-2, "from -2"), (2.5, "whole")]
)
def test_a_segmentation_without_proper_labels_is_refused(label, message):
    with pytest.raises(InputError, match=message):
        region_medians(image(np.ones((2, 2, 2))), image(np.full((2, 2, 2), float(label))))


def test_a_constant_map_gives_zeros_a_warning_and_no_score():
    labels = image(np.array([[[17, 2]]], np.int16))
    with pytest.warns(UserWarning, match="constant"):
        medians = region_medians(image(np.ones((1, 1, 2))), labels)
    assert medians.tolist() == [0, 0]
    assert top_scores(medians.to_frame().T, read_scheme("paper"), 10).isna().all()
    assert ranking(medians, 10).empty


def test_the_papers_lists_give_the_papers_scores():
    scores = published.read("table3").groupby(["model", "group"]).region.apply(df_score)
    assert scores.groupby("model").mean().tolist() == pytest.approx([1.75, 1.9])
    assert df_score(published.read("table5").feature) == 2
    assert df_score(NAMES[label] for label in FASTSURFER_LABELS) == pytest.approx(40 / 95)


def test_schemes_differ_and_repeats_count_again():
    names = ["Left-Pallidum", "ctx-rh-middletemporal", "Hippocampus (L)", "left hippocampus"]
    assert (df_score(names), df_score(names, "literature")) == (7 / 4, 5 / 4)
    with pytest.raises(InputError, match="Did you mean 'Left-Hippocampus'"):
        df_score(["Left-Hipocampus"])


def test_a_users_scheme_can_name_one_side_or_both(write):
    path = write("Region;Score\nthalamus;2\nLeft-Putamen;1\n")
    assert df_score(["Right-Thalamus-Proper", "Left-Putamen", "Right-Putamen"], path) == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Hipocampus,C1", "row 2: 'Hipocampus' is no region. Did you mean 'Hippocampus'"),
        ("CSF,C4", "'C4' is no category"),
        ("Amygdala,C1\nLeft-Amygdala,C2", "row 3: .* two different scores"),
    ],
)
def test_a_faulty_scheme_is_refused(write, rows, message):
    with pytest.raises(InputError, match=message):
        read_scheme(write(f"region,category\n{rows}\n"))


@given(st.lists(st.integers(0, 2), min_size=5, max_size=5).filter(lambda v: len(set(v)) > 1))
def test_sharing_ties_is_the_average_over_every_way_of_breaking_them(values):
    scheme, names = {"a": 2, "b": 1, "e": 2}, list("abcde")
    value = dict(zip(names, values, strict=True))
    tops = [sorted(order, key=value.get, reverse=True)[:3] for order in permutations(names)]
    expected = np.mean([[scheme.get(name, 0) for name in top] for top in tops])
    assert top_scores(pd.DataFrame([value]), scheme, 3)[0] == pytest.approx(expected)


def test_a_region_is_in_view_if_nine_scans_in_ten_have_it():
    table = pd.DataFrame(
        {"all": [1.0] * 10, "nine": [1.0] * 9 + [None], "eight": [1.0] * 8 + [None] * 2}
    )
    assert regions_in_view(table).columns.tolist() == ["all", "nine"]


def test_the_share_outside_the_brain_is_of_the_scaled_map():
    assert share_outside(np.array([1.0, 2, 4]), np.array([False, False, True])) == 0.25
