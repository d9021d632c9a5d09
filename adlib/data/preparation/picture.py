"""The picture that shows whether a scan was prepared well. It is of one person: keep it private."""

from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from adlib.data import regions
from adlib.data.images import Volume

_OUTLINES = {
    "#F0E442": regions.ids_of("Hippocampus"),
    "#56B4E9": regions.ids_of("Lateral-Ventricle"),
    "#D55E00": regions.ids_of("Inf-Lat-Vent"),
    "#009E73": regions.ids_of("Cerebral-White-Matter"),
}
_KEY = "Yellow: hippocampus. Blue and orange: ventricles. Green: white matter."
# (axis, template coordinate in mm), through the hippocampi and the ventricles.
_CUTS = [(0, -27), (1, -14), (1, -30), (0, 27), (2, -16), (2, 14)]


def save_picture(path: Path, image: Volume, labels: np.ndarray | None, verdict: str) -> None:
    """With `labels`, the image is in template space. Without, it is cut through its middle."""
    cuts = [(axis, size // 2) for axis, size in enumerate(image.data.shape)]
    if labels is not None:
        cuts = [(axis, round(mm - image.affine[axis, 3])) for axis, mm in _CUTS]
    figure = Figure((12, 0.6 + 4 * len(cuts) / 3), facecolor="black", layout="constrained")
    low, high = np.percentile(image.data[::2, ::2, ::2], [0, 99.9])
    for panel, (axis, index) in zip(
        np.ravel(figure.subplots(len(cuts) // 3, 3)), cuts, strict=True
    ):
        across, up = np.delete(image.spacing, axis)
        cut = image.data.take(index, axis).T
        panel.imshow(cut, "gray", vmin=low, vmax=high, origin="lower", aspect=up / across)
        for colour, ids in _OUTLINES.items():
            if labels is not None and (region := np.isin(labels.take(index, axis).T, ids)).any():
                panel.contour(region, [0.5], colors=colour, linewidths=0.6)
        for x, side in zip((0.03, 0.95), "LR" if axis else "PA", strict=True):
            panel.text(x, 0.03, side, color="white", transform=panel.transAxes)
        panel.set_axis_off()
    title = verdict if labels is None else f"{verdict} {_KEY}"
    figure.suptitle(fill(title, 150), color="white", fontsize=10, parse_math=False)
    figure.savefig(path, dpi=100)
