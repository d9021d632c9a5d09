"""Raw scans. One real head goes through every step here; `make verify` has the rest."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from heads import TARGETS, dice, save_turned
from hypothesis import given
from hypothesis import strategies as st
from phantoms import edit_study, phantom, write_study
from test_book import command

from adlib import InputError
from adlib.data.images import Volume, read_image, read_labels
from adlib.data.layout import is_atlas_based
from adlib.data.pose import rigid_pose
from adlib.data.preparation import raw as steps
from adlib.data.preparation.brain import _without_bias
from adlib.data.scans import Scan
from adlib.data.template import FINE_GRID
from adlib.data.warps import WARP_FILE, Warp, template_points
from adlib.pipeline import raw
from adlib.pipeline.exports import export
from adlib.pipeline.prepare import prepare_into
from adlib.pipeline.run import UNPREPARED, check_study, open_run
from adlib.report import tables


@pytest.fixture(scope="module")
def prepared(shared, tmp_path_factory):
    """A tilted head in another axis order, among files that are no use."""
    folder = tmp_path_factory.mktemp("raw")
    mri = shared / "data/oasis1-fastsurfer/OAS1_0003_MR1/mri"
    truth = save_turned(mri, folder / "head.nii", (12, 16, 0), "PSR")
    (folder / "cut.nii").write_bytes((folder / "head.nii").read_bytes()[:5000])
    for name, shape in {"blank": (120, 120, 120), "slab": (170, 10, 170)}.items():
        nib.Nifti1Image(np.zeros(shape, np.uint8), np.eye(4)).to_filename(folder / f"{name}.nii")
    files = [folder / f"{name}.nii" for name in ("cut", "blank", "head", "slab", "absent")]
    return command("adlib", "prepare", *files, "--out", folder / "out"), folder / "out", truth


def test_a_tilted_and_flipped_head_gets_its_own_regions(prepared):
    _, out, truth = prepared
    assert (dice(out / "head", truth) > TARGETS).all()
    assert is_atlas_based(out / "head/segmentation.nii.gz")


def test_the_image_is_the_papers_and_only_rigidly_moved(prepared):
    _, out, truth = prepared
    image, matrix = nib.load(out / "head/t1.nii.gz"), np.loadtxt(out / "head/to_template.txt")
    values = image.get_fdata()
    assert image.shape == (91, 109, 91) and image.header.get_zooms() == (2, 2, 2)
    assert (values.min(), values.max()) == (0, 1)
    np.testing.assert_allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-8)
    assert np.linalg.det(matrix) == pytest.approx(1)
    true = read_labels(truth).moved(matrix).on_grid(read_image(image), order=0)
    assert 1.0 < (values > 0).sum() / (true > 0).sum() < 1.4  # the brain and its fluid, no skull
    fluid, grey, white = (np.median(values[true == label]) for label in (4, 17, 2))
    assert 2 * fluid < grey < 0.75 * white
    remaining = rigid_pose(read_labels(out / "head/segmentation.nii.gz"))
    np.testing.assert_allclose(remaining[:3, :3], np.eye(3), atol=0.02)


def test_the_warp_finds_the_scans_structures_from_the_templates(prepared):
    folder = prepared[1] / "head"
    # The left and right thalamus, the left putamen and the left ventricle, in template mm.
    template = np.array([[-11, -18, 7], [11, -18, 7], [-25, 2, 0], [-10, 5, 20]]).T
    points = Warp.load(folder / WARP_FILE).at(template, np.eye(4))
    found = read_labels(folder / "segmentation.nii.gz").sample(points, np.eye(4), order=0)
    assert found.tolist() == [10, 49, 12, 4]


def test_bad_scans_are_reported_and_do_not_stop_the_rest(prepared):
    result, out, _ = prepared
    assert result.returncode == 1 and "Prepared 1 of 5" in result.stdout
    for message in ("cut.nii: this is not a whole", "blank.nii: no whole brain", "10 mm thick"):
        assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert {path.name for path in out.iterdir()} == {"head", "private"}
    quality = pd.read_csv(out / "private/quality.csv", index_col="name")
    assert quality.passed[quality.passed].index.tolist() == ["head"] and len(quality) == 5
    assert 0.8 < quality.score["head"] < 1
    assert {p.stem for p in (out / "private/quality").iterdir()} == {"head", "blank", "slab"}


def test_n4_removes_a_planted_bias():
    grid = np.indices((40, 44, 36)) / 20 - 1
    radius = np.linalg.norm(grid, axis=0)
    tissue = np.select([radius < 0.55, radius < 0.8], [1.0, 0.6])
    biased = Volume((tissue * np.exp(0.25 * grid[0])).astype(np.float32), np.diag([4, 4, 4, 1]))
    before, after = (v.data[tissue == 1] for v in (biased, _without_bias(biased)))
    assert after.std() / after.mean() < before.std() / before.mean() / 4


@pytest.fixture
def calls(monkeypatch):
    """Stands in for the slow steps. A scan's first voxel is its seed, and a negative one fails."""
    seen = []

    def prepare(path):
        seen.append(seed := int(steps.read_head(path).data.flat[0]))
        image, labels = phantom(np.random.default_rng(abs(seed)), seed % 2)
        scan = Scan(image * (labels > 0), labels, labels > 0, FINE_GRID.affine)
        return steps.Prepared(scan, np.eye(4), Warp(template_points()), 0.9 if seed >= 0 else 0.5)

    monkeypatch.setattr(steps, "prepare", prepare)
    monkeypatch.setattr("adlib.data.preparation.picture.save_picture", lambda p, *_: p.touch())
    return seen


