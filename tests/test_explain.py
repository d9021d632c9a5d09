import warnings

import pytest
import torch
from captum.attr import (
    GuidedGradCam,
    IntegratedGradients,
    LayerAttribution,
    LayerGradCam,
    NoiseTunnel,
    Occlusion,
    Saliency,
)
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import relu

import adlib
from adlib.explainers.explain import METHODS, EmptyMapWarning
from adlib.explainers.layers import default_layer
from adlib.models.networks import build_network
from adlib.models.resnet import ResNet10

SHAPE = (31, 37, 45)


def assert_matches(found, expected):
    """To 1e-4 of each map's own peak."""
    assert found.shape == expected.shape
    peaks = expected.abs().flatten(1).amax(1)
    assert peaks.max() > 0
    assert ((found - expected).abs().flatten(1).amax(1) <= 1e-4 * peaks).all()


@pytest.fixture(scope="module", params=["resnet10", "densenet121"])
def case(request):
    """A network with its default Grad-CAM layer, and scans with an empty background."""
    torch.manual_seed(0)
    model, volumes = build_network(request.param, width=4), torch.rand(2, 1, *SHAPE)
    volumes[..., :16, :] = 0
    for _ in range(20):  # so that the normalisations have the statistics of a trained network
        model(volumes * torch.rand(2, 1, *SHAPE))
    layer = "layer4" if request.param == "resnet10" else "features.denseblock2"
    return model.eval(), model.get_submodule(layer), volumes


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", [None, 1, [1, 0]])
def test_gradient_methods_match_captum(case, target):
    model, layer, volumes = case
    classes = model(volumes).argmax(1) if target is None else target
    inputs = volumes.clone().requires_grad_()
    cam = LayerGradCam(model, layer).attribute(inputs, classes, relu_attributions=True)
    expected = {
        "saliency": Saliency(model).attribute(inputs, classes, abs=True),
        "grad_cam": LayerAttribution.interpolate(cam, SHAPE, "trilinear"),
        "guided_grad_cam": GuidedGradCam(model, layer).attribute(
            inputs, classes, interpolate_mode="trilinear"
        ),
    }
    for method, maps in expected.items():
        assert_matches(adlib.explain(model, volumes, method, target), maps)


def test_integrated_gradients_match_captum_and_add_up_to_the_logit(case):
    model, _, volumes = case
    classes = model(volumes).argmax(1)
    expected = IntegratedGradients(model).attribute(volumes, target=classes, n_steps=12)
    assert_matches(adlib.explain(model, volumes, "integrated_gradients", steps=12), expected)
    smooth = nn.Sequential(nn.Flatten(), nn.Linear(8, 5), nn.Tanh(), nn.Linear(5, 2))
    volumes = torch.rand(1, 1, 2, 2, 2)
    rise = (smooth(volumes) - smooth(volumes * 0 + 0.3))[0, 1].item()
    assert adlib.explain(
        smooth, volumes, "integrated_gradients", 1, baseline=0.3
    ).sum() == pytest.approx(rise, abs=1e-6)


def test_smoothgrad_agrees_with_captum_and_does_not_depend_on_the_batch():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    volumes = torch.linspace(-2, 2, 16).view(2, 1, 2, 2, 2)
    found = adlib.explain(model, volumes, "smoothgrad", 1, steps=4000, noise=0.5)
    noisy = NoiseTunnel(Saliency(model))
    expected = noisy.attribute(
        volumes.clone().requires_grad_(), nt_samples=4000, stdevs=0.5 * 28 / 15, target=1
    )
    torch.testing.assert_close(found, expected.detach(), rtol=0.08, atol=0)
    assert not torch.allclose(found, adlib.explain(model, volumes, "saliency", 1), rtol=0.2)
    alone = adlib.explain(model, volumes[1:], "smoothgrad", 1, steps=4000, noise=0.5)
    torch.testing.assert_close(alone, found[1:])


def captums_occlusion(model, volumes, classes, cube, stride, fill=0.0):
    peer = Occlusion(lambda x: model(x).double().softmax(1))
    channels = volumes.shape[1]
    return peer.attribute(
        volumes, (channels, *cube), (channels, *stride), fill, classes, perturbations_per_eval=8
    )


def test_occlusion_matches_captum(case):
    model, _, volumes = case
    expected = captums_occlusion(model, volumes, model(volumes).argmax(1), (14,) * 3, (14,) * 3)
    assert_matches(adlib.explain(model, volumes, "occlusion", cube=14), expected.abs())


