"""Each stage beside its peer in one run: `make bench`, or `python benchmarks/run.py [FOLDER...]`.

Each folder is one scan's FastSurfer output. The answers are compared before the times are shown.
"""

import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from captum.attr import GuidedGradCam, LayerAttribution, LayerGradCam, Occlusion, Saliency
from scipy import ndimage
from sklearn import metrics
from torch.optim.swa_utils import update_bn

import adlib
from adlib.data.aligned import resized, scaled_on, template_grid
from adlib.data.images import Volume
from adlib.data.pose import rigid_pose
from adlib.data.scans import read_scan
from adlib.metrics import summarise
from adlib.models.devices import to_device
from adlib.models.networks import build_network
from adlib.models.resnet import ResNet10

DEFAULT_SCANS = Path(__file__).parents[2] / "shared/data/oasis1-fastsurfer"


def timed(call: Callable, repeats: int) -> tuple[np.ndarray, float]:
    """The answer, and the best time."""
    answers = []
    seconds = timeit.repeat(lambda: answers.append(call()), number=1, repeat=repeats)
    return np.asarray(answers[0]), min(seconds)


def compare(
    name: str, ours: Callable, peer: Callable, tolerance: float = 1e-5, repeats: int = 5
) -> None:
    (found, mine), (expected, theirs) = timed(ours, repeats), timed(peer, repeats)
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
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


def densenet_explainers(folder: Path, width: int, size: int) -> None:
    names = "orig", "aparc.DKTatlas+aseg.deep", "mask"
    scan = read_scan(*(folder / f"mri/{name}.mgz" for name in names))
    pose = rigid_pose(Volume(scan.labels, scan.affine))
    assert pose is not None, f"{folder} does not hold a whole brain"
    image = resized(scaled_on(scan, template_grid(pose)), (size,) * 3).image
    torch.manual_seed(0)
    model, volumes = build_network("densenet121", width=width), torch.from_numpy(image)[None, None]
    to_device(model, torch.device("cpu"))  # both sides get the faster memory layout
    update_bn([volumes], model)
    layer = model.eval().get_submodule("features.denseblock2")
    with torch.no_grad():
        target = model(volumes).argmax(dim=1)  # and are told the class and the layer

    def cam() -> torch.Tensor:
        coarse = LayerGradCam(model, layer).attribute(volumes, target, relu_attributions=True)
        return LayerAttribution.interpolate(coarse, image.shape, "trilinear").detach()

    def guided() -> torch.Tensor:
        peer = GuidedGradCam(model, layer)
        return peer.attribute(volumes, target, interpolate_mode="trilinear").detach()

    def occlusion() -> torch.Tensor:
        peer, cube = Occlusion(lambda x: model(x).double().softmax(1)), (1, 7, 7, 7)
        return peer.attribute(volumes, cube, cube, 0, target, perturbations_per_eval=4).abs()

    for method, peer in {
        "grad_cam": cam,
        "guided_grad_cam": guided,
        "occlusion": occlusion,
    }.items():
        options = {} if method == "occlusion" else {"layer": layer}
        compare(
            f"{method}, DenseNet width {width}, {size}³, against Captum",
            partial(adlib.explain, model, volumes, method, target, **options),
            peer,
            tolerance=1e-4,
            repeats=1 if method == "occlusion" else 5,
        )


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
        print("Stages that need a real scan are skipped: name a FastSurfer folder.")
    for scan_folder in folders:
        medians(scan_folder, "C")
        medians(scan_folder, "F")
    saliency(8, (52, 64, 52))
    saliency(64, (96, 112, 96))
    for scan_folder in folders[:1]:
        densenet_explainers(scan_folder, 8, 64)
        densenet_explainers(scan_folder, 64, 80)
    intervals(100)
    intervals(2000)
