"""Files that could be misread in silence."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import adlib
from adlib.data.images import read_labels
from adlib.data.volumes import read_volumes


@pytest.mark.parametrize("end", ["", "\n"])
def test_an_open_quote_cannot_swallow_the_rest_of_a_table(write, end):
    text = 'participant_id,diagnosis,notes\na,AD,"ok\nb,CN,x\nc,CN,y'
    with pytest.raises(adlib.InputError, match="row 2: a quote here is not closed"):
        adlib.read_cohort(write(text + end))
    closed = adlib.read_cohort(write(text.replace("ok", 'two\nlines"') + end))
    assert closed.participant_id.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("baseline", ["pMCI", "Control", "LMCI", "SMC"])
def test_a_converter_is_left_out_however_the_baseline_is_spelt(write, baseline):
    text = f"participant_id,session_id,diagnosis,diagnosis_bl\na,M12,AD,{baseline}\nb,M12,AD,AD"
    assert adlib.read_cohort(write(text)).participant_id.tolist() == ["b"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("007;M00;3.100;950", "could be read two ways"),
        ("007;M00;3100", "fewer cells than columns"),
        ("007;bl;3100;950", "Write it alike"),
    ],
)
def test_doubtful_volumes_are_refused(write, row, cause):
    scans = pd.DataFrame({"participant_id": ["007", "008"], "session_id": "M00", "visits": 2})
    header = "participant_id;session_id;Left-Hippocampus;Left-Amygdala\n008;M00;900;800\n"
    with pytest.raises(adlib.InputError, match=cause):
        read_volumes(write(header + row), scans, {})


def test_labels_that_were_scaled_into_sixteen_bits_are_whole_again(tmp_path):
    labels = np.array([0, 3, 17, 53, 1006, 2035, 2, 41], np.float32).reshape(2, 2, 2)
    nib.Nifti1Image(labels, np.eye(4), dtype=np.int16).to_filename(path := tmp_path / "labels.nii")
    assert (nib.load(path).get_fdata() != labels).any()
    assert (read_labels(path).data == labels).all()
