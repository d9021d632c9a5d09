"""A table for reading, as HTML, CSV and LaTeX. Text stays text in all three."""

from dataclasses import dataclass
from html import escape

import pandas as pd
from pylatexenc.latexencode import UnicodeToLatexEncoder

from adlib.pipeline.outputs import as_csv

_LATEX = UnicodeToLatexEncoder(
    replacement_latex_protection="braces-all",
    unknown_char_policy="keep",
    unknown_char_warning=False,
)
_WRAPPED_FROM = 45  # characters


@dataclass(frozen=True)
class Cell:
    """A table cell or heading, with a smaller second line and a region category to mark."""

    text: str
    detail: str = ""
    category: str = ""

    @property
    def mark(self) -> str:
        return self.category if self.category in ("C1", "C2") else ""

    def __str__(self) -> str:
        notes = ", ".join(filter(None, [self.mark, self.detail]))
        return f"{self.text} ({notes})" if notes else self.text


def _cell(value: object) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, float):
        return Cell(
            "" if pd.isna(value) else f"{value:.1f}" if abs(value) >= 1000 else f"{value:.4g}"
        )
    if isinstance(value, tuple):
        return Cell(" ".join(map(str, value)).strip())
    return Cell("" if value is None or value is pd.NA else str(value))


def _rows(table: pd.DataFrame) -> list[list[Cell]]:
    """The headings come first."""
    return [list(map(_cell, row)) for row in (table.columns, *table.to_numpy(object))]


def html_table(table: pd.DataFrame) -> str:
    def element(tag: str, cell: Cell) -> str:
        text = escape(cell.text)
        if cell.mark:
            text = f'<span class="adlib-{cell.mark}">{text}&nbsp;<sup>{cell.mark}</sup></span>'
        detail = f" <br><small>{escape(cell.detail)}</small>" if cell.detail else ""
        return f"<{tag}>{text}{detail}</{tag}>\n"  # or the search index would fuse the cells

    head, *body = (
        f"<tr>{''.join(element('td' if place else 'th', cell) for cell in row)}</tr>"
        for place, row in enumerate(_rows(table))
    )
    return (
        '<div class="adlib-scroll" tabindex="0"><table class="adlib-table">'
        f"<thead>{head}</thead><tbody>{''.join(body)}</tbody></table></div>"
    )


def csv_table(table: pd.DataFrame, source: str) -> bytes:
    """Second lines and categories get columns of their own, so that numbers stay numbers."""
    columns = {}
    for heading, *cells in zip(*_rows(table), strict=True):
        name = str(heading) or "row"
        columns[name] = [cell.text for cell in cells]
        for part in ("category", "detail"):
            if any(texts := [getattr(cell, part) for cell in cells]):
                columns[f"{name}: {part}"] = texts
    plain = pd.DataFrame(columns).replace({"^–$": "", r"^−(?=[\d.]+$)": "-"}, regex=True)
    plain = plain.replace(r"^(\d{1,3}),(\d{3})$", r"\1\2", regex=True)
    plain["source of the data" if "source" in plain else "source"] = source
    return "\N{BYTE ORDER MARK}".encode() + as_csv(plain)  # for Excel


def latex_table(table: pd.DataFrame, caption: str) -> bytes:
    def written(cell: Cell) -> str:
        text = _latex(cell.text) + rf"\textsuperscript{{{cell.mark}}}" * bool(cell.mark)
        if cell.detail:
            text = rf"\makecell[tl]{{{text}\\ \scriptsize {_latex(cell.detail)}}}"
        return f"{{{text}}}"  # or a [ that starts a row would belong to the row above

    rows = _rows(table)
    columns = "".join(
        "p{6cm}" if any(len(cell.text) > _WRAPPED_FROM for cell in cells) else "l"
        for cells in zip(*rows, strict=True)
    )
    head, *body = (" & ".join(map(written, row)) + r" \\" for row in rows)
    lines = [
        r"% Needs \usepackage{adjustbox, booktabs, makecell}",
        rf"\begin{{table}}\centering\caption{{{_latex(caption)}}}",
        r"\begin{adjustbox}{max totalsize={\linewidth}{0.85\textheight}}",
        rf"\begin{{tabular}}{{{columns}}}\toprule",
        head + r"\midrule",
        *body,
        r"\bottomrule\end{tabular}\end{adjustbox}\end{table}",
    ]
    return "\n".join(lines).encode() + b"\n"


def _latex(text: str) -> str:
    return _LATEX.unicode_to_latex(text.replace("\n", " ").replace("\r", " "))
