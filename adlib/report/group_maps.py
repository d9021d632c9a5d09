"""The chapter on mean maps in template space, and on the cohort's own atrophy."""

from functools import cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from nibabel import Nifti1Image
from nilearn import plotting

from adlib.data.aligned import scaled_on, template_grid
from adlib.data.images import Volume, as_nifti
from adlib.data.sampling import resample
from adlib.data.scans import read_scan
from adlib.data.template import GRID, brain_mask, read_template
from adlib.focus.morphometry import TOP_SHARE
from adlib.pipeline import groups
from adlib.pipeline.maps import example_scans
from adlib.pipeline.run import Run
from adlib.pipeline.warps import registered
from adlib.report.cells import Cell
from adlib.report.figures import colour_scale
from adlib.report.wording import EXPLAINERS, capital, count, listed, number, percent

_MIDDLE_SLICE_MM = 18  # the paper's slice 40 of 80
# Through the hippocampi and the ventricles.
_CUTS = [("y", -16), ("y", -30), ("z", -18), ("z", 10), ("x", -26)]
# nilearn places its slices once, so they cannot follow an automatic layout.
_MARGINS = {"left": 0, "right": 1, "bottom": 0, "top": 0.95, "wspace": 0.03, "hspace": 0.03}


def figure2(run: Run) -> Figure | None:
    """The paper's layout: a row for each diagnosis; one person's scan, then the mean maps."""
    maps = groups.mean_maps(run)
    if maps.empty:
        return None
    methods = [m for m in EXPLAINERS if m in set(maps.method)]
    figure = Figure((1.7 * (len(methods) + 1), 5.2))
    axes = figure.subplots(2, len(methods) + 1, gridspec_kw=_MARGINS | {"top": 0.92, "hspace": 0.2})
    people = example_scans(run, str(run.study.lead), per_diagnosis=1).dropna(subset="pose")
    for panel in axes.flat:
        panel.set_axis_off()
    for person in people.itertuples():
        scan = read_scan(person.image, person.segmentation, person.mask)
        image = Volume(scaled_on(scan, template_grid(np.array(person.pose))).image, GRID.affine)
        panel = axes[int(person.diagnosis == "CN"), 0]
        panel.set_title(f"{person.diagnosis}: one person's T1", fontsize=9)
        _draw(
            panel,
            image,
            ("z", _MIDDLE_SLICE_MM),
            colour_scale(image.data[brain_mask()], "gray"),
            over=False,
        )
    for column, method in zip(axes.T[1:], methods, strict=True):
        rows = maps[maps.method == method]
        scale = colour_scale(np.array([mean.data[brain_mask()] for mean in rows["map"]]))
        for row in rows.itertuples():
            panel = column[int(row.diagnosis == "CN")]
            panel.set_title(
                f"{capital(EXPLAINERS[method])}\n{row.people} {row.diagnosis}", fontsize=9
            )
            _draw(panel, row.map, ("z", _MIDDLE_SLICE_MM), scale)
        bar = column[1].inset_axes((0.12, -0.07, 0.76, 0.04))
        figure.colorbar(scale, bar, orientation="horizontal")
    return figure


def beside_atrophy(run: Run) -> Figure:
    """The atrophy map, above each explainer's mean map of the AD group."""
    maps = groups.mean_maps(run)
    rows = [("Atrophy (t)", groups.atrophy(run)["t"])] + [
        (capital(EXPLAINERS[row.method]), row.map)
        for row in maps[maps.diagnosis == "AD"].itertuples()
    ]
    figure = Figure((9.5, 0.3 + 1.75 * len(rows)))
    axes = figure.subplots(len(rows), len(_CUTS), squeeze=False, gridspec_kw=_MARGINS)
    for panels, (name, volume) in zip(axes, rows, strict=True):
        scale = colour_scale(volume.data[brain_mask()])
        for panel, cut in zip(panels, _CUTS, strict=True):
            _draw(panel, volume, cut, scale)
        figure.colorbar(scale, panels[-1].inset_axes((1.05, 0.1, 0.05, 0.8)), label=name)
    for panel, (axis, mm) in zip(axes[0], _CUTS, strict=True):
        panel.set_title(f"{axis} = {mm} mm".replace("-", "−"), fontsize=9)
    return figure


