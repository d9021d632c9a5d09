"""What a notebook shows. All text is escaped, and every table and figure says whose it is."""

import ast
import io
import os
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd
import PIL.Image
from IPython.core.getipython import get_ipython
from IPython.display import HTML, Image, display
from matplotlib import pyplot
from matplotlib.figure import Figure

from adlib.data.images import Volume
from adlib.errors import InputError, Problems, suggestion
from adlib.pipeline.run import Run, open_run
from adlib.report import downloads
from adlib.report.cells import csv_table, html_table, latex_table
from adlib.report.viewer import viewer

OPEN_RUN = "ADLIB_OPEN_RUN"  # in its kernels' environment, `adlib run` names the run it has open
SOURCES = {"simulated": "Simulated data", "real": "Real data", "published": "Published"}


@dataclass(frozen=True)
class Page:
    run: Run

    def _repr_html_(self) -> str:
        return self.run._repr_html_()

    def say(self, *paragraphs: str, source: str | None = None) -> None:
        """Sentences about this study, unless they have another `source`."""
        if said := [escape(paragraph) for paragraph in paragraphs if paragraph]:
            text = _badge(source or self.run.study.source) + "</p><p>".join(said)
            _show(f'<div class="adlib-text"><p>{text}</p></div>')

    def sections(self, sections: Mapping[str, Sequence[str]], title: str) -> None:
        """Paragraphs under their headings, and the whole as a text file. Empty ones go."""
        kept = {
            heading: said for heading, each in sections.items() if (said := [*filter(None, each)])
        }
        text = "\n\n".join(part for heading, said in kept.items() for part in (heading, *said))
        label = SOURCES[self.run.study.source]
        _show(_caption(self.run.study.source, title, "", {"txt": f"{label}\n\n{text}\n".encode()}))
        for heading, said in kept.items():
            _show(f"<h2>{escape(heading)}</h2>" + "".join(f"<p>{escape(p)}</p>" for p in said))

    def table(
        self, table: pd.DataFrame, title: str, caption: str = "", *, source: str | None = None
    ) -> None:
        """The index is shown unless it only numbers the rows."""
        source = source or self.run.study.source
        if any(table.index.names) or not pd.api.types.is_integer_dtype(table.index):
            table = table.reset_index(allow_duplicates=True)
        if table.empty:
            return _show(_caption(source, title, "This study has no rows for this table."))
        whole = f"{SOURCES[source]}. {title} {caption}"
        files = {"csv": csv_table(table, source), "tex": latex_table(table, whole)}
        _show(_caption(source, title, caption, files) + html_table(table))

    def figure(self, figure: Figure | None, title: str, caption: str = "") -> None:
        source = self.run.study.source
        if figure is None:
            return _show(_caption(source, title, "This study has nothing to draw here."))
        # The label is part of the picture, so that it survives being pasted into a slide.
        figure.text(1, 1, SOURCES[source], ha="right", va="bottom", fontsize=8, color="0.35")
        files, smaller = downloads.figure_files(figure), io.BytesIO()
        pyplot.close(figure)  # or Jupyter would show one of pyplot's twice
        PIL.Image.open(io.BytesIO(files["png"])).reduce(2).save(smaller, "png")
        display(Image(smaller.getvalue(), alt=title))
        _show(_caption(source, title, caption, files))

    def viewer(self, maps: Mapping[str, Volume], title: str, caption: str = "") -> None:
        """For maps of groups, in template space. Their voxels are published."""
        _show(viewer(maps) + _caption(self.run.study.source, title, caption))


def open_page(*, study: str | Path | None, out: str | Path | None) -> Page:
    """Start a notebook. An empty `study` is the demo, and an empty `out` the command's default."""
    parameters = {"study": study, "out": out}
    problems = Problems(
        f"The notebook takes study and out, not {name!r}.{suggestion(name, parameters)}"
        for name in _injected_names()
        if name not in parameters
    )
    problems.extend(
        f"The parameter {name} must be a path, not {value!r}. Pass it with `papermill -r`."
        for name, value in parameters.items()
        if not isinstance(value, str | Path | None)
    )
    if problems:
        raise InputError(*problems)
    if frozen := os.environ.get(OPEN_RUN):
        return Page(pickle.loads(Path(frozen).read_bytes()))
    return Page(open_run(study, out))


def _injected_names() -> list[str]:
    """Papermill only warns of an unknown parameter, so read the cell that it has just run."""
    shell = get_ipython()
    return [
        ast.unparse(statement.targets[0])
        for cell in (shell.user_ns["In"][-3:] if shell else [])
        if cell.startswith("# Parameters\n")
        for statement in ast.parse(cell).body
        if isinstance(statement, ast.Assign)
    ]


def _show(html: str) -> None:
    display(HTML(html))


def _badge(source: str) -> str:
    return f'<span class="adlib-badge adlib-{source}">{SOURCES[source]}</span> '


def _caption(source: str, title: str, caption: str, files: Mapping[str, bytes] = {}) -> str:
    text = f"{_badge(source)}<b>{escape(title)}</b> {escape(caption)}"
    return f'<p class="adlib-caption">{text}{downloads.links(title, files) if files else ""}</p>'
