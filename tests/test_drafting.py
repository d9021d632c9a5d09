"""`adlib init`, and where a study's own chapters are looked for."""

import pytest
from phantoms import edit_study

from adlib import InputError
from adlib.data.drafting import draft_study
from adlib.pipeline.run import check_study
from adlib.report.chapters import copy_chapters, read_chapters
from adlib.study import read_study


def test_a_drafted_study_passes_its_check(study, tmp_path):
    draft = tmp_path / "elsewhere/new.yml"
    said = draft_study(study.parent / "scans", study.parent / "zqx.csv", draft, {})
    run = check_study(draft)
    assert "15 of the table's 15 visits" in said and len(run.scans) == 15
    assert "<td>6</td>" in run._repr_html_() and "zqx" not in run._repr_html_() + repr(run)
    with pytest.raises(InputError, match="exists"):
        draft_study(study.parent / "scans", study.parent / "zqx.csv", draft, {})


@pytest.mark.parametrize(
    ("files", "rows", "template"),
    [
        (
            ["sub-01/anat/sub-01_T1w.nii.gz", "sub-01/anat/sub-01_T2w.nii.gz"],
            ["01,"],
            "sub-{participant_id}/anat/sub-{participant_id}_T1w.nii.gz",
        ),
        (
            [
                "sub-1/ses-a/anat/sub-1_ses-a_T1w.nii",
                "sub-2/ses-b/anat/sub-2_ses-b_run-1_T1w.nii.gz",
            ],
            ["sub-1,ses-a", "sub-2,ses-b"],
            "{participant_id}/{session_id}/anat/{participant_id}_{session_id}_*T1w.nii*",
        ),
        (
            ["1_bl/mri/aseg.mgz", "11_bl/mri/aseg.mgz", "fsaverage/mri/aseg.mgz"],
            ["1,bl", "11,bl", "111,bl"],
            "{participant_id}_{session_id}",
        ),
        (
            [
                "a/ses-d10/anat/a_ses-d10_T1w.nii",
                "b/ses-d7/anat/b_ses-d7_T1w.nii",
                "c/ses-d8/anat/c_ses-d8_T1w.nii",
                "derivatives/a/mri/aseg.mgz",
            ],
            ["a,", "b,", "c,"],
            "{participant_id}/ses-*/anat/{participant_id}_ses-*_*T1w.nii*",
        ),
        (["a/FLAIR.nii", "a/T1.nii"], ["a,"], "{participant_id}/T1.nii"),
    ],
)
def test_the_paths_form_is_found(tmp_path, write, files, rows, template):
    for name in files:
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    table = write("\n".join(["Code,session_id,diagnosis", *(f"{row},AD" for row in rows)]))
    draft_study(tmp_path / "data", table, tmp_path / "study.yml", {"participant_id": "Code"})
    cohort = read_study(tmp_path / "study.yml").cohorts["data"]
    assert (cohort.image or cohort.fastsurfer) == f"data/{template}"


@pytest.mark.parametrize(
    ("session", "other"), [("2", "a_ses-01"), ("", "a_ses-01"), ("ses-02", "a_ses-02.long.a")]
)
def test_a_choice_of_scans_is_the_users(tmp_path, write, session, other):
    for name in ("a_ses-02", other):
        (tmp_path / name / "mri").mkdir(parents=True)
        (tmp_path / name / "mri/aseg.mgz").touch()
    table = write(f"participant_id,session_id,diagnosis\na,{session},AD")
    with pytest.raises(InputError, match="choose with --path"):
        draft_study(tmp_path, table, tmp_path / "new.yml", {})
    said = draft_study(tmp_path, table, tmp_path / "new.yml", {}, "{participant_id}_ses-02")
    assert "for 1 of the table's 1" in said


def test_scans_of_other_people_are_refused(study, write, tmp_path):
    table = write("participant_id,diagnosis\nzqx,AD")
    with pytest.raises(InputError, match="no scan's path"):
        draft_study(study.parent, table, tmp_path / "new.yml", {})
    assert not (tmp_path / "new.yml").exists()


def test_a_chapter_that_is_listed_but_absent_is_named(study, tmp_path):
    copy_chapters(read_study(study), study.parent / "own", tmp_path / "out")
    (study.parent / "own/notebooks/focus.ipynb").unlink()
    with pytest.raises(InputError, match="it lists 'focus'"):
        read_chapters(read_study(edit_study(study, book="own")))
    with pytest.raises(InputError, match="already holds files"):
        copy_chapters(read_study(study), study.parent / "own", tmp_path / "out")
