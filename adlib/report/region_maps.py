"""Regions' scores, painted on the atlas."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from adlib.data.images import Volume, empty_grid
from adlib.data.regions import name_of
from adlib.data.template import read_atlas
from adlib.focus.scheme import Scheme
from adlib.pipeline.evidence import explained
from adlib.pipeline.maps import Maps
from adlib.pipeline.run import Run
from adlib.report.figures import mark_sides, panels
from adlib.report.wording import EXPLAINERS, capital

# Each axis and position in mm, through the hippocampi and the ventricles.
_CUTS = [(1, -8), (1, -22), (2, -18), (2, 12), (0, -26)]
_LOW_MM, _SIZE_MM = np.array([-74, -108, -72]), np.array([148, 184, 156])
_OUTLINES = {2: ("C1", "-"), 1: ("C2", ":")}
_SCALE = ScalarMappable(Normalize(0, 100), "YlOrRd")


def of_networks(run: Run) -> Figure | None:
    study = run.study
    rows = {"\n".join(study.names(m).values()): Maps(m, study.first_method) for m in study.networks}
    return _painted(run, rows)


def of_explainers(run: Run) -> Figure | None:
    lead = run.study.lead
    methods = run.study.methods_of(lead) if lead else []
    return _painted(run, {capital(EXPLAINERS[m]): Maps(str(lead), m) for m in methods})


def _painted(run: Run, rows: dict[str, Maps]) -> Figure | None:
    """Each row shows where a region ranks among the true positives and true negatives."""
    ranks = {}
    for name, maps in rows.items():
        own = explained(run, maps)
        halves = pd.DataFrame(own.means()[:, 0], columns=own.medians.columns)
        if len(mean := halves.rank(axis=1, pct=True).mean().dropna()):
            ranks[name] = 100 * mean
    if not ranks:
        return None
    widths = [_SIZE_MM[int(axis == 0)] for axis, _ in _CUTS]
    figure, axes = panels(len(ranks), len(_CUTS), 0.9 + 1.55 * len(ranks), width_ratios=widths)
    for column, (axis, mm) in zip(axes.T, _CUTS, strict=True):
        labels = _slice(read_atlas(), axis, mm)
        column[0].set_title(f"{'xyz'[axis]} = {mm} mm".replace("-", "−"))
        for panel, values in zip(column, ranks.values(), strict=True):
            _paint(panel, labels, values, run.scheme)
            mark_sides(panel, axis, "black")
    for panel, name in zip(axes[:, 0], ranks, strict=True):
        panel.set_ylabel(name)
    label = "The region's rank, as a percentile"
    figure.colorbar(
        _SCALE, ax=axes, location="bottom", shrink=0.4, aspect=25, pad=0.01, label=label
    )
    keys = [Line2D([], [], color="black", ls=line, label=name) for name, line in _OUTLINES.values()]
    figure.legend(handles=keys, loc="lower right", title="Outlines")
    return figure


def _slice(atlas: Volume, axis: int, mm: int) -> np.ndarray:
    across = np.arange(3) == axis
    grid = empty_grid(tuple(np.where(across, 1, _SIZE_MM)), 1.0, np.where(across, mm, _LOW_MM))
    return np.nan_to_num(atlas.on_grid(grid, order=0)).astype(int).squeeze(axis).T


def _paint(panel: Axes, labels: np.ndarray, values: pd.Series, scheme: Scheme) -> None:
    ids, places = np.unique(labels, return_inverse=True)
    names = list(map(name_of, ids.tolist()))
    colours = _SCALE.to_rgba(known := values.reindex(names).to_numpy())
    colours[np.isnan(known)], colours[ids == 0] = (0.85, 0.85, 0.85, 1), 1
    panel.imshow(colours[places], origin="lower", interpolation="none")
    scores = np.array([scheme.get(name, 0) for name in names])[places]
    for score, (_, line) in _OUTLINES.items():
        if (scores == score).any():
            panel.contour(scores == score, [0.5], colors="black", linestyles=line, linewidths=0.7)
    panel.set(xticks=[], yticks=[], frame_on=False)
