"""The incremental engine against brute force, on networks that it has never met."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.networks import nets
from test_explain import assert_matches, captums_occlusion
from torch import nn
from torch.overrides import TorchFunctionMode

import adlib
from adlib.explainers import occlusion
from adlib.explainers.tracing import UntraceableError, trace
from adlib.models.devices import in_batches
from adlib.models.foreign import with_ad_second
from adlib.models.networks import build_network


def settled(model, volume):
    """With normalisations that scale and shift, some by negative amounts."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm3d):
            module.weight.data.normal_(0.7, 0.6), module.bias.data.normal_(0, 0.3)
    torch.optim.swa_utils.update_bn([torch.stack([volume, volume.flip(1) * 0.7])], model)
    return model.eval()


@torch.no_grad()
def assert_exact(model, volume, cube, stride, fill=0.0):
    """Straight at the engine, so that no fallback can hide a fault. In double precision."""
    model, volume = model.double(), volume.double()
    windows = occlusion._windows(volume.shape[1:], cube, stride)
    before, after = occlusion._incrementally(model, volume, windows, fill)
    expected = occlusion._plainly(model, volume, windows, fill)
    torch.testing.assert_close(after, expected, rtol=1e-9, atol=1e-9)
    torch.testing.assert_close(before, model(volume[None].clone()), rtol=1e-9, atol=1e-9)
    return (after - before).abs().max()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv3d(2, 2, 3, padding=1), nn.BatchNorm3d(2)

    def forward(self, x):
        y = self.conv(x)  # read twice, so the normalisation cannot be folded into it
        z = self.norm(y)
        z += y
        return torch.relu_(z) * 0.5 + x


class Dense(nn.Conv3d):
    def __init__(self):
        super().__init__(2, 1, (3, 1, 5), padding="same")

    def forward(self, x):
        joined = torch.cat([x, super().forward(x), x], dim=1)
        return joined[:, 1:3] + joined.mean(1, keepdim=True)


LAYERS = [
    lambda: nn.Conv3d(2, 2, 3, padding=2, dilation=2, groups=2),
    lambda: nn.Conv3d(2, 2, (2, 3, 4), stride=(2, 1, 3), padding=(1, 0, 2)),
    lambda: nn.Conv3d(2, 2, 1, stride=2),
    lambda: nn.Conv3d(2, 2, 3, padding=1, padding_mode="replicate"),
    lambda: nn.Sequential(nn.Conv3d(2, 2, 1), nn.BatchNorm3d(2), nn.BatchNorm3d(2)),
    lambda: nn.MaxPool3d(3, 2, 1),
    lambda: nn.MaxPool3d(2, ceil_mode=True),
    lambda: nn.AvgPool3d(3, 1, 1),
    lambda: nn.AvgPool3d(3, 1, 1, count_include_pad=False),
    lambda: nn.InstanceNorm3d(2),
    lambda: nn.LeakyReLU(inplace=True),
    lambda: nn.PReLU(2),
    nn.Dropout3d,
    Residual,
    Dense,
]


@given(
    st.lists(st.sampled_from(LAYERS), min_size=1, max_size=3), st.integers(4, 9), st.integers(0, 2)
)
def test_any_stack_of_layers_matches_brute_force(layers, cube, overlap):
    torch.manual_seed(0)
    volume, trunk = torch.randn(2, 26, 21, 29), [make() for make in layers]
    model = settled(nn.Sequential(*trunk, nn.Flatten()), volume)
    model.append(nn.Linear(model(volume[None].clone()).shape[1], 2))
    assert assert_exact(model, volume, cube + 3, cube + 3 - overlap, fill=0.3) > 1e-4


@pytest.mark.parametrize(
    "make",
    [
        lambda: build_network("resnet10", width=2),
        lambda: with_ad_second(build_network("densenet121", width=6), 0),
        lambda: nets.resnet10(n_input_channels=1, num_classes=2, widen_factor=1 / 32),
        lambda: nets.Classifier((1, 33, 40, 27), 2, (2, 4), (2, 2)),
    ],
)
def test_whole_networks_match_brute_force(make):
    torch.manual_seed(0)
    volume = torch.rand(1, 33, 40, 27)
    assert assert_exact(settled(make(), volume), volume, 14, 14) > 1e-6


