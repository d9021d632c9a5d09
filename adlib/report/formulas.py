"""A Sphinx extension that writes formulas as MathML, so that no page fetches MathJax."""

from typing import Any

from docutils import nodes
from latex2mathml.converter import convert


def _write(translator: Any, formula: nodes.Element) -> None:
    display = "block" if isinstance(formula, nodes.math_block) else "inline"
    translator.body.append(convert(formula.astext(), display=display))
    raise nodes.SkipNode


def setup(app: Any) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    return {"parallel_read_safe": True}
