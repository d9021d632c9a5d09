"""Files to download. A notebook carries each inside its link, and the book beside its pages."""

import io
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

FOLDER = "downloads"
_KINDS = {
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
    "pdf": ("PDF", "application/pdf"),
    "png": ("PNG", "image/png"),
    "txt": ("Text", "text/plain"),
}
_LINK = re.compile(r'<a download="([a-z0-9-]+)\.(\w+)" href="data:[\w/-]+;base64,([^"]*)"')


def links(title: str, files: Mapping[str, bytes]) -> str:
    """`files` are by extension."""
    name = "-".join(re.findall("[a-z0-9]+", title.lower())[:8])[:60] or "file"
    anchors = (
        f'<a download="{name}.{kind}" href="data:{_KINDS[kind][1]};base64,'
        f'{b64encode(content).decode()}">{_KINDS[kind][0]}</a>'
        for kind, content in files.items()
    )
    return f' <span class="adlib-downloads">{" ".join(anchors)}</span>'


def unpacked(html: str, prefix: str, files: dict[str, bytes]) -> str:
    """Move each link's file into `files`, under a path that none of them has yet."""

    def move(link: re.Match) -> str:
        name, copy = f"{prefix}-{link[1]}.{link[2]}", 1
        while f"{FOLDER}/{name}" in files:
            name = f"{prefix}-{link[1]}-{(copy := copy + 1)}.{link[2]}"
        files[f"{FOLDER}/{name}"] = b64decode(link[3])
        return f'<a download="{name}" href="{FOLDER}/{name}"'

    return _LINK.sub(move, html)


def figure_files(figure: Figure) -> dict[str, bytes]:
    """The PNG also lists the words drawn in it, where the check before publishing reads them."""
    pdf, png = io.BytesIO(), io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(pdf, format="pdf", bbox_inches="tight", metadata={"CreationDate": None})
    words = "\n".join(dict.fromkeys(text.get_text() for text in figure.findobj(Text)))
    figure.set_layout_engine("none")  # the first save laid it out
    figure.savefig(png, format="png", dpi=300, bbox_inches="tight", metadata={"Comment": words})
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}
