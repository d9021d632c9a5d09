"""The DenseNet's gradient explainers on a real brain, beside Captum."""

from functools import partial
from pathlib import Path

import torch
from captum import attr

import adlib
from benchmarks.common import PRESETS, aligned_brain, compare, network


def _preset(folder: Path, preset: str) -> None:
    width, _, size = PRESETS[preset]
    model = network("densenet121", width, volumes := aligned_brain(folder, size))
    layer, inputs = model.get_submodule("features.denseblock2"), volumes.clone().requires_grad_()

    def cam() -> torch.Tensor:
        coarse = attr.LayerGradCam(model, layer).attribute(inputs, 1, relu_attributions=True)
        return attr.LayerAttribution.interpolate(coarse, (size,) * 3, "trilinear").detach()

    def guided() -> torch.Tensor:
        peer = attr.GuidedGradCam(model, layer)
        return peer.attribute(inputs, 1, interpolate_mode="trilinear").detach()

    def integrated() -> torch.Tensor:
        peer = attr.IntegratedGradients(model)
        return peer.attribute(inputs, target=1, n_steps=8, internal_batch_size=4).detach()

    methods: list[tuple] = [
        ("saliency", partial(attr.Saliency(model).attribute, inputs, 1), {}),
        ("grad_cam", cam, {"layer": layer}),
        ("guided_grad_cam", guided, {"layer": layer}),
        ("integrated_gradients", integrated, {"steps": 8}),
    ]
    for method, peer, options in methods:
        ours = partial(adlib.explain, model, volumes, method, 1, **options)
        compare(f"{method}, densenet121, {preset}", ours, {"Captum": peer})


def main(folders: list[Path]) -> None:
    for preset in PRESETS:
        _preset(folders[-1], preset)
