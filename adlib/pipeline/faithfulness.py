"""Two tests of each explainer: deleting what it ranks first, and randomising the weights."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

from adlib.data.regions import name_of
from adlib.explainers.deletion import SHARES, deletion_curve, mean_height
from adlib.focus.reduction import read_map
from adlib.models.checkpoints import load_network
from adlib.pipeline.map_jobs import network_input
from adlib.pipeline.maps import Maps, region_table, sampled_scans, stored
from adlib.pipeline.networks import RANDOM, Net, trained_network
from adlib.pipeline.run import Run, once_per_run

RANDOM_ORDER = "random_order"
_RANDOM_ORDERS = 5
_COLUMNS = [
    "model",
    "data",
    "method",
    "people",
    "deletion_area",
    "gain",
    "gain_ci_low",
    "gain_ci_high",
    "similarity",
]


def compared_networks(run: Run) -> list[str]:
    return [model for model in run.study.networks if run.study.methods_of(model)[1:]]


@once_per_run
def _curves(run: Run, model: str) -> pd.DataFrame:
    """A row for each method and scan, and a column for each share of the brain deleted."""
    tables = {m: region_table(run, Maps(model, m)) for m in run.study.methods_of(model)}
    scans = sampled_scans(run, model)
    networks = {
        fold: trained_network(run, Net(model, fold)) for fold in scans.fold.unique().tolist()
    }

    def curves(scan: Any) -> pd.DataFrame:
        folder = run.store.job(
            _deletion,
            network=networks[scan.fold],
            scan=scan.input,
            medians={m: table.loc[scan.Index].dropna().to_dict() for m, table in tables.items()},
            fill=run.study.occlusion.fill,
            seed=[run.study.seed, scan.Index],
            unkeyed={"device": run.device},
        )
        return pd.read_csv(folder / "curves.csv", index_col=0).set_axis(SHARES, axis=1)

    found = run.store.map(
        curves, list(scans.itertuples()), description="Deletion", at_most=run.networks_at_once
    )
    return pd.concat(found, keys=scans.index, names=["scan", "method"]).swaplevel()


def _deletion(
    folder: Path,
    network: Path,
    scan: Path,
    medians: dict,
    fill: float,
    seed: list,
    device: torch.device,
) -> None:
    model, checkpoint = load_network(network, device)
    loaded, volume = network_input(checkpoint, scan)
    ids, rng = np.unique(loaded.labels)[1:], np.random.default_rng(seed)

    def curve(values: dict[str, float]) -> np.ndarray:
        shuffled = rng.permutation(ids).tolist()  # which breaks ties
        order = sorted(shuffled, key=lambda label: -values.get(name_of(label), -1))
        return deletion_curve(model, volume.to(device), loaded.labels, order, fill)

    curves = {method: curve(values) for method, values in medians.items() if values}
    curves[RANDOM_ORDER] = np.mean([curve({}) for _ in range(_RANDOM_ORDERS)], axis=0)
    pd.DataFrame(curves).T.to_csv(folder / "curves.csv")


def deletion_curves(run: Run) -> pd.DataFrame:
    rows = [
        run.study.names(model) | {"method": method, "share_deleted": share, "probability": value}
        for model in compared_networks(run)
        for method, curve in _curves(run, model).groupby("method", sort=False).mean().iterrows()
        for share, value in curve.items()
    ]
    return pd.DataFrame(rows, columns=["model", "data", "method", "share_deleted", "probability"])


def faithfulness(run: Run) -> pd.DataFrame:
    """`gain` is how far below random order's a method's deletion curve lies, paired by person."""
    rows = []
    for model in compared_networks(run):
        curves = _curves(run, model)
        areas = pd.Series(mean_height(curves.to_numpy()), curves.index).unstack("method")
        for method in run.study.methods_of(model):
            own = areas.get(method, pd.Series(dtype=float))
            gains = (areas[RANDOM_ORDER] - own).dropna()
            reach = stats.t.ppf(0.975, len(gains) - 1) * gains.sem()
            rows.append(
                run.study.names(model)
                | {"method": method, "people": len(gains), "deletion_area": own.mean()}
                | {"gain": gains.mean(), "gain_ci_low": gains.mean() - reach}
                | {
                    "gain_ci_high": gains.mean() + reach,
                    "similarity": _similarity(run, model, method),
                }
            )
    return pd.DataFrame(rows, columns=_COLUMNS)


def _similarity(run: Run, model: str, method: str) -> float:
    if not run.study.untrained_seeds:
        return np.nan
    people = sampled_scans(run, model).index
    trained, random = (stored(run, Maps(model, method, control=c))[people] for c in ("", RANDOM))
    folder = run.store.job(_correlations, trained=trained, random=random)
    return pd.Series(np.load(folder / "correlations.npy")).mean()


def _correlations(folder: Path, trained: pd.Series, random: pd.Series) -> None:
    """Spearman's, inside the brain, between each person's two maps."""
    found = []
    for pair in zip(trained, random, strict=True):
        first, second = (values.data[brain] for values, brain in (read_map(*p) for p in pair))
        varies = np.ptp(first) > 0 and np.ptp(second) > 0
        found.append(stats.spearmanr(first, second).statistic if varies else np.nan)
    np.save(folder / "correlations.npy", found)