@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.integers(0, 2), st.integers(1, 4)), min_size=3, max_size=3
    ),
    st.sampled_from([0.0, 0.5]),
    st.integers(1, 2),
)
def test_any_cube_stride_and_fill_match_captum(axes, fill, channels):
    stride = [step for step, _, _ in axes]
    cube = [step + overlap for step, overlap, _ in axes]
    torch.manual_seed(0)
    volumes = torch.rand(2, channels, *map(sum, axes))
    volumes[:, :, 0] = fill
    model = nn.Sequential(nn.Flatten(), nn.Linear(volumes[0].numel(), 3))
    options = {"cube": cube, "stride": stride, "fill": fill}
    found = adlib.explain(model, volumes, "occlusion", [2, 0], signed=True, **options)
    assert_matches(found, captums_occlusion(model, volumes, [2, 0], **options))


class Reader(nn.Module):
    """AD's logit is the sum of one cube, which lies off the occlusion grid."""

    def __init__(self, cube):
        super().__init__()
        self.features = nn.Sequential(nn.Conv3d(1, 1, 1, bias=False), nn.ReLU(inplace=True))
        nn.init.ones_(self.features[0].weight)
        self.register_buffer("window", torch.zeros(1, 1, 20, 24, 30))
        self.window[(..., *cube)] = 0.02

    def forward(self, volumes):
        evidence = (self.features(volumes) * self.window).sum(dim=(1, 2, 3, 4))
        return torch.stack([-evidence, evidence], dim=1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("corner", [(2, 15, 5), (16, 1, 26)])
def test_every_explainer_peaks_on_a_planted_cube(method, corner):
    cube = tuple(slice(start, start + 4) for start in corner)
    torch.manual_seed(0)
    volumes = 0.1 * torch.rand(1, 1, 20, 24, 30)
    volumes[(..., *cube)] += 1
    values = adlib.explain(Reader(cube), volumes, method)[0, 0]
    assert values[cube].max() == values.max() > 0
    assert values[cube].mean() > 5 * values.mean()


class TwoPaths(nn.Module):
    """3 relu(x) − 2 relu(x): the plain gradient is 1, and the guided one 3."""

    def __init__(self, rectify):
        super().__init__()
        self.layer, self.activation = nn.Identity(), rectify

    def forward(self, x):
        x = self.layer(x)
        logit = (3 * self.activation(x * 1) - 2 * self.activation(x * 1)).sum(dim=(1, 2, 3, 4))
        return torch.stack([0 * logit, logit], dim=1)


@pytest.mark.parametrize(
    "rectify", [nn.ReLU(), nn.ReLU(inplace=True), relu, torch.relu, torch.relu_, lambda x: x.relu()]
)
def test_guiding_finds_a_relu_however_it_is_written(rectify):
    volumes = torch.tensor([2.0, 5.0]).view(1, 1, 1, 1, 2)
    maps = {
        method: adlib.explain(TwoPaths(rectify), volumes, method, layer="layer").flatten().tolist()
        for method in ("grad_cam", "guided_grad_cam")
    }
    assert maps == {"grad_cam": [2, 5], "guided_grad_cam": [6, 15]}


def test_guiding_without_a_relu_is_not_silent():
    with pytest.warns(UserWarning, match="no ReLU"):
        adlib.explain(TwoPaths(torch.tanh), torch.ones(1, 1, 2, 2, 2), "guided_grad_cam")


@pytest.mark.parametrize("method", ["grad_cam", "guided_grad_cam"])
def test_evidence_against_the_class_gives_zeros_and_a_warning(method):
    with pytest.warns(EmptyMapWarning):
        maps = adlib.explain(Reader((slice(0, 4),) * 3), torch.ones(1, 1, 20, 24, 30), method, 0)
    assert not maps.any()


def test_an_in_place_relu_does_not_change_the_layer_before_it():
    head = nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(2, 2, bias=False)
    model = nn.Sequential(nn.Conv3d(1, 2, 1, bias=False), nn.AvgPool3d((1, 1, 2)), *head)
    model[0].weight.data = torch.tensor([1.0, -1]).view(2, 1, 1, 1, 1)
    model[4].weight.data = torch.tensor([[0.0, 0], [1, 1]])
    # Pooled, the channels are 1 and -1, so only the first has a gradient: a half at each voxel.
    volumes = torch.tensor([3.0, -1]).view(1, 1, 1, 1, 2)
    assert adlib.explain(model, volumes, "grad_cam", layer="0").flatten().tolist() == [1.5, 0]
    direct = nn.Sequential(model[0], nn.ReLU(inplace=True), nn.AvgPool3d((1, 1, 2)), *head[1:])
    # Now both weights are a quarter, and the channels, unrectified, cancel.
    with pytest.warns(EmptyMapWarning):
        adlib.explain(direct, volumes, "grad_cam", layer="0")


def test_the_default_layer_at_the_papers_size_is_the_second_dense_block():
    model = adlib.build_model("densenet121").eval()
    assert default_layer(model, torch.zeros(1, 1, 80, 80, 80)) == "features.denseblock2"


def test_the_default_layer_is_the_deepest_however_the_model_is_nested():
    class Mixer(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.activation = nn.LayerNorm(6), nn.GELU()

        def forward(self, x):
            return self.activation(self.norm(x.movedim(1, -1))).flatten(1)

    body = nn.Sequential(nn.Conv3d(1, 6, 1), nn.ReLU(), Mixer())
    model = nn.Sequential(nn.InstanceNorm3d(1), body)
    assert default_layer(model, torch.rand(1, 1, 8, 9, 10)) == "1.1"


def test_grad_cam_of_a_thin_volume_is_that_of_the_padded_one():
    torch.manual_seed(1)
    model, volumes = build_network("densenet121", width=4).eval(), torch.rand(1, 1, 32, 32, 9)
    padded = nn.functional.pad(volumes, (10, 10))
    with warnings.catch_warnings(action="ignore"):
        thin, whole = (
            adlib.explain(model, v.repeat(2, 1, 1, 1, 1), "grad_cam", [0, 1])
            for v in (volumes, padded)
        )
    assert_matches(thin, whole[..., 10:19])


def test_each_scan_is_explained_for_its_own_predicted_class():
    model = nn.Sequential(nn.Flatten(), nn.Linear(2, 2, bias=False))
    model[1].weight.data = torch.tensor([[-3.0, 0], [0, 5]])
    volumes = torch.tensor([[-1.0, 0], [0, 1]]).view(2, 1, 1, 1, 2)
    assert adlib.explain(model, volumes, "saliency").view(2, 2).tolist() == [[3, 0], [0, 5]]


def test_one_logit_is_read_through_a_sigmoid_even_when_it_is_sure():
    model = nn.Sequential(nn.Flatten(), nn.Linear(2, 1, bias=False))
    model[1].weight.data = torch.tensor([[18.0, 1]])
    found = adlib.explain(model, torch.ones(1, 1, 1, 1, 2), "occlusion", cube=1).flatten()
    whole, *without = torch.tensor([19, 1, 18], dtype=torch.float64).sigmoid()
    assert found.tolist() == pytest.approx([float(whole - part) for part in without], rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_model_is_left_as_it_was(method, mode):
    model, volumes = ResNet10(width=2), torch.randn(2, 1, 16, 16, 16)
    model.layer1.eval()
    model.relu.inplace = True
    model.conv1.requires_grad_(False)
    own = model.layer4.register_forward_hook(lambda *_: None)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    with mode(), warnings.catch_warnings(action="ignore"):
        maps = adlib.explain(model, volumes + 0, method)
        with pytest.raises(adlib.InputError):
            adlib.explain(model, volumes, method, target=2)
    assert model.training and model.bn1.training and not model.layer1[0].bn1.training
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert all(p.grad is None for p in model.parameters()) and not maps.requires_grad
    assert model.relu.inplace and not model.conv1.weight.requires_grad
    hooks = [
        h for m in model.modules() for k, v in vars(m).items() if k.endswith("_hooks") for h in v
    ]
    assert hooks == [own.id]


@pytest.mark.parametrize(
    ("shape", "method", "options", "message"),
    [
        ((1, 1, 8, 8, 8), "lime", {}, "Choose from saliency"),
        ((8, 8, 8), "saliency", {}, "must be shaped"),
        ((1, 1, 8, 8, 8), "saliency", {"target": [0, 1]}, "Give one target"),
        ((1, 1, 8, 8, 8), "saliency", {"cube": 3}, "has no option 'cube'"),
        ((1, 1, 8, 8, 8), "occlusion", {"cube": 0}, "positive numbers of voxels"),
        ((1, 1, 8, 8, 8), "occlusion", {"stride": 8}, "never be covered"),
        ((1, 1, 8, 8, 8), "grad_cam", {"layer": "layer5"}, "Did you mean 'layer"),
        ((1, 1, 8, 8, 8), "grad_cam", {"layer": "fc"}, "no 3D feature map"),
    ],
)
def test_a_bad_call_is_refused(shape, method, options, message):
    with pytest.raises(adlib.InputError, match=message):
        adlib.explain(ResNet10(width=1), torch.zeros(shape), method, **options)
