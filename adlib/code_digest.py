"""What code a job depends on, as a digest for its key."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

PACKAGE = Path(__file__).parent
_NUMERICAL = (
    "monai",
    "nibabel",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "torch",
    "xgboost",
    "xgboost-cpu",
)
# These reach a job through its arguments, or cannot change its result.
_NOT_A_JOBS_CODE = {
    "cluster", "code_digest", "errors", "parallel", "pipeline", "progress", "seals", "settings",
    "store", "study",
}  # fmt: skip


def versions(packages: Iterable[str]) -> dict[str, str]:
    """The versions of those packages that are installed."""
    return {name: found.version for name in packages for found in distributions(name=name)}


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


@cache
def code_digest(module: str) -> str:
    """Covers the module, what it imports from adlib, and the numerical libraries' versions."""
    # The build tag is left out, so that a run trained on a GPU is still current on a laptop.
    libraries = [version.partition("+")[0] for version in versions(_NUMERICAL).values()]
    return short_hash(json.dumps([sorted(code_of(module).items()), libraries]).encode())


def code_of(module: str) -> dict[str, str]:
    """The syntax trees of a module and of the adlib modules that its results depend on."""
    trees, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        file = PACKAGE.parent.joinpath(*name.split(".")).with_suffix(".py")
        if name in trees or not file.is_file():
            continue
        tree = ast.parse(file.read_bytes())
        trees[name] = ast.dump(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("adlib"):
                imported = [f"{node.module}.{alias.name}" for alias in node.names]
                waiting += [
                    name
                    for name in (str(node.module), *imported)
                    if not _NOT_A_JOBS_CODE.intersection(name.split(".")[1:2])
                ]
    return trees
