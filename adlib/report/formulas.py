"""A Sphinx extension that writes formulas as MathML, so that no page fetches MathJax."""

from typing import Any

from docutils import nodes
from latex2mathml.converter import convert


def _write(translator: Any, formula: nodes.Element) -> None:
    latex = formula.astext()
    if not isinstance(formula, nodes.math_block):
        translator.body.append(convert(latex))
        raise nodes.SkipNode
    if ("&" in latex or "\\\\" in latex) and "\\begin" not in latex:  # as Sphinx does
        latex = rf"\begin{{split}}{latex}\end{{split}}"
    number = f'<span class="eqno">({formula["number"]})</span>' if formula.get("number") else ""
    start = translator.starttag(formula, "div", CLASS="adlib-formula")
    translator.body.append(f"{start}{number}{convert(latex, display='block')}</div>")
    raise nodes.SkipNode


def setup(app: Any) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    return {"parallel_read_safe": True}