def for_viewer(run: Run) -> dict[str, Volume]:
    atrophy = groups.atrophy(run)
    return {"Atrophy: t": atrophy["t"], "Atrophy: % difference in volume": atrophy["percent"]} | {
        f"{capital(EXPLAINERS[row.method])}: mean of {row.people} {row.diagnosis}": row.map
        for row in groups.mean_maps(run).itertuples()
    }


@cache
def _background() -> Nifti1Image:
    return as_nifti(Volume(resample(read_template(), GRID), GRID.affine))


def _draw(
    panel: Axes, volume: Volume, cut: tuple[str, int], scale: ScalarMappable, *, over: bool = True
) -> None:
    display = plotting.plot_img(
        as_nifti(volume), [cut[1]], display_mode=cut[0], axes=panel, figure=panel.figure,
        bg_img=_background() if over else None, transparency=0.8 if over else None,
        cmap=scale.cmap, vmin=scale.norm.vmin, vmax=scale.norm.vmax, threshold=0,
        colorbar=False, annotate=False, black_bg=False,
    )  # fmt: skip
    display.annotate(positions=False, size=8)


def findings(run: Run, table: pd.DataFrame) -> list[str]:
    if reason := groups.why_no_group_maps(run):
        return [reason]
    cases = table[table.diagnosis == "AD"].dropna(subset="correlation")
    if cases.empty:
        return ["Too few people with AD were tested for a mean map to compare with the atrophy."]
    results = (
        f"{number(row.correlation)} for {EXPLAINERS[row.method]}" for row in cases.itertuples()
    )
    return [
        "The rank correlation between the AD group's mean map and the cohort's own atrophy was "
        f"{listed(results)}. A central blob, which needs no model, has "
        f"{number(table.correlation[table.method == groups.BLOB].iloc[0])}."
    ]


def atrophy_method(run: Run) -> list[str]:
    if groups.why_no_group_maps(run):
        return []
    columns, scans = groups.atrophy_design(run), registered(run)
    covariates = list(dict.fromkeys(name.partition("_")[0] for name in columns.columns[2:]))
    adjusted = f", adjusted for {listed(covariates)}" if covariates else ""
    sentences = [
        f"The atrophy map compares {count(int(columns.AD.sum()), 'person')} with AD against "
        f"{count(int((1 - columns.AD).sum()), 'control')}: the internal cohorts, at "
        "their first scan. The log Jacobian of each person's warp from the template was smoothed "
        f"by {groups.SMOOTHING_MM} mm (FWHM) and regressed on the diagnosis{adjusted}. Head size "
        "is the volume of the brain mask."
    ]
    if lost := run.scans.first_scan[run.scans.role == "internal"].sum() - len(scans):
        sentences.append(f"It leaves out {count(lost, 'person')} whose scan could not be aligned.")
    if done := scans.score.count():
        sentences.append(
            f"Warps for {count(done, 'scan')} came from registering their regions to the atlas's. "
            f"Of those, {scans.warp.isna().sum()} failed and are left out."
        )
    return sentences


def agreement(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            Cell("Map"): Cell("Central blob", "no model")
            if row.method == groups.BLOB
            else Cell(capital(EXPLAINERS[row.method]), f"{row.people} {row.diagnosis}"),
            Cell("Rank correlation", "chance 0"): number(row.correlation),
            Cell("Overlap of the top tenths", f"chance {percent(TOP_SHARE)}"): percent(row.overlap),
        }
        for row in table.itertuples()
    )
