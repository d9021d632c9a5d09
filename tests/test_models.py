import huggingface_hub
import numpy as np
import pytest
import torch
from phantoms import write_medicalnet
from scipy import ndimage
from torch.nn.functional import cross_entropy
from torch.utils.data import TensorDataset

import adlib
from adlib.models.augmentation import augment, dilate, erode, rotate
from adlib.models.resnet import ResNet10
from adlib.models.training import fit, infer
from adlib.models.weights import download_medicalnet, load_trunk
from adlib.settings import Augmentation, Training

CPU = torch.device("cpu")


def test_the_network_is_medicalnets():
    model = adlib.build_model("resnet10").eval()
    assert len(model.trunk()) == 72
    assert sum(p.numel() for p in model.parameters()) == 14_355_520 + 2 * 512 + 2
    assert (model.layer3[0].conv2.dilation[0], model.layer4[0].conv1.dilation[0]) == (2, 4)
    volumes = torch.zeros(1, 1, 32, 40, 24)
    assert model.features(volumes).shape == (1, 512, 4, 5, 3)
    assert model(volumes).shape == (1, 2)


@pytest.mark.parametrize("channels", [1, 2])
def test_every_tensor_of_a_checkpoint_is_loaded(tmp_path, channels):
    saved = write_medicalnet(tmp_path / "w.pth")
    model = ResNet10(channels=channels)
    load_trunk(model, tmp_path / "w.pth")
    loaded = model.trunk() | {"conv1.weight": model.conv1.weight.sum(1, keepdim=True)}
    assert all(torch.equal(saved[f"module.{key}"], value) for key, value in loaded.items())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop("module.layer4.0.bn2.running_var"), "1 missing"),
        (lambda t: t.update({"module.layer1.1.conv1.weight": torch.ones(1)}), "1 unexpected"),
        (lambda t: t.update({"module.bn1.bias": torch.ones(3)}), "1 of the wrong shape"),
        (lambda t: t["module.bn1.bias"].fill_(np.nan), "1 not finite"),
        (lambda t: t.update({"code": np.random.default_rng(0)}), "not a whole checkpoint"),
    ],
)
def test_a_checkpoint_that_fits_in_part_is_refused(tmp_path, change, message):
    write_medicalnet(tmp_path / "w.pth", change)
    with pytest.raises(adlib.InputError, match=rf"w\.pth.*{message}"):
        load_trunk(ResNet10(), tmp_path / "w.pth")


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"<html>", b"PK\x03\x04"])
def test_a_file_that_is_no_checkpoint_is_refused(tmp_path, content):
    (tmp_path / "w.pth").write_bytes(content)
    with pytest.raises(adlib.InputError, match="not a whole checkpoint"):
        load_trunk(ResNet10(width=1), tmp_path / "w.pth")


def test_a_failed_download_stops_with_instructions(monkeypatch):
    def offline(repository, file):
        raise huggingface_hub.errors.LocalEntryNotFoundError("no network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(adlib.InputError, match=r"Download resnet_10_23dataset\.pth from"):
        download_medicalnet()


def test_morphology_and_rotation_match_scipy():
    volume = torch.rand(1, 9, 12, 15, generator=torch.Generator().manual_seed(0))
    array, cross = volume[0].numpy(), ndimage.generate_binary_structure(3, 1)
    np.testing.assert_array_equal(dilate(volume)[0], ndimage.grey_dilation(array, footprint=cross))
    np.testing.assert_array_equal(erode(volume)[0], ndimage.grey_erosion(array, footprint=cross))
    expected = ndimage.rotate(array, 20, (0, 1), reshape=False, order=1, mode="nearest")
    turned = rotate(volume[None], np.radians([[0, 0, 20]]))
    np.testing.assert_allclose(turned[0, 0], expected, atol=1e-5)


def test_augmentation_varies_keeps_left_on_the_left_and_spares_a_slab():
    slabs = torch.zeros(40, 1, 70, 5, 60)
    slabs[:, :, 5:25, :, 10:50] = 1
    changed = augment(slabs, Augmentation(), 2.0, np.random.default_rng(0))
    assert len(changed.flatten(1).unique(dim=0)) == 40
    assert not changed[:, :, 35:].any()
    assert (changed.sum(dim=(1, 2, 3, 4)) / slabs[0].sum()).min() > 0.8
    off = Augmentation(crop=0, rotation_degrees=0, morphology_mm=0)
    torch.testing.assert_close(
        augment(slabs, off, 2.0, np.random.default_rng(0)), slabs, atol=1e-4, rtol=0
    )


def planted(seed, flipped=False):
    volumes = torch.randn(24, 1, 16, 16, 16, generator=torch.Generator().manual_seed(seed))
    targets = torch.arange(24) % 2
    volumes[targets == 1, :, 4:12, 4:12, 4:12] += 2
    return TensorDataset(volumes, 1 - targets if flipped else targets)


def trained(validation, device=CPU, **settings):
    torch.manual_seed(0)
    model = ResNet10(width=4)
    training = Training(epochs=6, learning_rate=3e-3, batch_norm="refit", **settings)
    return model, fit(
        model, planted(0), validation, training, seed=0, device=device, description=""
    )


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_learns_a_planted_cube(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    model, history = trained(planted(1), torch.device(device))
    logits, targets = infer(model, planted(2), 8)
    assert (logits.argmax(1) == targets).float().mean() > 0.9
    assert history.kept.tolist() == [False] * 5 + [True]


def test_selection_restores_the_epoch_of_lowest_validation_loss():
    validation = planted(1, flipped=True)
    model, history = trained(validation, selection="validation_loss")
    assert history.kept.idxmax() == history.validation.idxmin() < 5
    assert cross_entropy(*infer(model, validation, 8)) == pytest.approx(history.validation.min())
