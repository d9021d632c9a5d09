"""The demo's study, simulated once into the store."""

from pathlib import Path

from adlib.data.simulation.folders import simulate
from adlib.store import Store


def demo_study(store: Store) -> Path:
    return store.job(_demo) / "study.yml"


def _demo(folder: Path) -> None:
    simulate(folder)
