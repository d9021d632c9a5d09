"""Which visits have a scan, and which image is theirs."""

import shutil

import pytest
from phantoms import edit_study
from test_sources import DXSUM

from adlib import InputError, read_cohort
from adlib.data.enrolment import enrol
from adlib.errors import Problems
from adlib.pipeline.run import check_study
from adlib.report import tables
from adlib.study import read_study

COLLECTION = """Image Data ID,Subject,Group,Sex,Age,Visit,Modality,Description,Acq Date
I900,900_S_0001,AD,F,70,sc,MRI,3-plane localizer,1/02/2006
I901,900_S_0001,AD,F,70,sc,MRI,MPRAGE Repeat,12/11/2005
I1000,900_S_0001,AD,F,70,sc,MRI,MPRAGE,12/11/2005
I902,900_S_0001,AD,F,70,sc,MRI,MPRAGE,12/11/2005
I903,900_S_0001,AD,F,70,m03,MRI,MPRAGE,4/02/2006
I904,900_S_0001,AD,F,76,v06,MRI,MPRAGE,8/01/2011
I905,900_S_0002,CN,M,80,v02,MRI,MPRAGE,1/02/2012
I906,900_S_0002,CN,M,80,v02,MRI,MPRAGE,1/03/2012
"""


def enrolled(write, folders, **cohort):
    text = "cohorts: {Clinic: {table: table.csv, fastsurfer: 'scans/{participant_id}'}}"
    study = read_study(edit_study(path := write(text, "study.yml"), cohort))
    for folder in folders:
        (path.parent / "scans" / folder).mkdir(parents=True, exist_ok=True)
    table, _ = enrol(study, study.cohorts["Clinic"], problems := Problems())
    problems.raise_any()
    return table


def test_each_visit_takes_its_nearest_t1_that_is_on_disk(write):
    write(DXSUM), write(COLLECTION, "images.csv")
    folders = [f"any [day]/I{number}" for number in (900, 901, 902, 903, 904, 906, 1000)]
    named = {"images": "images.csv", "fastsurfer": "scans/*/{image_id}*"}
    table = enrolled(write, folders, **named)
    assert table.cells.imageid.tolist() == ["I902", "I906"]
    assert table.scans[["diagnosis", "age", "sex"]].values.tolist() == [
        ["CN", 70, "F"],
        ["AD", 80, "M"],
    ]
    assert table.left_out["No image within 180 days"] == 2
    assert enrolled(write, [], window_days=211, **named).cells.imageid[3] == "I904"
    with pytest.raises(InputError, match="both match"):
        enrolled(write, ["again/I902"], **named)


def test_a_collections_group_is_not_taken_for_a_diagnosis(write):
    with pytest.raises(InputError, match="Name it under `images:`"):
        read_cohort(write(COLLECTION))


def test_a_visit_with_no_scan_is_left_out_and_counted(study):
    shutil.rmtree(study.parent / "scans/zqx004_M0")
    run = check_study(study)
    flow = tables.cohort_flow(run).set_index("").Clinic
    assert flow[["Rows in the table", "Left out: no scan", "Scans used"]].tolist() == [15, 1, 14]
    assert run.scans.query("participant_id == 'zqx004'").first_scan.tolist() == [True]


def test_a_scan_whose_person_converted_at_a_visit_without_one_is_left_out(write):
    write("participant_id,session_id,diagnosis\np,0,CN\np,1,AD\nq,0,CN\nq,1,CN\n")
    table = enrolled(write, ["p", "q"], visits="first")
    assert table.scans[["participant_id", "session_id"]].values.tolist() == [["q", "0"]]


def test_a_scan_is_not_lost_to_a_spreadsheets_dropped_zeros(write):
    write("participant_id,diagnosis\n7,CN\n123,AD\n0123,AD\n")
    with pytest.raises(InputError, match=r"row 2: \S+/7 does not exist, but \S+/007 does") as error:
        enrolled(write, ["007", "123"])
    assert len(error.value.args) == 1
