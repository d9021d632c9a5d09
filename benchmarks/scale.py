"""The command, from a cold start to thousands of scans."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from isal import igzip

from adlib.data.simulation.folders import DEMO_PEOPLE, simulate
from benchmarks.common import files_of

_ADLIB = Path(sys.executable).with_name("adlib")
# A child's peak memory starts from its parent's, so the parent must be a small one.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _cost(*command: str | Path) -> tuple[float, float]:
    """Seconds, and the largest process's GB."""
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *command])
    return time.perf_counter() - start, int(peak) / 2**20


def start(_folders: list[Path]) -> None:
    print(f"import adlib: {_cost(sys.executable, '-c', 'import adlib')[0]:.2f} s")
    print(f"adlib --help: {_cost(_ADLIB, '--help')[0]:.2f} s")


def check(folders: list[Path], scans: int = 4000) -> None:
    """Real 256³ labels, masks and stats. Each image is its own, but bare to save disk space."""
    _, labels, mask = files_of(folders[0])
    brain = nib.MGHImage.from_filename(mask)
    with TemporaryDirectory() as scratch:
        folder, data = Path(scratch), np.asarray(brain.dataobj).astype(np.uint8)
        for number in range(scans):
            (mri := folder / f"{number}/mri").mkdir(parents=True)
            data[128, 128, 128:130] = 2 + number // 250, 2 + number % 250
            (mri / "orig.mgz").write_bytes(
                igzip.compress(nib.MGHImage(data, brain.affine).to_bytes())
            )
            for path in (labels, mask):
                (mri / path.name).symlink_to(path.absolute())
            shutil.copytree(folders[0] / "stats", mri.with_name("stats"))
        rows = (f"{number},{['AD', 'CN'][number % 2]}\n" for number in range(scans))
        (folder / "table.csv").write_text("participant_id,diagnosis\n" + "".join(rows))
        study = "cohorts: {Large: {table: table.csv, fastsurfer: '{participant_id}'}}"
        (folder / "study.yml").write_text(study)
        print(
            f"adlib check, {scans} scans: {_cost(_ADLIB, 'check', folder / 'study.yml')[0]:.0f} s"
        )


def tenfold(_folders: list[Path]) -> None:
    """A whole run of one small network, on as many people as the demo has and on ten times that."""
    settings = (
        "models: [resnet_mri, svm]\nnetwork: {voxel_mm: 8}\ntraining: {epochs: 2}\n"
        "explainers: {methods: [saliency]}\ncontrols: {untrained: 1, seeds: 1, planted: 0}\n"
    )
    costs = []
    for people in (DEMO_PEOPLE, 10 * DEMO_PEOPLE):
        with TemporaryDirectory() as scratch:
            study = simulate(Path(scratch) / "study", people=people, voxel_mm=4)
            study.write_text(study.read_text() + settings)
            costs.append(_cost(_ADLIB, "run", study, "--out", Path(scratch) / "out"))
        print(f"{people} people: {costs[-1][0]:.0f} s, {costs[-1][1]:.2f} GB", flush=True)
    slower, larger = np.divide(costs[1], costs[0])
    print(f"Ten times the people take {slower:.1f}× the time and {larger:.2f}× the memory")
