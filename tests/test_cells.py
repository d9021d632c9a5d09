"""Tables as downloads, and the names in them."""

import io
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adlib.data.regions import NAMES
from adlib.report.anatomy import feature_name, region_name
from adlib.report.cells import Cell, csv_table, latex_table
from adlib.report.downloads import links, unpacked


def test_a_csv_keeps_numbers_as_numbers_and_formulas_as_text():
    table = pd.DataFrame(
        {
            Cell("Model"): [Cell("=1+1", "MRI"), Cell("-A1", category="C1")],
            Cell("Gain", "Clinic"): [Cell("−0.25", "−0.40 to 0.10"), "–"],
            "Scans": ["4,162", 7],
            ("volume", "mean"): [12345.6, 0.123456],
        }
    )
    found = pd.read_csv(io.BytesIO(csv_table(table, "real"))).astype(object).fillna("")
    assert found.to_dict("list") == {
        "Model": ["'=1+1", "'-A1"],
        "Model: category": ["", "C1"],
        "Model: detail": ["MRI", ""],
        "Gain (Clinic)": [-0.25, ""],
        "Gain (Clinic): detail": ["−0.40 to 0.10", ""],
        "Scans": [4162, 7],
        "volume mean": [12345.6, 0.1235],
        "source": ["real", "real"],
    }


@given(st.text(r"\{}$&#^_%~[]" + "input \n", min_size=1, max_size=12))
def test_no_text_reaches_latex_as_markup(text):
    def markup(written):
        found = latex_table(pd.DataFrame({written: [Cell(written, written)]}), written).decode()
        escapes = r"\{\\([{}$&#_%]|text(backslash|asciicircum|asciitilde))\}"
        return re.sub(rf"{escapes}|[][a-z ]", "", found)

    assert markup(text) == markup("plain")


def test_downloads_of_one_title_keep_safe_and_distinct_names():
    files = {}
    html = unpacked("".join(links("../<É> Table I", {"csv": c}) for c in (b"1", b"2")), "p", files)
    assert files == {"downloads/p-table-i.csv": b"1", "downloads/p-table-i-2.csv": b"2"}
    assert re.findall('href="(.*?)"', html) == list(files)


@pytest.mark.parametrize(
    ("name", "readable"),
    [
        ("ctx-lh-middletemporal", "Left middle temporal cortex"),
        ("ctx-rh-caudalanteriorcingulate", "Right caudal anterior cingulate"),
        ("ctx-rh-lateralorbitofrontal", "Right lateral orbitofrontal cortex"),
        ("Right-Inf-Lat-Vent", "Right temporal horn"),
        ("CC_Mid_Anterior", "Corpus callosum, mid anterior"),
        ("Left-Hippocampus_normStdDev_in_view", "Left hippocampus: intensity SD"),
        ("lhCortexVol", "Left cortical volume"),
        ("label-999", "Label 999"),
    ],
)
def test_names_are_readable(name, readable):
    assert feature_name(name) == readable


def test_no_two_regions_share_a_name():
    assert len({region_name(name, short=True) for name in NAMES.values()}) == len(NAMES)
