"""`adlib predict`: a finished run's network, applied to new scans."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
import torch

from adlib.data.aligned import densenet_input
from adlib.data.images import Volume, as_nifti, describe
from adlib.data.layout import PREPARED, files_beside, is_atlas_based
from adlib.data.parcellation import Parcellation
from adlib.data.pose import rigid_pose
from adlib.data.sampling import resample
from adlib.data.scans import Scan, network_input, read_scan
from adlib.errors import InputError, Problems
from adlib.explainers.explain import METHODS, magnitudes
from adlib.focus.aggregation import scaled_medians
from adlib.focus.scores import categories
from adlib.models.checkpoints import load_network
from adlib.models.devices import pick_device
from adlib.models.inputs import channels
from adlib.models.logits import probabilities
from adlib.pipeline import raw
from adlib.pipeline.outputs import Outputs, as_csv
from adlib.pipeline.prepare import proposed_names
from adlib.progress import progress
from adlib.rows import ROWS
from adlib.seals import SEAL, sealed_digest
from adlib.store import Store

NOTICE = "For research, not for diagnosis"
_LARGEST_OVERHANG = 1.3


def _sound_network(checkpoint: Path) -> tuple[torch.nn.Module, dict[str, Any]]:
    folder = checkpoint.parent  # the first release sealed none
    if not checkpoint.is_file() or ((folder / SEAL).exists() and not sealed_digest(folder)):
        raise InputError(f"{checkpoint}: this is missing or damaged. Run the study again.")
    return load_network(folder, pick_device("auto"))


class Predictor:
    """One model of a finished run. With cross-validation, the folds' networks are averaged."""

    def __init__(self, run: Path, model: str | None) -> None:
        path = run / "private/manifest.json"
        if not path.is_file():
            raise InputError(f"{run}: this is not a finished run. Name the --out of `adlib run`.")
        self.manifest = json.loads(path.read_bytes())
        study = self.manifest["study"]
        keys = [key for key in study["models"] if ROWS[key].is_network and not study.get("audit")]
        if (model or next(iter(keys), None)) not in keys:
            choices = f"Choose from {', '.join(keys)}" if keys else "It trained no network"
            raise InputError(
                f"{run}: this run has no network{f' {model!r}' * bool(model)}. {choices}."
            )
        row = ROWS[model or keys[0]]
        self.names = {"model": row.named(study["network"]["pretraining"]), "data": row.data}
        self.source = (
            "simulated" if any(c["simulated"] for c in study["cohorts"].values()) else "real"
        )
        self.networks = [
            _sound_network(run / network["checkpoint"])
            for network in self.manifest["networks"]
            if self.names.items() <= network.items()
        ]

    def files_of(self, path: Path) -> dict[str, Any]:
        """One with no `segmentation` is to be prepared: every scan is, if the run's own were."""
        files: dict[str, Any] | None = files_beside(path, self.manifest.get("images", []))
        if not files:
            return {"image": path}
        if self.manifest.get("labels") == "atlas-based" and not is_atlas_based(
            files["segmentation"]
        ):
            return {"image": path if path.is_file() else files["image"]}
        return files

    def __call__(self, scan: Scan, name: str, method: str) -> tuple[float, Volume]:
        checkpoint = self.networks[0][1]
        seen = self._as_in_training(scan, checkpoint, name)
        volumes, found, maps = channels(seen, checkpoint["data"])[None], [], []
        for model, _ in self.networks:
            with torch.no_grad():
                found.append(
                    float(probabilities(model(volumes.to(next(model.parameters()))))[0, 1])
                )
        probability = float(np.mean(found))
        cube = {"cube": max(round(17 / checkpoint["voxel_mm"]), 1)} if method == "occlusion" else {}
        for model, _ in self.networks:
            values = magnitudes(model, volumes, method, int(probability >= 0.5), **cube)[0]
            maps.append(values / (values.max() or 1))
        return probability, Volume(np.mean(maps, axis=0), seen.affine)

    def _as_in_training(self, scan: Scan, checkpoint: dict[str, Any], name: str) -> Scan:
        labels, box = Volume(scan.labels, scan.affine), np.array(checkpoint["box"])
        extent = np.multiply(scan.labels.shape, labels.spacing)
        grid = checkpoint.get("grid")
        field = 2.0 * np.array(grid) if grid else box * checkpoint["voxel_mm"]
        pose = rigid_pose(labels) if checkpoint.get("aligned") else None
        thin = field.min() > 100 and extent.min() < field.min() / 2
        if (
            thin
            or (extent > _LARGEST_OVERHANG * field).any()
            or (checkpoint.get("aligned") and pose is None)
        ):
            raise InputError(
                f"{name}: its brain spans {' × '.join(f'{mm:.0f}' for mm in extent)} mm, and the "
                f"network learned from a field of {' × '.join(f'{mm:.0f}' for mm in field)} mm. "
                "Give a scan of the same part of the brain, with its regions in place."
            )
        if grid:
            return densenet_input(scan, pose, grid, checkpoint["box"])
        coarse = network_input(scan, checkpoint["voxel_mm"])
        return coarse.padded(tuple(np.maximum(box, coarse.image.shape)))


