"""Poses, warps, group maps and the atrophy map, against truths that were planted."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from phantoms import edit_study
from scipy import stats
from scipy.spatial.transform import Rotation

from adlib import InputError
from adlib.data.aligned import resized, scaled_on, template_grid
from adlib.data.images import Volume, read_image
from adlib.data.pose import rigid_pose
from adlib.data.preparation.registration import LOWEST_SCORE, register_labels
from adlib.data.regions import ids_of
from adlib.data.sampling import resample
from adlib.data.scans import Scan
from adlib.data.template import GRID, brain_mask, read_atlas
from adlib.data.warps import Warp, template_points
from adlib.focus.morphometry import agreement, design, group_difference
from adlib.pipeline import groups, raw, warps
from adlib.pipeline.exports import export
from adlib.pipeline.run import open_run
from adlib.pipeline.scans import stored_labels
from adlib.report import group_maps

ATLAS = Volume(resample(read_atlas(), GRID, nearest=True), GRID.affine)
ANGLES = st.tuples(*[st.floats(-100, 100)] * 3)


def motion(degrees):
    return from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), [30, -80, 5])


@settings(max_examples=10)
@given(ANGLES, st.floats(0.8, 1.1))
def test_the_pose_undoes_any_turn_and_keeps_the_size(degrees, size):
    moved = motion(degrees) @ np.diag([size, size, size, 1])
    undone = rigid_pose(ATLAS.moved(moved)) @ moved
    np.testing.assert_allclose(undone[:3, :3], size * np.eye(3), atol=0.01)
    np.testing.assert_allclose(apply_affine(undone, [0, -15, 10]), [0, -15, 10], atol=2)


def test_slabs_mirror_images_and_a_few_labels_have_no_pose():
    assert rigid_pose(ATLAS.crop(np.s_[0:91, 50:60, 0:91])) is None
    assert rigid_pose(ATLAS.moved(np.diag([-1, 1, 1, 1]))) is None
    assert rigid_pose(Volume(ATLAS.data * np.isin(ATLAS.data, [2, 41, 16]), GRID.affine)) is None


@given(ANGLES)
def test_resampling_agrees_with_scipy(degrees):
    volume = Volume(np.random.default_rng(0).random((9, 12, 7), np.float32), np.diag([2, 1, 3, 1]))
    turn = from_matvec(motion(degrees)[:3, :3], [8, 5, 9]) @ from_matvec(np.eye(3), [-15] * 3)
    grid = Volume(np.zeros((30, 31, 29)), turn)
    padded = Volume(np.pad(volume.data, 2), volume.affine @ from_matvec(np.eye(3), [-2] * 3))
    np.testing.assert_allclose(
        resample(volume, grid), np.nan_to_num(padded.on_grid(grid)), atol=1e-4
    )


def test_the_densenets_input_keeps_its_place_in_the_scans_own_world():
    moved = ATLAS.moved(motion((20, -10, 5)))
    image = np.where(ATLAS.data == 17, 9, 5 + (ATLAS.data == 2)).astype(np.float32)
    scan = Scan(image * (ATLAS.data > 0), ATLAS.data, ATLAS.data > 0, moved.affine)
    scaled = scaled_on(scan, template_grid(rigid_pose(moved)))
    assert (scaled.image.min(), scaled.image.max()) == (0, 1)
    small = resized(scaled, (80, 80, 80))
    expected = apply_affine(moved.affine, np.argwhere(ATLAS.data == 17).mean(axis=0))
    for found in (small.image > 0.6, small.labels == 17):
        centre = apply_affine(small.affine, np.argwhere(found).mean(axis=0))
        np.testing.assert_allclose(centre, expected, atol=1)


def test_a_warp_survives_its_file_and_has_the_jacobian_of_its_matrix(tmp_path):
    matrix = motion((10, 20, 0)) @ np.diag([0.9, 0.8, 1.1, 1])
    Warp(apply_affine(matrix, template_points())).save(path := tmp_path / "warp.nii")
    warp = Warp.load(path)
    np.testing.assert_allclose(warp.log_jacobian().data, np.log(0.9 * 0.8 * 1.1), atol=0.005)
    found = warp.at(np.array([[-20.0], [3], [7]]), np.eye(4))[:, 0]
    np.testing.assert_allclose(found, apply_affine(matrix, [-20, 3, 7]), atol=0.01)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match="not a whole warp"):
        Warp.load(path)


def test_the_group_difference_is_a_t_test_and_adjusts_for_what_it_is_given():
    rng, is_ad = np.random.default_rng(0), pd.Series(np.arange(200) % 2 == 1)
    age = pd.Series(rng.normal(70 + 8 * is_ad, 5))
    maps = rng.normal(0, 0.1, (200, 2)) + np.column_stack([-0.2 * is_ad, 0.02 * age])
    _, t = group_difference(design(is_ad, pd.DataFrame()), maps)
    np.testing.assert_allclose(t, stats.ttest_ind(maps[is_ad], maps[~is_ad]).statistic)
    covariates = pd.DataFrame({"age": age, "same": 1.0, "site": is_ad, "rare": age[:50]})
    columns = design(is_ad, covariates)
    assert columns.columns.tolist() == ["intercept", "AD", "age"]
    np.testing.assert_allclose(group_difference(columns, maps)[0], [-0.2, 0], atol=0.04)


def test_agreement_by_hand():
    reference = np.arange(20.0)
    assert agreement(reference**3, reference) == pytest.approx({"correlation": 1, "overlap": 1})
    assert agreement(-reference, reference) == pytest.approx({"correlation": -1, "overlap": 0})
    # The top two places are shared among eight tied voxels.
    assert agreement((reference >= 12) * 1.0, reference)["overlap"] == pytest.approx(0.25)
    assert np.isnan(agreement(np.ones(20), reference)["correlation"])


@pytest.fixture(scope="module")
def run(simulated, tmp_path_factory):
    study = simulated.with_name("template_space.yml")
    study.write_text(simulated.read_text())
    edit_study(study, models=["resnet_mri"], split={"test": 0.45}, training={"epochs": 1})
    edit_study(
        study,
        network={"voxel_mm": 6, "width": 2},
        occlusion={"cube_mm": 60},
        explainers={"people": 6, "methods": ["occlusion"]},
        controls={"seeds": 1, "shuffled": False},
    )
    return open_run(study, tmp_path_factory.mktemp("out"))


def regions_found(warp, labels):
    """The share of the atlas's hippocampi and thalami that a warp takes into the scan's own."""
    voxels = np.nonzero(np.isin(ATLAS.data, ids_of("Hippocampus", "Thalamus")))
    found = labels.sample(warp.at(np.array(voxels), GRID.affine), np.eye(4), order=0)
    return np.mean(found == ATLAS.data[voxels])


def test_registering_a_scans_regions_recovers_the_simulators_own_warp(run):
    scan = run.scans.iloc[0]
    labels, true = stored_labels(scan.folder), Warp.load(scan.warp)
    assert regions_found(true, labels) > 0.75
    registration = register_labels(labels)
    assert registration.score > LOWEST_SCORE
    voxels = np.array(np.nonzero(brain_mask()))
    error = registration.warp().at(voxels, GRID.affine) - true.at(voxels, GRID.affine)
    assert np.median(np.linalg.norm(error, axis=0)) < 1.5


def test_the_atrophy_map_finds_what_the_simulator_planted(run):
    percent = groups.atrophy(run)["percent"].data
    change = {
        name: percent[np.isin(ATLAS.data, ids_of(name))].mean()
        for name in ("Amygdala", "Lateral-Ventricle", "precentral")
    }
    assert change["Amygdala"] < -6 and change["Lateral-Ventricle"] > 6
    assert abs(change["precentral"]) < 4
    assert groups.atrophy_design(run).columns[2:5].tolist() == ["age", "sex", "head size"]


def test_maps_of_each_persons_left_hippocampus_average_to_the_templates(run, tmp_path, monkeypatch):
    def hippocampus(folder, place):
        labels = stored_labels(folder)
        return Volume((labels.data == 17).astype(np.float32), labels.affine), None

    run = open_run(run.study.file, run.outputs.folder)
    monkeypatch.setattr(groups, "stored", lambda *_: run.scans.folder.map(lambda f: (f, 0)))
    monkeypatch.setattr(groups, "read_map", hippocampus)
    means = groups.mean_maps(run).query("method == 'saliency'")
    assert means.people.sum() == 16  # the internal cohorts' first scans
    for mean in means["map"]:
        inside, true = mean.data > 0.5, ATLAS.data == 17
        assert 2 * (inside & true).sum() / (inside.sum() + true.sum()) > 0.85


def test_group_maps_are_saved_drawn_and_compared(run):
    groups.export_maps(run)
    table = export(run, "tables/agreement").set_index(["method", "diagnosis"])
    saved, t = (
        read_image(run.outputs.folder / f"maps/{n}.nii.gz") for n in ("saliency_AD", "atrophy_t")
    )
    assert saved.shares_grid(GRID) and table.people["occlusion"].tolist() == [3, 3]
    expected = stats.spearmanr(saved.data[brain_mask()], np.abs(t.data[brain_mask()])).statistic
    assert table.correlation["saliency", "AD"] == pytest.approx(expected)
    header = nib.load(run.outputs.folder / "maps/occlusion_CN.nii.gz").header
    assert b"simulated" in header["descrip"].item()
    assert export(run, "private/registrations").empty  # simulated scans bring their own warps
    assert "Occlusion\n3 AD" in [panel.get_title() for panel in group_maps.figure2(run).axes]


def test_a_study_without_group_maps_says_why(run, study, tmp_path, monkeypatch):
    assert "not of whole" in groups.why_no_group_maps(open_run(study, tmp_path))
    monkeypatch.setattr(raw, "EXTRA", ("not-installed",))
    assert not groups.why_no_group_maps(run)
    monkeypatch.setattr(warps, "whole_brains", lambda _: run.scans.assign(warp=None))
    assert "needs SimpleITK" in groups.why_no_group_maps(run)
