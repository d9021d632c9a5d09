"""What a notebook shows. All text is escaped, and every table and figure says whose it is."""

import ast
import io
import os
import pickle
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import HTML, Image, display
from matplotlib.figure import Figure

from adlib.errors import InputError, Problems, suggestion
from adlib.pipeline.run import Run, open_run

OPEN_RUN = "ADLIB_OPEN_RUN"  # in its kernels' environment, `adlib run` names the run it has open
_SOURCES = {"simulated": "Simulated data", "real": "Real data", "published": "Published"}


@dataclass(frozen=True)
class Cell:
    """A table cell or heading, with a smaller second line and a region category to mark."""

    text: str
    detail: str = ""
    category: str = ""


@dataclass(frozen=True)
class Page:
    run: Run

    def say(self, *paragraphs: str, source: str | None = None) -> None:
        """Sentences about this study, unless they have another `source`."""
        if text := "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs if paragraph):
            _show(f'<div class="adlib-text">{_badge(source or self.run.study.source)}{text}</div>')

    def table(
        self, table: pd.DataFrame, title: str, caption: str = "", *, source: str | None = None
    ) -> None:
        source = source or self.run.study.source
        if table.empty:
            return _show(_caption(source, title, "This study has no rows for this table."))
        head = "".join(_cell("th", column) for column in table.columns)
        body = "".join(
            f"<tr>{''.join(_cell('td', value) for value in row)}</tr>" for row in table.to_numpy()
        )
        _show(
            f"{_caption(source, title, caption)}"
            '<div class="adlib-scroll"><table class="adlib-table">'
            f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
        )

    def figure(self, figure: Figure | None, title: str, caption: str = "") -> None:
        source = self.run.study.source
        if figure is None:
            return _show(_caption(source, title, "This study has nothing to draw here."))
        # The label is part of the picture, so that it survives being pasted into a slide.
        figure.text(1, 1, _SOURCES[source], ha="right", va="bottom", fontsize=8, color="0.35")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=150, bbox_inches="tight")
        display(Image(picture.getvalue(), alt=title))
        _show(_caption(source, title, caption))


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
    return f'<span class="adlib-badge adlib-{source}">{_SOURCES[source]}</span> '


def _caption(source: str, title: str, caption: str) -> str:
    return f'<p class="adlib-caption">{_badge(source)}<b>{escape(title)}</b> {escape(caption)}</p>'


def _cell(tag: str, value: object) -> str:
    cell = value if isinstance(value, Cell) else Cell("" if pd.isna(value) else str(value))
    text = escape(cell.text)
    if cell.category in ("C1", "C2"):
        text = f'<span class="adlib-{cell.category}">{text} <sup>{cell.category}</sup></span>'
    detail = f"<br><small>{escape(cell.detail)}</small>" if cell.detail else ""
    return f"<{tag}>{text}{detail}</{tag}>"
