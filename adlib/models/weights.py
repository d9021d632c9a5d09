"""Pretrained trunks. Loading is strict: a checkpoint that fits in part is refused."""

import pickle
from pathlib import Path

import torch

from adlib.errors import InputError
from adlib.models.resnet import ResNet10

REPOSITORY = "TencentMedicalNet/MedicalNet-Resnet10"
FILE = "resnet_10_23dataset.pth"
_HOW_TO_GET = (
    f"Download {FILE} from https://huggingface.co/{REPOSITORY} and name it in the study file, as "
    f"`network: {{weights: {FILE}}}`. To do without it, set "
    "`network: {pretraining: segmentation}`."
)


def download_medicalnet() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except OSError as error:
        raise InputError(
            f"MedicalNet's weights could not be downloaded ({type(error).__name__}). {_HOW_TO_GET}"
        ) from None


def load_trunk(model: ResNet10, path: Path) -> None:
    """Fill all of `model` but its classifier from a checkpoint in MedicalNet's layout."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
        found = {key.removeprefix("module."): value.detach() for key, value in saved.items()}
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. {_HOW_TO_GET}") from None
    except (
        OSError,
        EOFError,
        RuntimeError,
        pickle.PickleError,
        LookupError,
        TypeError,
        AttributeError,
    ):
        raise InputError(
            f"{path}: this is not a whole checkpoint of tensors under `state_dict`. {_HOW_TO_GET}"
        ) from None
    # The segmentation head and any classifier belong to another task.
    found = {k: v for k, v in found.items() if not k.startswith(("conv_seg.", "fc."))}
    if (stem := found.get("conv1.weight")) is not None and stem.ndim == 5:
        count = model.conv1.in_channels
        found["conv1.weight"] = stem.repeat(1, count, 1, 1, 1) / count
    wanted = model.trunk()
    faults = {
        # Older PyTorch saved no batch counters, and nothing reads them.
        "missing": [k for k in wanted if k not in found and not k.endswith("num_batches_tracked")],
        "unexpected": [k for k in found if k not in wanted],
        "of the wrong shape": [
            k for k in found if k in wanted and found[k].shape != wanted[k].shape
        ],
        "not finite": [k for k, value in found.items() if not value.isfinite().all()],
    }
    if causes := [
        f"{len(keys)} {fault}, such as {keys[0]}" for fault, keys in faults.items() if keys
    ]:
        raise InputError(
            f"{path}: its tensors are not those of ResNet-10 ({'; '.join(causes)}). {_HOW_TO_GET}"
        )
    model.load_state_dict(model.state_dict() | found)
