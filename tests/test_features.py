import numpy as np
import pandas as pd
import pytest

from adlib import InputError, read_stats
from adlib.data import regions
from adlib.data.features import (
    comparable_features,
    flatten,
    measure_features,
    measure_stats,
    unit_ratios,
)
from adlib.data.images import Volume, read_image, read_labels
from adlib.data.scans import Scan, read_scan
from adlib.data.volumes import read_own_volumes, read_volumes

STATS = """# Title Segmentation Statistics
# NRows 3
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName normMean
  1   10  50  51.5  Left-Thalamus-Proper  90.25
  2 2006  20  19.0  ctx-rh-entorhinal  70
  3 9999   0   0.0  Something-New  0
"""
SCANS = pd.DataFrame({"participant_id": ["p", "q", "r"], "session_id": "1", "visits": 1})


def test_structures_get_todays_names(write):
    stats = read_stats(write(STATS.replace("\n", "\r\n\r\n")))
    assert stats.index.tolist() == ["Left-Thalamus", "ctx-rh-entorhinal", "Something-New"]
    assert stats.loc["Left-Thalamus"].to_dict() == {
        "NVoxels": 50,
        "Volume_mm3": 51.5,
        "normMean": 90.25,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STATS.replace("NRows 3", "NRows 4"), "it has 3 rows"),
        (STATS[:-4], "line 6"),
        (STATS.replace("2006", "10"), "repeated"),
        ("# ColHeaders StructName NumVert SurfArea\ncuneus 1 2\n", "not a surface table"),
    ],
)
def test_a_damaged_stats_file_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_stats(write(text))


def test_measures_match_a_hand_calculation():
    affine = np.diag([2.0, 1, 1, 1])
    image = Volume(np.array([[[1.0, 3, 8, 99]]]), affine)
    stats = measure_stats(image, Volume(np.array([[[17, 17, 17, 0]]], np.uint16), affine))
    assert stats.loc["Left-Hippocampus"].tolist() == pytest.approx([3, 6, 4, 13**0.5, 1, 8, 7])
    assert stats.shape == (100, 7)
    assert not stats.drop("Left-Hippocampus").to_numpy().any()


def test_the_regions_are_fastsurfers(shared):
    listed = pd.read_csv(shared / "data/fastsurfer_labels.tsv", sep="\t", index_col="id")["name"]
    assert {label: regions.NAMES[label] for label in regions.FASTSURFER_ROWS} == listed.to_dict()


def test_real_tables_read_and_agree_with_their_images(shared):
    scan = shared / "data/oasis1-fastsurfer/OAS1_0001_MR1"
    stats = read_stats(scan / "stats/aseg+DKT.stats")
    assert len(flatten(stats)) == 700
    labels = read_labels(scan / "mri/aparc.DKTatlas+aseg.deep.mgz")
    measured = measure_stats(read_image(scan / "mri/orig.mgz"), labels)
    pd.testing.assert_series_equal(measured.NVoxels, stats.NVoxels)
    assert len(read_stats(shared / "data/stats/freesurfer6-aseg.stats")) == 45


def test_only_structures_become_features(write):
    text = "participant_id,CDR,age,ICV,left thalamus proper\nq,1,70,0,5\np,0,71,9,6\nr,0,72,,\n"
    features, unused = read_volumes(write(text), SCANS, {})
    assert unused == 2
    assert features["Left-Thalamus_Volume_mm3"].to_dict() == {0: 6, 1: 5}
    assert features.eTIV.isna().tolist() == [False, True]


def test_an_asegstats2table_file_joins_by_folder_name(write):
    features, _ = read_volumes(write("Measure:volume\tCSF\n/data/q_1\t4\n"), SCANS, {})
    assert features.CSF_Volume_mm3.to_dict() == {1: 4}


@pytest.mark.parametrize(
    ("rows", "scans", "message"),
    [
        ("p,1\np,2\n", SCANS, "not clear which"),
        ("p,1\n", SCANS.assign(visits=2), "not clear which"),
        ("p,1\n7,2\n", SCANS.assign(participant_id=["p", "007", "r"]), "'7' is written '007'"),
        ("sub-p,1\n", SCANS, "no row matches"),
    ],
)
def test_an_uncertain_join_is_refused(write, rows, scans, message):
    with pytest.raises(InputError, match=message):
        read_volumes(write("participant_id,CSF\n" + rows), scans, {})


def test_measured_features_ignore_gain_and_do_not_pass_a_slab_off_as_a_brain(shared):
    mri = shared / "data/oasis1-fastsurfer/OAS1_0001_MR1/mri"
    scan = read_scan(mri / "orig.mgz", mri / "aparc.DKTatlas+aseg.deep.mgz", mri / "mask.mgz")
    whole = measure_features(scan)
    assert whole["Left-Hippocampus_NVoxels"] == 3687
    gain = 105 / np.median(scan.image[np.isin(scan.labels, [2, 41, 77])])
    assert whole["CSF_normMax"] == pytest.approx(gain * scan.image[scan.labels == 24].max())
    assert measure_features(Scan(scan.image * 8, scan.labels, scan.brain, scan.affine)) == whole
    slab = Scan(*(a[:, 70:80] for a in (scan.image, scan.labels, scan.brain)), scan.affine)
    assert not set(measure_features(slab)) & set(whole)


@pytest.mark.parametrize(
    "measure",
    [
        "IntraCranialVol, ICV, Intracranial Volume, 1500000.5, mm^3",
        "EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1500000.5, mm^3",
    ],
)
def test_etiv_is_found_under_any_versions_name_and_is_not_stiv(write, measure):
    segmented = "# Measure SegmentedTotalIntraCranialVol, sTIV, Segmented, 1400000, mm^3\n"
    stats = read_stats(write(f"# Measure {measure}\n{segmented}{STATS}"))
    assert stats.attrs == {"eTIV": 1500000.5, "sTIV": 1400000}


def test_synthsegs_tables_join_by_file_name(write):
    header = "total intracranial,left inferior lateral ventricle,left ventral DC,brain-stem\n"
    scans = SCANS.assign(image=["/a/x_T1w.nii.gz", "/a/y_T1w.nii.gz", "/a/z.nii"], visits=2)
    features, _ = read_volumes(write(f"subject,{header}y_T1w,9,1,2,3\n"), scans, {})
    names = ["Left-Inf-Lat-Vent", "Left-VentralDC", "Brain-Stem"]
    expected = {"sTIV": 9} | {f"{name}_Volume_mm3": n for n, name in enumerate(names, start=1)}
    assert features.to_dict("index") == {1: expected}
    assert read_own_volumes(write(f",{header}y,9,1,2,3\n")) == expected


def test_cohorts_of_two_versions_use_what_both_measure():
    features = pd.DataFrame(
        {"CSF_Volume_mm3": [5, 6], "CC_Central_Volume_mm3": [0, 4], "eTIV": [1, None]}
    )
    scans = pd.DataFrame({"cohort": ["new", "old"], "voxel_mm3": 1})
    assert comparable_features(features, scans) == ["CSF_Volume_mm3"]
    assert unit_ratios(features.assign(eTIV=[1.5e3, 1.5e6]), scans.cohort)["new"] == 0.001
