"""A network that was made elsewhere: named by an import path with its weights, or exported."""

import sys
import zipfile
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import torch
from torch import nn

from adlib.errors import InputError
from adlib.models.logits import class_logits
from adlib.models.networks import seeded
from adlib.settings import Audit

_WRAPPERS = ("state_dict", "model_state_dict", "model", "net", "network")


def imported(name: str, root: Path) -> Any:
    """What `package.module:name` or `module.py:name` names, looking in `root` too."""
    if str(root) not in sys.path:
        sys.path.append(str(root))
    try:
        return resolve_name(_dotted(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name}: this cannot be imported ({error}). Write it as module:name, and run the "
            "command from the folder that holds the module."
        ) from None


def _dotted(name: str) -> str:
    return name.replace(".py:", ":").replace("/", ".").lstrip(".")


def source_file(name: str, root: Path) -> Path | None:
    """So that an edit to the user's code is noticed."""
    imported(name, root)
    spec = find_spec(_dotted(name).partition(":")[0]) if ":" in name else None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def fresh_network(name: str, root: Path) -> nn.Module:
    make = imported(name, root)
    try:
        model = None if isinstance(make, nn.Module) else make()
    except TypeError as error:
        model = error
    if not isinstance(model, nn.Module):
        raise InputError(
            f"{name}: calling it with no arguments must make a new torch.nn.Module"
            f"{f' ({model})' if isinstance(model, TypeError) else ''}. Name such a function."
        )
    return model


def load_weights(model: nn.Module, path: Path) -> None:
    """Tensors only, and every one of them: a checkpoint can otherwise run code, or load nothing."""
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch.load raises many kinds
        raise InputError(
            f"{path}: this cannot be read as weights alone ({type(error).__name__}). Save it with "
            "torch.save(model.state_dict(), path)."
        ) from None
    for key in _WRAPPERS:
        if isinstance(tensors, Mapping) and isinstance(tensors.get(key), Mapping):
            tensors = tensors[key]
    try:
        # DataParallel, torch.compile and Lightning each put the network under one more name.
        for _ in range(3):
            if (
                set(tensors) != set(model.state_dict())
                and len({k.split(".")[0] for k in tensors}) == 1
            ):
                tensors = {key.partition(".")[2]: value for key, value in tensors.items()}
        model.load_state_dict(tensors)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: these weights do not fit the model. {str(error)[:400]}"
        ) from None


class Exported(nn.Module):
    """A `torch.export` or TorchScript file. Its mode is fixed, and so may its batch size be."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            with zipfile.ZipFile(path) as archive:
                scripted = any(name.endswith("constants.pkl") for name in archive.namelist())
            self.program = (
                torch.jit.load(path, "cpu").eval() if scripted else torch.export.load(path).module()
            )
        except Exception as error:  # both loaders raise many kinds
            raise InputError(
                f"{path}: this is not an exported model ({type(error).__name__}). Give a file from "
                "torch.export.save or torch.jit.save, or else module:name with --weights."
            ) from None

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.program(volume[None]) for volume in volumes])


def with_ad_second(model: nn.Module, ad_class: int) -> nn.Module:
    """Make the model return two logits, of which the second is AD."""
    model.register_forward_hook(partial(_two_logits, ad_class))
    return model


def _two_logits(ad_class: int, _model: nn.Module, inputs: tuple, output: object) -> torch.Tensor:
    logits = class_logits(output, len(inputs[0]))
    if logits.shape[1] > 2:
        raise InputError(f"The model has {logits.shape[1]} classes. Wrap it to give CN's and AD's.")
    logits = logits if logits.shape[1] == 2 else torch.cat([-logits, logits], dim=1) / 2
    return logits if ad_class else logits.flip(1)


def audited_network(audit: Audit, seed: int | None = None) -> nn.Module:
    """With a `seed`, as its maker builds it, before any weights are loaded."""
    assert audit.model is not None
    if audit.is_exported:
        return with_ad_second(Exported(audit.path(audit.model)), audit.ad_class)
    with seeded(seed or 0):
        model = fresh_network(audit.model, Path(audit.root))
    if seed is None:
        load_weights(model, audit.path(str(audit.weights)))
    return with_ad_second(model.eval(), audit.ad_class)


def check_runs(model: nn.Module, volume: torch.Tensor) -> None:
    try:
        with torch.no_grad():
            model(volume[None])
    except InputError:
        raise
    except Exception as error:  # the user's code
        raise InputError(
            f"The model fails on a scan shaped {tuple(volume[None].shape)}: {error}. Give "
            "--preprocess, to bring each scan to the form that the model was trained on."
        ) from None
