import shutil

import pytest
from phantoms import edit_study

from adlib import InputError
from adlib.pipeline.performance import all_predictions
from adlib.pipeline.run import check_study, open_run
from adlib.report import findings, tables

SCAN = "scans/{participant_id}_{session_id}"


def test_every_problem_is_listed_at_once(study):
    scans = study.parent / "scans"
    shutil.rmtree(scans / "zqx001_M0")
    (scans / "zqx002_M0/mri/orig_nu.mgz").write_bytes(b"cut")
    (scans / "zqx003_M0/stats/aseg+DKT.stats").write_text("cut")
    shutil.copy(scans / "zqx005_M0/mri/orig_nu.mgz", scans / "zqx006_M0/mri")
    with pytest.raises(InputError) as error:
        check_study(edit_study(study, focus={"scheme": "absent.csv"}))
    expected = ["absent.csv", "zqx001_M0", "zqx002_M0", "'zqx005', 'zqx006'", "zqx003_M0"]
    assert all(text in problem for text, problem in zip(expected, error.value.args, strict=True))


@pytest.mark.parametrize(
    ("cohort", "message"),
    [
        ({"fastsurfer": "scan/{participant_id}"}, "nor does any other"),
        ({"fastsurfer": "scans/{participant}"}, "needs a column 'participant'"),
        ({"fastsurfer": "scans/{participant_id}_M0"}, "one scan is listed 2 times"),
        ({"fastsurfer": "scans"}, "it has none of orig_nu.mgz"),
        ({"stats": SCAN + "/absent.stats"}, "nor does any other"),
        ({"image": SCAN + "/mri"}, "mri: Is a directory"),
        ({"table": "absent.csv"}, "absent.csv: No such file"),
        ({"volumes": "absent.csv"}, "absent.csv: No such file"),
    ],
)
def test_a_wrong_path_is_named(study, cohort, message):
    with pytest.raises(InputError, match=message):
        check_study(edit_study(study, cohort))


def test_uncorrected_images_serve_only_if_the_whole_cohort_has_no_other(study):
    first, *others = sorted(study.parent.glob("scans/*/mri/orig_nu.mgz"))
    first.rename(first.with_name("orig.mgz"))
    with pytest.raises(InputError, match=r"orig\.mgz: this scan has no orig_nu\.mgz"):
        check_study(study)
    for path in others:
        path.rename(path.with_name("orig.mgz"))
    assert tables.inputs(check_study(study)).Image[0].detail == "not bias-corrected"


def test_the_newer_stats_file_wins_over_an_empty_link(study):
    for path in study.parent.glob("scans/*/stats/aseg+DKT.stats"):
        path.rename(path.with_name("aseg+DKT.VINN.stats"))
        path.touch()
    assert check_study(study).features.shape == (15, 18 * 3)


def test_named_files_without_volumes_are_measured(study):
    named = {
        "image": SCAN + "/mri/orig_nu.mgz",
        "segmentation": SCAN + "/mri/aparc.DKTatlas+aseg.deep.mgz",
    }
    features = check_study(edit_study(study, named | {"fastsurfer": None})).features
    assert features.shape == (15, 700)
    assert set(features["Left-Hippocampus_Volume_mm3"].round(3)) == {8 * 6 * 5 * 27}


def test_a_scan_without_volumes_leaves_only_the_volumetric_models(study, tmp_path):
    (study.parent / "scans/zqx003_M0/stats/aseg+DKT.stats").unlink()
    run = open_run(edit_study(study, folds=2, models=["resnet_mri", "svm"]), tmp_path / "out")
    people = all_predictions(run).groupby("key").participant_id.apply(set)
    assert people["resnet_mri"] - people["svm"] == {"zqx003"}
    assert tables.cohort_flow(run).iloc[-1].tolist() == ["Of those, without volumes", 1]
    assert "leave out 1 scan with no volumes" in findings.volumes(run)
