import shutil

import nibabel as nib
import numpy as np
import pytest
from phantoms import edit_study, write_cohort, write_scan

from adlib import InputError
from adlib.pipeline import survey
from adlib.pipeline.performance import all_predictions
from adlib.pipeline.run import check_study, open_run
from adlib.report import findings, tables
from adlib.report.check import check_report

SCAN = "scans/{participant_id}_{session_id}"


def test_every_problem_is_listed_at_once(study):
    scans = study.parent / "scans"
    shutil.rmtree(scans / "zqx001_M0/mri")
    (scans / "zqx002_M0/mri/orig_nu.mgz").write_bytes(b"cut")
    (scans / "zqx003_M0/stats/aseg+DKT.stats").write_text("cut")
    shutil.copy(scans / "zqx005_M0/mri/orig_nu.mgz", scans / "zqx006_M0/mri")
    with pytest.raises(InputError) as error:
        check_study(edit_study(study, focus={"scheme": "absent.csv"}))
    expected = ["absent.csv", *["zqx001_M0"] * 2, "zqx002_M0", "'zqx005', 'zqx006'", "zqx003_M0"]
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
        ({"stats": "scans/zqx000_M0/stats/aseg+DKT.stats"}, "more than one scan has this"),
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
    assert set(features["Left-Hippocampus_Volume_mm3_in_view"].round(3)) == {8 * 6 * 5 * 27}


def test_a_scan_without_volumes_leaves_only_the_volumetric_models(study, tmp_path):
    (study.parent / "scans/zqx003_M0/stats/aseg+DKT.stats").unlink()
    run = open_run(edit_study(study, folds=2, models=["resnet_mri", "svm"]), tmp_path / "out")
    people = all_predictions(run).groupby("key").participant_id.apply(set)
    assert people["resnet_mri"] - people["svm"] == {"zqx003"}
    assert tables.cohort_flow(run).iloc[-1].tolist() == ["Of those, without volumes", 1]
    assert "leave out 1 scan with no volumes" in findings.volumes(run)


def with_external(study, volumes):
    external = write_cohort(study.parent, "wvk", 4) | {"role": "external", "volumes": "v.csv"}
    rows = "".join(f"wvk00{n},M0,{value}\n" for n, value in enumerate(volumes))
    (study.parent / "v.csv").write_text("participant_id,session_id,Left-Hippocampus\n" + rows)
    return edit_study(
        study, cohorts={"Clinic": write_cohort(study.parent, "zqx", 12), "X": external}
    )


def test_an_external_cohort_with_fewer_features_leaves_the_internal_results_alone(study, tmp_path):
    alone = all_predictions(open_run(edit_study(study, models=["svm"]), tmp_path / "out"))
    run = open_run(with_external(study, [230, 240, 250, 0]), tmp_path / "out")
    both = all_predictions(run)
    assert both[both.cohort == "Clinic"].equals(alone)
    assert both[both.cohort == "X"].participant_id.tolist() == ["wvk000", "wvk001", "wvk002"]
    assert "For X, models are refitted on the 1 it shares" in findings.volumes(run)


def test_volumes_in_another_unit_are_refused(study):
    with pytest.raises(InputError, match="'X' are 1002 times smaller"):
        check_study(with_external(study, [0.24] * 4))


def test_voxel_counts_are_no_feature_where_voxel_sizes_differ(study):
    assert "Left-Hippocampus_NVoxels" in check_study(study).training_features
    write_scan(study.parent / "scans/zqx001_M0", np.random.default_rng(1), 1, voxel_mm=2.5)
    assert {name.rpartition("_")[2] for name in check_study(study).training_features} == {
        "mm3",
        "normMean",
    }


def test_one_missing_stats_file_does_not_switch_the_cohort_to_aseg(study):
    for path in (paths := sorted(study.parent.glob("scans/*/stats/aseg+DKT.stats"))):
        shutil.copy(path, path.with_name("aseg.stats"))
    paths[0].unlink()
    run = check_study(study)
    assert (run.feature_sources["Clinic"].origin, len(run.features)) == ("aseg+DKT.stats", 14)


def test_a_scan_with_none_of_the_features_in_use_is_not_imputed(study):
    header = "# ColHeaders SegId Volume_mm3 StructName\n"
    (study.parent / "scans/zqx001_M0/stats/aseg+DKT.stats").write_text(header + "24 9 CSF\n")
    assert len(check_study(study).features) == 14


def test_one_scan_in_two_formats_and_masks_is_one_scan(study):
    first, second = (study.parent / f"scans/zqx00{n}_M0/mri" for n in (1, 3))
    turned = nib.load(first / "orig_nu.mgz").as_reoriented([[1, -1], [0, 1], [2, -1]])
    nib.save(turned, second / "orig_nu.mgz")
    nib.save(
        nib.MGHImage(np.ones((21, 24, 21), np.uint8), np.diag([3, 3, 3, 1])), second / "mask.mgz"
    )
    with pytest.raises(InputError, match=r"listed 2 times \(for 'zqx001', 'zqx003'"):
        check_study(study)


def test_a_large_study_is_checked_from_its_headers_and_says_so(study, monkeypatch):
    monkeypatch.setattr(survey, "_ALL_IF_UNDER", 0)
    monkeypatch.setattr(survey, "_SAMPLE", 7e6)
    path = study.parent / "scans/zqx001_M0/mri/orig_nu.mgz"
    nib.save(nib.MGHImage(np.full((21, 24, 21), np.nan, "f4"), np.diag([3, 3, 3, 1])), path)
    report = "\n".join(check_report(edit_study(study, models=["resnet_mri"]), full=False))
    assert "the voxels of 3 scans" in report and "GB of memory" in report
    with pytest.raises(InputError, match="NaN"):
        check_study(study, full=True)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="not a whole"):
        check_study(study)


def test_a_doubtful_etiv_and_an_unknown_label_are_reported(study):
    scan = study.parent / "scans/zqx001_M0"
    measures = (
        "# Measure BrainSeg, BrainSegVol, Brain, 95, mm^3\n# Measure I, eTIV, Head, 100, mm^3\n"
    )
    (stats := scan / "stats/aseg+DKT.stats").write_text(measures + stats.read_text())
    labels = nib.load(path := scan / "mri/aparc.DKTatlas+aseg.deep.mgz")
    changed = np.where(labels.get_fdata() == 10, 9999, labels.dataobj).astype(np.int16)
    nib.save(nib.MGHImage(changed, labels.affine), path)
    etiv, label = findings.input_warnings(check_study(study))
    assert "In 1 scan of Clinic" in etiv and "(9999)" in label
