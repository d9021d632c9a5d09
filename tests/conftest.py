from pathlib import Path

import pytest
from hypothesis import settings
from phantoms import write_study

from adlib.data.simulation.folders import simulate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real scans and tables are not beside the checkout, in ../shared")
    return folder


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The study file of twenty simulated people. Tests leave its folder as they find it."""
    return simulate(tmp_path_factory.mktemp("simulated"), people=20, voxel_mm=3)


@pytest.fixture
def study(tmp_path):
    """The path of a sound study of twelve phantoms in FastSurfer's layout."""
    return write_study(tmp_path / "study")


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write
