"""Each way to install, in a clean environment outside the checkout. For `make verify`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from phantoms import edit_study

pytestmark = pytest.mark.verify
PROJECT = Path(__file__).parents[1]


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(command, cwd=cwd, env=environment, check=True)


def assert_builds(adlib, study):
    call(adlib, "notebooks", edit_study(study, models=["resnet_mri"]), "own", cwd=study.parent)
    call(adlib, "run", study, "--out", "out", cwd=study.parent)
    assert "AUROC was" in (study.parent / "out/html/index.html").read_text()
    assert (study.parent / "own/notebooks/tutorial.ipynb").is_file()


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip_installs_a_command_that_builds_a_book(study, tmp_path, way):
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, source = tmp_path / "env/bin/pip", f"git+{PROJECT.as_uri()}"
    if way == "wheel":
        call(pip, "wheel", "--quiet", "--no-deps", PROJECT, cwd=tmp_path)
        (source,) = tmp_path.glob("*.whl")
    call(pip, "install", "--quiet", "torch==2.13.0", source, cwd=tmp_path)
    assert_builds(pip.with_name("adlib"), study)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_the_conda_environment_builds_a_book(study, tmp_path):
    call("git", "clone", "--quiet", PROJECT, "clone", cwd=tmp_path)
    options = "--yes", "--quiet", "--file", "environment.yml", "--prefix", tmp_path / "env"
    call("micromamba", "create", *options, cwd=tmp_path / "clone")
    assert_builds(tmp_path / "env/bin/adlib", study)
