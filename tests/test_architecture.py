import re

import pytest

from adlib.code_digest import PACKAGE

LAYERS = ["data", "models", "explainers", "focus", "pipeline", "report"]


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_package_imports_nothing_from_its_right(layer):
    source = "\n".join(path.read_text() for path in (PACKAGE / layer).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) adlib\.(\w+)", source))
    forbidden = {*LAYERS[LAYERS.index(layer) + 1 :], *["store"] * (layer != "pipeline")}
    assert imported and not imported & forbidden
