"""Figure 1: brain-masked slices, their regions and their saliency maps."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from adlib.data import regions
from adlib.data.scans import Scan
from adlib.pipeline.maps import example_scans, saliency_map
from adlib.pipeline.run import Run
from adlib.pipeline.scans import INPUT
from adlib.report.figures import COLOURS, mark_sides
from adlib.rows import DENSENET, MRI, ROWS

_UPPER_PERCENTILE = 99.9


def saliency_slices(run: Run) -> Figure | None:
    """The paper's layout: a row for each person; the scan, its regions, then each network's map."""
    resnets = [model for model in run.study.networks if model != DENSENET]
    models = [model for model in resnets if ROWS[model].data == MRI] or resnets
    if not models:
        return None
    people = example_scans(run, models[0], per_diagnosis=2)
    titles = ["MRI", "Segmentation", *(run.study.names(model)["model"] for model in models)]
    figure = Figure((1.7 * len(titles) + 0.5, 1.65 * len(people) + 0.3), layout="constrained")
    axes = figure.subplots(len(people), len(titles), squeeze=False)
    for row, person in zip(axes, people.itertuples(), strict=True):
        scan = Scan.load(person.folder / INPUT).padded(run.box)
        normal, index = _slice_through(scan)
        image, labels, brain = (
            volume.take(index, normal).T for volume in (scan.image, scan.labels, scan.brain)
        )
        grey = colormaps["gray"].with_extremes(bad="black")
        row[0].imshow(np.where(brain, image, np.nan).astype(float), grey, origin="lower")
        colours = np.array(COLOURS[:10])[np.searchsorted(list(regions.NAMES), labels) * 7 % 10]
        row[1].imshow(colours * (labels > 0)[..., None], origin="lower")
        for axis, model in zip(row[2:], models, strict=True):
            values = saliency_map(run, model, person.fold, person.folder)
            values = values - values.min()
            values /= np.percentile(values, _UPPER_PERCENTILE) or 1
            shown = axis.imshow(
                values.take(index, normal).T, "inferno", vmin=0, vmax=1, origin="lower"
            )
            if min(brain.shape) > 1:
                axis.contour(brain, [0.5], colors="white", linewidths=0.4)
        row[0].set_ylabel(person.diagnosis)
        mark_sides(row[0], normal, "white")
    for axis, title in zip(axes[0], titles, strict=True):
        axis.set_title(title, fontsize=8.5)
    for axis in axes.flat:
        axis.set(xticks=[], yticks=[], frame_on=False)
    figure.colorbar(shown, ax=axes, shrink=0.4, label="Saliency")
    return figure


def _slice_through(scan: Scan) -> tuple[int, int]:
    """A coronal slice through the hippocampi. A slab is shown in its own plane."""
    shape = scan.labels.shape
    normal = int(np.argmin(shape)) if 3 * min(shape) < max(shape) else 1
    hippocampi = np.isin(scan.labels, regions.PAIRS["Hippocampus"])
    return normal, int(
        np.median(np.nonzero(hippocampi if hippocampi.any() else scan.brain)[normal])
    )
