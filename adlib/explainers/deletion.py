"""Is a map faithful? Delete the regions that it ranks first, and watch the prediction."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from adlib.models.devices import batch_size, full_precision
from adlib.models.logits import class_logits, probabilities

# Of the labelled brain's volume.
SHARES = (0.0, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


@torch.no_grad()
def deletion_curve(
    model: nn.Module, volume: torch.Tensor, labels: np.ndarray, order: Sequence[int], fill: float
) -> np.ndarray:
    """The probability of the class first predicted, with each of SHARES deleted.

    Regions go in `order`, and the last one is cut, so that large regions gain no advantage.
    """
    places = np.full(max(labels.max(), *order) + 1, len(order))
    places[list(order)] = np.arange(len(order))
    voxels = np.flatnonzero(labels)
    voxels = voxels[np.argsort(places[labels.ravel()[voxels]], kind="stable")]
    results = []
    for shares in torch.tensor(SHARES, dtype=torch.float64).split(batch_size(volume)):
        copies = volume.repeat(len(shares), 1, 1, 1, 1).contiguous()
        for copy, share in zip(copies.flatten(2), shares.tolist(), strict=True):
            copy[:, voxels[: round(share * len(voxels))]] = fill
        with full_precision(volume.device):
            results.append(probabilities(class_logits(model(copies), len(copies))))
    curve = torch.cat(results)
    return curve[:, curve[0].argmax()].numpy()


def mean_height(curves: np.ndarray) -> np.ndarray:
    """The area under each curve, over its width. Lower is more faithful."""
    return np.trapezoid(curves, SHARES) / SHARES[-1]
