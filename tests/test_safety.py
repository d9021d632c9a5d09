"""What the check before publishing finds, and what it lets pass."""

from dataclasses import replace

import pytest
from matplotlib.figure import Figure
from phantoms import write_study

from adlib import InputError
from adlib.pipeline.run import open_run
from adlib.report.downloads import figure_files
from adlib.report.safety import check_publishable

PEOPLE = ["002_S_0295", "O'Neil & 7", "654321", "117012", "Network", "12", "sub-01"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("safety")
    run = open_run(write_study(folder), folder / "out")
    return replace(run, scans=run.scans[: len(PEOPLE)].assign(participant_id=PEOPLE))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.html", "<td>002_S_0295</td>", "identifier '002_S_0295'"),
        ("a.html", "O&#x27;Neil &amp; 7", "identifier"),
        ("searchindex.js", '{"002_s_0295": 3}', "identifier"),
        ("_sources/a.ipynb", r'"one\n654321\n"', "identifier '654321'"),
        ("downloads/a.tex", r"{002{\_}S{\_}0295}", "identifier"),
        ("_static/mine.js", "sub-01_ses-M00", "identifier 'sub-01'"),
        ("a.html", "<th>participant_id</th><td>12</td>", "a row for each person"),
        ("a.html", "#sub-01", "identifier 'sub-01'"),
        ("_downloads/1/a.xlsx", "", "cannot be searched"),
        ("a.html", "read {folder}/x.csv", "local path"),
    ],
)
def test_a_leak_is_refused(run, write, name, text, cause):
    path = write(text.replace("{folder}", str(run.outputs.folder)), name.rpartition("/")[2])
    with pytest.raises(InputError, match=cause):
        check_publishable(run, {name: path}, ["_static/mine.js"])


def test_an_identifier_drawn_in_a_figure_is_refused(run, tmp_path):
    (figure := Figure((1, 1))).suptitle("Scan of 002_S_0295")
    (path := tmp_path / "a.png").write_bytes(figure_files(figure)["png"])
    with pytest.raises(InputError, match="002_S_0295"):
        check_publishable(run, {"downloads/a.png": path}, [])


def test_coincidences_pass_and_the_same_page_fails_with_a_leak(run, write):
    text = "Network 12, NeuroImage 219, 117012; p = 0.654321, #654321, sub-011, a654321f "
    text += "A" * 100 + "/654321+" + "B" * 100
    check_publishable(run, {"a.html": write(text, "a.html")}, [])
    with pytest.raises(
        InputError, match=r"^html/a.html: it would hold the identifier '654321'.\nT"
    ):
        check_publishable(run, {"a.html": write(f"{text} 654321", "a.html")}, [])