class Arithmetic(TorchFunctionMode):
    """Counts the convolutions' multiplications, other than by padding."""

    total = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func is torch.conv3d:
            weight = args[1] if args[1:] else kwargs["weight"]
            self.total += weight.numel() * min(args[0][:, 0].numel(), result[:, 0].numel())
        return result


def test_a_densenets_arithmetic_is_halved():
    model, volumes = build_network("densenet121", width=16).eval(), torch.zeros(1, 1, 80, 80, 80)
    volumes[..., 28:49, 28:49, 28:49] = 1  # 27 cubes
    with Arithmetic() as one, torch.no_grad():
        model(volumes)
    with Arithmetic() as every:
        adlib.explain(model, volumes, "occlusion")
    assert 4 < every.total / one.total < 4 + 27 / 2


class Awkward(nn.Module):
    def __init__(self, trick):
        super().__init__()
        self.conv, self.fc, self.trick = nn.Conv3d(1, 2, 3), nn.Linear(2 * 7**3, 2), trick

    def forward(self, x):
        y = self.trick(self.conv(x))
        return self.fc(y.view(y.size(0), -1))


def through_a_view(y):
    y[:, 0].mul_(3)
    return y


def by_value(y):
    return torch.stack([each * 2 if each.flatten()[0] > 0 else each for each in y])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("trick", [through_a_view, by_value, "script"])
def test_a_network_that_cannot_be_traced_takes_the_plain_path(trick):
    torch.manual_seed(0)
    model, volumes = Awkward(torch.relu if trick == "script" else trick), torch.randn(1, 1, 9, 9, 9)
    if trick == "script":
        model.conv = torch.jit.trace(model.conv, volumes)
    with pytest.raises(UntraceableError):
        trace(model, volumes[0])
    found = adlib.explain(model, volumes, "occlusion", 1, cube=3, signed=True)
    assert_matches(found, captums_occlusion(model, volumes, 1, (3,) * 3, (3,) * 3))


@given(
    st.tuples(*[st.integers(1, 7)] * 3), st.integers(0, 3), st.integers(7, 10), st.integers(1, 2)
)
def test_the_quick_stem_has_pytorchs_own_gradient(kernel, padding, size, channels):
    torch.manual_seed(0)
    volumes = torch.randn(2, channels, size, 9, 8, requires_grad=True)
    model = nn.Sequential(nn.Conv3d(channels, 3, kernel, 2, padding), nn.Tanh(), nn.Flatten())
    model.append(nn.Linear(model(volumes).shape[1], 2))
    (expected,) = torch.autograd.grad(model(volumes)[:, 1].sum(), volumes)
    assert_matches(adlib.explain(model, volumes, "saliency", 1), expected.abs())


def flattened_twice(y):
    return y.flatten(2).view(len(y), -1)


def scaled_through_a_view(y):
    y.view(len(y), -1).mul_(3)
    return y


def own_kernels(y):
    return torch.conv3d(
        y, y.mean(0).mean((1, 2, 3)).diag()[..., None, None, None], None, 1, 0, 1, 1
    )


@pytest.mark.parametrize("trick", [flattened_twice, scaled_through_a_view, own_kernels])
def test_a_users_own_code_gets_pytorchs_own_gradient(trick):
    torch.manual_seed(0)
    model, volumes = Awkward(trick), torch.randn(2, 1, 9, 9, 9, requires_grad=True)
    model.conv = nn.Sequential(nn.Conv3d(1, 4, 3), nn.Conv3d(4, 2, 3, padding=1))
    (expected,) = torch.autograd.grad(model(volumes)[:, 1].sum(), volumes)
    assert_matches(adlib.explain(model, volumes, "saliency", 1), expected.abs())


def test_a_network_that_standardises_over_its_mask_is_occluded():
    torch.manual_seed(0)
    model, volumes = Awkward(lambda y: y / y[y > 0].mean()), torch.randn(1, 1, 9, 9, 9)
    found = adlib.explain(model, volumes, "occlusion", 1, cube=3, signed=True)
    model.trick = lambda y: torch.stack([each / each[each > 0].mean() for each in y])
    assert_matches(found, captums_occlusion(model, volumes, 1, (3,) * 3, (3,) * 3))


def test_batches_shrink_until_they_fit():
    def doubled(some):
        if len(some) > 2:
            raise torch.OutOfMemoryError
        return 2 * some

    assert torch.cat(in_batches(doubled, torch.arange(7), 8)).tolist() == list(range(0, 14, 2))
