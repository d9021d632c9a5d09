"""Each stage beside its peer in one run: `make bench`, or `python benchmarks/run.py [FOLDER...]`.

Each folder is one scan's FastSurfer output. The answers are compared before the times are shown.
"""

import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from captum.attr import Saliency
from scipy import ndimage
from sklearn import metrics

import adlib
from adlib.metrics import summarise
from adlib.models.resnet import ResNet10

DEFAULT_SCANS = Path(__file__).parents[2] / "shared/data/oasis1-fastsurfer"


def compare(name: str, ours: Callable, peer: Callable, tolerance: float = 1e-5) -> None:
    found, expected = np.asarray(ours()), np.asarray(peer())
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
    mine, theirs = (min(timeit.repeat(call, number=1, repeat=5)) for call in (ours, peer))
    print(f"{name:<58} {mine:8.3f} s  peer {theirs:8.3f} s  {theirs / mine:6.1f}×")


def medians(folder: Path, order: Literal["C", "F"]) -> None:
    scan, segmentation = (
        nib.MGHImage.from_filename(folder / f"mri/{name}.mgz")
        for name in ("orig", "aparc.DKTatlas+aseg.deep")
    )
    values = np.asarray(scan.dataobj) * np.random.default_rng(0).random(scan.shape, np.float32)
    # SciPy is several times slower in the Fortran order that nibabel loads, so time both.
    values = np.array(values, order=order)
    labels = np.asarray(segmentation.dataobj).astype(np.int16, order=order)
    ids = np.unique(labels)[1:]  # the peer gets these, and the scaling, for nothing
    scaled = (values - values.min()) / np.ptp(values)
    images = [nib.Nifti1Image(data, scan.affine) for data in (values, labels)]
    compare(
        f"region_medians, {folder.name}, {order} order, against SciPy",
        lambda: adlib.region_medians(*images),
        lambda: ndimage.labeled_comprehension(scaled, labels, ids, np.median, float, np.nan),
    )


def saliency(width: int, shape: tuple[int, ...]) -> None:
    torch.manual_seed(0)
    model, volumes = ResNet10(width=width).eval(), torch.randn(1, 1, *shape, requires_grad=True)

    def captum() -> torch.Tensor:
        with torch.no_grad():
            predicted = model(volumes).argmax(dim=1)
        return Saliency(model).attribute(volumes, predicted)

    name = f"saliency, width {width}, {'×'.join(map(str, shape))}, against Captum"
    compare(name, lambda: adlib.explain(model, volumes, "saliency"), captum, tolerance=1e-4)


def intervals(people: int, resamples: int = 500) -> None:
    rng = np.random.default_rng(0)
    is_ad = np.arange(people) % 2 == 1
    scores = rng.normal(0.4 + 0.2 * is_ad, 0.2)
    table = pd.DataFrame({"probability": scores, "diagnosis": np.where(is_ad, "AD", "CN")})
    table = table.assign(participant_id=table.index, fold=0)

    def ours() -> list[float]:
        summary = summarise(table, resamples=resamples, seed=0)
        return [summary["auroc_ci_low"], summary["auroc_ci_high"]]

    def loop() -> np.ndarray:
        groups = np.flatnonzero(is_ad), np.flatnonzero(~is_ad)
        draws = (np.concatenate([rng.choice(g, len(g)) for g in groups]) for _ in range(resamples))
        return np.percentile(
            [metrics.roc_auc_score(is_ad[d], scores[d]) for d in draws], [2.5, 97.5]
        )

    compare(f"7 intervals, {people} people, against scikit-learn's 1", ours, loop, tolerance=0.04)


if __name__ == "__main__":
    folders = [Path(name) for name in sys.argv[1:]] or sorted(DEFAULT_SCANS.glob("*"))
    if not folders:
        print("region_medians is skipped: name a FastSurfer folder to time it on.")
    for scan_folder in folders:
        medians(scan_folder, "C")
        medians(scan_folder, "F")
    saliency(8, (52, 64, 52))
    saliency(64, (96, 112, 96))
    intervals(100)
    intervals(2000)