def predict_into(
    run: Path,
    images: Sequence[Path],
    out: Path,
    *,
    model: str | None = None,
    method: str = "saliency",
    segmentations: Sequence[Path] = (),
) -> tuple[pd.DataFrame, Problems]:
    """Write a folder for each scan. Returns the predictions, and why any scan has none."""
    if method not in METHODS:
        raise InputError(f"No explainer is called {method!r}. Choose from {', '.join(METHODS)}.")
    if len(segmentations) not in (0, len(images)):
        raise InputError("Give --segmentation once for each image, or not at all.")
    predictor, outputs = Predictor(run, model), Outputs(out.expanduser().absolute())
    paths, problems, rows = pd.Series([image.absolute() for image in images]), Problems(), []
    names = raw.file_names(proposed_names(paths))
    record = outputs.folder / "private/predicted.json"
    known = json.loads(record.read_bytes()) if record.exists() else {}
    for index, path in progress(list(paths.items()), "Predicting"):
        with problems.gather():
            if known.get(name := names[index], {}).get("image", str(path)) != str(path):
                raise InputError(f"{out / name} is of another scan. Name another output folder.")
            if segmentations:
                files = {"image": path, "segmentation": segmentations[index], "mask": None}
            else:
                files = predictor.files_of(path)
            known[name] = row = _predict(predictor, outputs, path, files, name, method)
            rows.append(row)
            table = as_csv(pd.DataFrame(known.values()))
            outputs.write(
                {"private/predicted.json": json.dumps(known).encode(), "predictions.csv": table}
            )
    return pd.DataFrame(rows), problems


def _predict(
    predictor: Predictor, outputs: Outputs, path: Path, files: dict, name: str, method: str
) -> dict[str, Any]:
    original = files["image"]
    to_scan: np.ndarray = np.eye(4)
    if "segmentation" not in files:
        store = Store(outputs.folder / "private/store")
        results = raw.prepare_raw(store, [original]).assign(name=name)
        raw.write_pictures(outputs, results)
        Problems(raw.failures(results)).raise_any()
        files = {kind: results.folder[0] / file for kind, file in PREPARED.items()}
        to_scan = np.linalg.inv(np.loadtxt(results.folder[0] / "to_template.txt"))
    scan = read_scan(**files)
    probability, values = predictor(scan, describe(path), method)
    medians = scaled_medians(values, Parcellation(Volume(scan.labels, scan.affine)))
    labels = "atlas-based" if is_atlas_based(files["segmentation"]) else "supplied"
    table = medians.sort_values(ascending=False).rename("m_r").reset_index()
    table["category"] = categories(table.region, next(iter(predictor.manifest["schemes"].values())))

    header: Any = nib.load(original)
    grid = Volume(np.broadcast_to(0, header.shape[:3]), header.affine)  # in the file's axis order
    image = as_nifti(Volume(resample(values.moved(to_scan), grid), header.affine), NOTICE)
    about = {"labels": labels, "trained_on": f"{predictor.source} data", "notice": NOTICE}
    outputs.write(
        {
            f"{name}/map.nii.gz": gzip.compress(image.to_bytes(), 1, mtime=0),
            f"{name}/regions.csv": as_csv(table.assign(**about)),
        }
    )
    usual = predictor.manifest.get("labels", "supplied")
    caution = f"The network learned from scans whose regions were {usual}." * (labels not in usual)
    return (
        {"name": name, "probability": probability}
        | predictor.names
        | {"method": method, "caution": caution, "image": str(path)}
        | about
    )