def write_raw(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(np.full((4, 4, 4), seed, np.int16), np.diag([40, 40, 40, 1])).to_filename(path)
    return path


def test_scans_are_cached_and_never_take_each_others_place(tmp_path, calls):
    out = tmp_path / "out"
    a, b, c, d = (write_raw(tmp_path / f"{n}/mri/orig.nii.gz", i) for i, n in enumerate("abcd"))
    assert prepare_into([a, b, a], out).name.tolist() == ["a_orig", "b_orig"]
    assert prepare_into([b], out).name.tolist() == ["b_orig"]
    assert prepare_into([c], out).name.tolist() == ["orig"]
    assert sorted(calls) == [0, 1, 2]
    before = (out / "orig/t1.nii.gz").read_bytes()
    assert "already holds another scan" in prepare_into([d], out).fault[0]
    c.unlink()
    assert "No such file" in prepare_into([c], out).fault[0]
    assert (out / "orig/t1.nii.gz").read_bytes() == before
    assert "earlier is kept" in prepare_into([write_raw(a, -1)], out).fault[0]
    assert (out / "a_orig/t1.nii.gz").exists()
    assert "registration failed" in prepare_into([write_raw(tmp_path / "e.nii", -1)], out).fault[0]
    assert not (out / "e").exists()
    assert pd.read_csv(out / "private/quality.csv").passed.tolist() == [True, True, True, False]


def test_names_keep_all_that_tells_scans_apart(tmp_path, calls):
    long = "sub-07_ses-baseline_acq-mprageSagittal_rec-normalized_run-01_desc-defaced_T1w"
    files = ["1/1/t1.nii", "1/2/t1.nii", "2/1/t1.nii", f"{long}.nii.gz"]
    images = [write_raw(tmp_path / file, seed) for seed, file in enumerate(files)]
    assert prepare_into(images, tmp_path / "out").name.tolist() == [
        "1_1_t1",
        "1_2_t1",
        "2_1_t1",
        long,
    ]


def test_a_failure_that_is_not_the_scans_is_not_remembered(tmp_path, calls, monkeypatch):
    misnamed = write_raw(tmp_path / "s.nii.gz", 1).rename(tmp_path / "s.nii")
    assert prepare_into([misnamed], tmp_path / "out").fault.notna().all()
    image = misnamed.rename(tmp_path / "s.nii.gz")
    with monkeypatch.context() as patch:
        patch.setattr(steps, "prepare", lambda _: np.empty(2**50))
        assert "MemoryError" in prepare_into([image], tmp_path / "out").fault[0]
    assert prepare_into([image], tmp_path / "out").fault.isna().all()


def test_a_file_from_elsewhere_is_not_replaced(tmp_path, calls):
    image = write_raw(tmp_path / "x.nii.gz", 1)
    theirs = shutil.copy(image, write_raw(tmp_path / "x/t1.nii.gz", 2))
    with pytest.raises(InputError, match="adlib did not write this file"):
        prepare_into([image], tmp_path)
    assert theirs.read_bytes() == image.read_bytes() and not calls


@given(st.lists(st.text(max_size=5) | st.sampled_from(["..", "A", "a", "private", "a_2"])))
def test_any_names_become_distinct_plain_file_names(texts):
    names = raw.file_names(pd.Series(texts, dtype=object)).tolist()
    assert len({name.casefold() for name in [*names, "private"]}) == len(texts) + 1
    assert not any(set(name) & set("/\\\0") or name.startswith(".") or not name for name in names)


@pytest.fixture
def raw_study(tmp_path):
    study = write_study(tmp_path / "study", models=["svm"])
    for seed, row in enumerate(pd.read_csv(study.parent / "zqx.csv").itertuples()):
        write_raw(study.parent / f"t1/{row.participant_id}_{row.session_id}.nii", seed)
    return edit_study(study, {"fastsurfer": None, "image": "t1/{participant_id}_{session_id}.nii"})


def test_a_cohort_of_images_is_prepared_and_its_failures_never_trained_on(raw_study, calls):
    assert len(check_study(raw_study).scans) == 15 and not calls
    write_raw(raw_study.parent / "t1/zqx000_M0.nii", -20)
    (raw_study.parent / "t1/zqx001_M0.nii").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"zqx001_M0\.nii: this is not a whole"):
        check_study(raw_study)
    out = raw_study.parent / "out"
    open_run(raw_study, out)
    run = open_run(raw_study, out)
    assert len(calls) == 14  # once each, the failure too
    assert len(run.unprepared) == run.left_out.Clinic[UNPREPARED] == 2
    assert tables.cohort_flow(run).Clinic.tolist()[0] == 15
    assert "zqx001" not in set(run.splits.participant_id)
    assert run.scans.iloc[0][["session_id", "first_scan"]].tolist() == ["M1", True]
    assert set(export(run, "tables/focus").model) == {"Mutual information"}
    assert set(pd.read_csv(out / "tables/focus.csv").labels) == {"atlas-based"}
    assert not any("choroid" in feature for feature in run.features)
    quality = pd.read_csv(out / "private/quality.csv")
    assert quality.participant_id[~quality.passed].tolist() == ["zqx000", "zqx001"]
    assert (out / "private/quality/Clinic_zqx000_M0.png").exists()


def test_a_raw_cohorts_other_files_are_checked_before_any_scan_is_prepared(raw_study, calls):
    edit_study(
        raw_study, {"volumes": "absent.csv"}, models=["resnet_mri"], explainers={"layer": "fc"}
    )
    for start in (check_study, lambda study: open_run(study, study.parent / "out")):
        with pytest.raises(InputError, match=r"(?s)no 3D feature map.*absent\.csv"):
            start(raw_study)
    assert not calls


def test_one_raw_scan_under_two_people_is_a_leak(raw_study, calls):
    shutil.copy(*(raw_study.parent / f"t1/zqx00{n}_M0.nii" for n in (1, 2)))
    for start in (check_study, lambda study: open_run(study, study.parent / "out")):
        with pytest.raises(InputError, match=r"zqx002_M0\.nii: one scan is listed 2 times"):
            start(raw_study)


def test_without_the_extra_raw_scans_get_a_clear_message(raw_study, monkeypatch):
    monkeypatch.setattr(raw, "EXTRA", ("SimpleITK", "not-installed"))
    with pytest.raises(InputError, match=r"pip install '\.\[prepare\]'"):
        check_study(raw_study)
