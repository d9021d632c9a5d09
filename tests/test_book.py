"""The product as its users meet it: the command, the notebooks and the book."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from phantoms import edit_study, write_cohort, write_medicalnet, write_study
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from adlib.errors import BuildError, InputError
from adlib.models.checkpoints import load_network
from adlib.pipeline.run import open_run
from adlib.report.book import build_book
from adlib.report.chapters import TEMPLATE

EVERY_NOTEBOOK = sorted((TEMPLATE / "notebooks").glob("*.ipynb"))
NOTEBOOKS = [path for path in EVERY_NOTEBOOK if path.stem not in ("audit", "tutorial")]
AWKWARD = '<script>alert("x")</script> $a^$ {b} ../'


def command(name, *arguments, cwd=None):
    # No activated environment: the command must find its own Python.
    line = [Path(sys.executable).with_name(name), *arguments]
    environment = os.environ | {"PATH": os.defpath}
    return subprocess.run(line, capture_output=True, text=True, env=environment, cwd=cwd)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """`preset: paper` for one epoch, in two folds, with an external cohort."""
    folder = tmp_path_factory.mktemp("secret {folder} é")
    write_medicalnet(folder / "weights.pth")
    study = write_study(folder, voxel_mm=1.0, preset="paper", folds=2, name=AWKWARD)
    cohorts = {
        "Clinic": write_cohort(folder, "zqx", 12, 1.0) | {"credit": AWKWARD},
        AWKWARD: write_cohort(folder, "wvk", 4, 1.0) | {"role": "external"},
    }
    edit_study(study, cohorts=cohorts, network={"weights": str(folder / "weights.pth")})
    edit_study(study, explainers={"networks": "lead", "people": 2, "steps": 2})
    edit_study(study, densenet={"size": 64, "width": 4})
    result = command("adlib", "run", study, "--out", folder / "out")
    assert result.returncode == 0, result.stderr
    return study, folder / "out"


def test_tables_one_and_two_follow_from_the_predictions(built):
    _, out = built
    predictions = pd.read_csv(out / "private/predictions.csv").groupby(["cohort", "model", "data"])
    for number, cohort in ((1, "Clinic"), (2, AWKWARD)):
        table = pd.read_csv(out / f"tables/table{number}.csv")
        assert table.cohort.tolist() == [cohort] * 10
        assert table.model[2] == "MedicalNet + DA"
        for row in table.itertuples():
            folds = predictions.get_group((row.cohort, row.model, row.data)).groupby("fold")
            pairs = [(fold.diagnosis == "AD", fold.probability) for _, fold in folds]
            assert row.auroc == pytest.approx(sum(roc_auc_score(y, p) for y, p in pairs) / 2)
            balanced = sum(balanced_accuracy_score(y, p >= 0.5) for y, p in pairs) / 2
            assert row.balanced_accuracy == pytest.approx(balanced)


def test_only_test_scans_are_predicted(built):
    predictions, splits = (
        pd.read_csv(built[1] / f"private/{n}.csv") for n in ("predictions", "splits")
    )
    assert set(predictions.merge(splits, how="left").split) == {"test"}


def test_nothing_outside_private_names_a_person_or_a_path(built):
    _, out = built
    public = [f for f in out.rglob("*") if f.is_file() and f.relative_to(out).parts[0] != "private"]
    assert len(public) > 50
    secrets = ["zqx0", "wvk0", out.parent.name[:7] + "{", str(out.parents[1]), str(TEMPLATE) + "/"]
    assert not [(f.name, s) for f in public for s in secrets if s.encode() in f.read_bytes()]


def test_pages_are_whole_labelled_and_keep_names_as_text(built):
    pages = {path.stem: path.read_text() for path in (built[1] / "html").glob("*.html")}
    assert {notebook.stem for notebook in NOTEBOOKS} <= set(pages)
    assert "&lt;script&gt;alert" in pages["index"]
    assert pages["classification"].count("adlib-published") == 2
    assert pages["cross_cohort"].count("adlib-published") == 2
    assert "features.denseblock2" in pages["explainers"]
    assert "no common space" in pages["group_maps"]
    assert pages["index"].count(": too few people to tell") == 6
    assert "Figure 1." in pages["saliency"] and "_images/" in pages["saliency"]
    for text in pages.values():
        assert "<script>alert" not in text and "stderr" not in text
        assert 'src="http' not in text and "Simulated data" not in text


def test_the_run_describes_itself(built):
    _, out = built
    provenance = json.loads((out / "provenance.json").read_text())
    assert provenance["format_version"] == 1
    assert provenance["settings"]["training"]["learning_rate"] == 1e-4
    assert set(provenance["seconds"]) == {notebook.stem for notebook in NOTEBOOKS}
    networks = json.loads((out / "private/manifest.json").read_text())["networks"]
    assert len(networks) == 12
    assert load_network((out / networks[0]["checkpoint"]).parent, "cpu")[1]["width"] == 64


def test_an_unchanged_rerun_executes_nothing_and_restores_lost_files(built):
    study, out = built
    files = [out / "tables/table3.csv", out / "html/focus.html"]
    before = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    result = command("adlib", "run", study, "--out", out)
    assert (result.returncode, result.stderr) == (0, "")
    assert [file.read_bytes() for file in files] == before


@pytest.fixture
def with_chapter(built, tmp_path):
    """Builds the study from a user's copy of the notebooks, with one chapter of their own."""
    study, out = built
    copy = tmp_path / "my chapters"
    printed = command("adlib", "notebooks", study, copy, "--out", out).stdout
    (own := study.with_name("own.yml")).write_text(study.read_text() + printed.splitlines()[-1])
    (copy / "book/_toc.yml").write_text("format: jb-book\nroot: index\nchapters: [file: mine]")
    (copy / "notebooks/helper.py").write_text("TITLE = 'Ages by cohort.'")
    first = nbformat.read(copy / "notebooks/index.ipynb", 4)
    del first.cells[4:]
    nbformat.write(first, copy / "notebooks/index.ipynb")
    opened = {}
    exec(first.cells[1].source, opened)
    assert (copy / "notebooks" / opened["study"]).samefile(study)

    def build(code):
        cells = [
            nbformat.v4.new_markdown_cell(
                "# Mine\n$x^2$, [gone](focus.ipynb)\n\n$$a &= b \\\\ c &= d$$"
            ),
            nbformat.v4.new_code_cell(code),
        ]
        cells[1:1] = first.cells[1:3]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), copy / "notebooks/mine.ipynb")
        return build_book(open_run(own, out)).parent

    return build


