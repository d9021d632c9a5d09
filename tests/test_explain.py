import pytest
import torch
from captum.attr import Saliency
from torch import nn

import adlib
from adlib.models.resnet import ResNet10


@pytest.mark.parametrize("target", [None, 1, [0, 1, 0]])
def test_saliency_matches_captum(target):
    torch.manual_seed(0)
    model, volumes = ResNet10(width=4).eval(), torch.randn(3, 1, 20, 24, 27)
    classes = model(volumes).argmax(1) if target is None else target
    expected = Saliency(model).attribute(volumes.clone().requires_grad_(), classes, abs=True)
    torch.testing.assert_close(adlib.explain(model, volumes, "saliency", target), expected)


def test_each_scan_is_explained_for_its_own_predicted_class():
    model = nn.Sequential(nn.Flatten(), nn.Linear(2, 2, bias=False))
    model[1].weight.data = torch.tensor([[-3.0, 0], [0, 5]])
    volumes = torch.tensor([[-1.0, 0], [0, 1]]).view(2, 1, 1, 1, 2)
    assert adlib.explain(model, volumes, "saliency").view(2, 2).tolist() == [[3, 0], [0, 5]]


def test_the_model_is_left_as_it_was():
    model, volumes = ResNet10(width=2), torch.randn(2, 1, 16, 16, 16)
    model.layer1.eval()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    with torch.no_grad():
        adlib.explain(model, volumes, "saliency")
    assert model.training and model.bn1.training and not model.layer1[0].bn1.training
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert all(p.grad is None for p in model.parameters()) and not volumes.requires_grad


@pytest.mark.parametrize(
    ("shape", "method", "target", "message"),
    [
        ((1, 1, 8, 8, 8), "lime", None, "Choose from saliency"),
        ((8, 8, 8), "saliency", None, "must be shaped"),
        ((1, 1, 8, 8, 8), "saliency", [0, 1], "Give one target"),
    ],
)
def test_a_bad_call_is_refused(shape, method, target, message):
    with pytest.raises(adlib.InputError, match=message):
        adlib.explain(ResNet10(width=1), torch.zeros(shape), method, target)
