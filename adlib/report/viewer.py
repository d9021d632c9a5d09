"""A brain viewer that needs no server: the template, its regions and the maps are in its HTML."""

import gzip
import json
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from pathlib import Path

import numpy as np

from adlib.data.images import Volume, bounding_box
from adlib.data.regions import name_of
from adlib.data.sampling import resample
from adlib.data.template import GRID, brain_mask, read_atlas, read_template
from adlib.report.anatomy import region_name
from adlib.report.figures import colour_scale

_STEPS = 254  # an even number, so that a signed map's 0 has a step of its own
_PANELS = {"x": ("Sagittal", "PA"), "y": ("Coronal", "LR"), "z": ("Axial", "LR")}
_START_MM = -26, -16, -18  # the left hippocampus


def viewer(maps: Mapping[str, Volume]) -> str:
    inside = brain_mask()
    grid = GRID.crop(box := bounding_box(inside, 2))

    def packed(values: np.ndarray) -> str:
        voxels = np.rint(values * inside)[box].astype(np.uint8)
        return b64encode(gzip.compress(voxels.tobytes(), 6, mtime=0)).decode()

    def described(volume: Volume) -> dict:
        values = volume.data if volume.shares_grid(GRID) else resample(volume, GRID)
        scale, peak = colour_scale(values[inside]), float(np.abs(values[inside]).max()) or 1
        levels = np.linspace(-peak if values[inside].min() < 0 else 0, peak, _STEPS + 1)
        return {
            "voxels": packed(np.interp(values, levels, np.arange(_STEPS + 1))),
            "levels": [float(f"{level:.3g}") for level in levels],
            "colours": scale.to_rgba(levels, bytes=True)[:, :3].tolist(),
            "range": [float(f"{end:.2g}") for end in scale.get_clim()],
        }

    ids, places = np.unique(resample(read_atlas(), GRID, nearest=True), return_inverse=True)
    template = resample(read_template(), GRID)
    data = {
        "shape": grid.data.shape,
        "origin": grid.affine[:3, 3].tolist(),
        "spacing": grid.spacing[0],
        "template": packed(1 + 254 * template / template.max()),
        "atlas": packed(places),
        "names": ["No region", *(region_name(name_of(label)) for label in ids[1:].tolist())],
        "maps": list(map(described, maps.values())),
    }
    options = "\n".join(f"<option>{escape(name)}</option>" for name in maps)
    panels = "".join(_panel(grid, axis) for axis in range(3))
    return (
        '<div class="adlib-viewer"><div class="adlib-controls">'
        f"<label>Map <select>{options}</select></label>"
        '<label>Hide the weakest <input name="threshold" type="range" value="30"></label>'
        '<label>Opacity <input name="opacity" type="range" value="85"></label></div>'
        '<div class="adlib-reading"><output></output>'
        '<span class="adlib-scale"><span></span><i></i><span></span></span></div>'
        f'<div class="adlib-slices">{panels}</div>'
        f'<script type="application/json">{json.dumps(data)}</script></div>'
        f"<script>{Path(__file__).with_suffix('.js').read_text(encoding='utf-8')}</script>"
    )


def _panel(grid: Volume, axis: int) -> str:
    name, (title, sides) = list(_PANELS.items())[axis]
    start = round((_START_MM[axis] - grid.affine[axis, 3]) / grid.spacing[axis])
    return (
        f'<div><canvas role="img" aria-label="{title} slice"></canvas>'
        f"<p><b>{sides[0]}</b><span>{title}</span><b>{sides[1]}</b></p>"
        f'<input name="{name}" type="range" max="{grid.data.shape[axis] - 1}" value="{start}" '
        f'aria-label="{title} position"></div>'
    )