def test_a_users_chapter_is_built_unless_it_fails_or_leaks(with_chapter, built):
    before = (index := built[1] / "html/index.html").read_bytes()
    with pytest.raises(BuildError, match=r"(?s)mine\.ipynb failed.*ZeroDivisionError"):
        with_chapter("1 / 0")
    with pytest.raises(InputError, match=r"(?s)mine.html: it would hold the identifier 'zqx000'"):
        with_chapter("run.splits")
    with pytest.raises(InputError, match=r"svg: it would hold the identifier 'zqx000'"):
        with_chapter("import matplotlib.pyplot as plt\nplt.barh(run.scans.participant_id, 1);")
    assert index.read_bytes() == before
    ages = "import helper\npage.table(run.scans.groupby('cohort')[['age']].max(), helper.TITLE)"
    html = with_chapter(ages)
    table = pd.read_csv(html / "downloads/mine-ages-by-cohort.csv", index_col="cohort")
    assert table.age["Clinic"] == 71 and "<msup>" in (text := (html / "mine.html").read_text())
    assert "<mtable" in text


def test_the_tutorial_goes_from_a_scan_to_a_score(simulated, capsys):
    cells = nbformat.read(TEMPLATE / "notebooks/tutorial.ipynb", 4).cells[2:]
    names = {"scan": simulated.parent / "Sim-A/SimA0001_M00"}
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        exec(cell.source.replace("plotting.show()", ""), names)
    assert names["chance"] == pytest.approx(40 / 95, abs=0.02)
    assert "Simulated scan: the DF score is" in capsys.readouterr().out


def test_a_notebook_runs_alone_under_papermill(study, tmp_path):
    edit_study(study, models=["resnet_segmentation"])
    arguments = [TEMPLATE / "notebooks/focus.ipynb", tmp_path / "done.ipynb", "-p", "study", study]
    assert command("papermill", *arguments, cwd=tmp_path).returncode == 0
    assert set(pd.read_csv(tmp_path / "out/phantoms/tables/table4.csv").group) == {
        "TP",
        "TN",
        "FP",
        "FN",
    }
    for parameter, message in (("ot", "not 'ot'. Did you mean 'out'"), ("out", "must be a path")):
        result = command("papermill", *arguments, "-p", parameter, "0123", cwd=tmp_path)
        assert result.returncode != 0 and message in result.stderr


@pytest.mark.parametrize("lacking", ["networks", "volumes"])
def test_every_chapter_copes_without_one_kind_of_model(study, tmp_path, lacking):
    edit_study(study, models=["svm"] if lacking == "networks" else ["resnet_both", "svm"])
    if lacking == "volumes":
        for path in sorted(study.parent.glob("scans/*/stats/*"))[1:]:
            path.unlink()
    for path in NOTEBOOKS:  # in this process, as if run from the top in JupyterLab
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        names = {"study": study, "out": tmp_path / "out"}
        for cell in cells[1:]:
            exec(cell.source, names)
    table = pd.read_csv(tmp_path / "out/tables/table1.csv")
    assert table.data.tolist() == [
        "Volumetric Features" if lacking == "networks" else "MRI + Segmentation"
    ]


def test_bad_input_stops_the_command_before_training_without_a_traceback(study, tmp_path):
    assert "No problems found" in command("adlib", "check", study).stdout
    edit_study(study, preset="paper", network={"weights": "absent.pth"})
    for arguments in (["check", study], ["run", study, "--out", tmp_path / "out"]):
        result = command("adlib", *arguments)
        assert result.returncode == 1
        assert (
            "absent.pth: there is no such file" in result.stderr
            and "Traceback" not in result.stderr
        )
    assert not list(tmp_path.rglob("checkpoint.pt"))


@pytest.mark.parametrize("path", EVERY_NOTEBOOK, ids=lambda path: path.stem)
def test_notebooks_are_stored_clean_with_one_parameters_cell(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert [i for i, cell in enumerate(cells) if "parameters" in cell.metadata.tags] == [0]


def test_importing_adlib_does_not_wait_for_its_libraries():
    program = "import adlib.cli, sys; print({'torch', 'pandas', 'nibabel'} & set(sys.modules))"
    assert command("python", "-c", program).stdout == "set()\n"
