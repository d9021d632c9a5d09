"""A network's output, read in one way whatever made it."""

import torch

from adlib.errors import InputError


def class_logits(output: object, scans: int) -> torch.Tensor:
    """(N, classes). One logit for each scan is taken as that of class 1 against class 0."""
    if not isinstance(output, torch.Tensor) or output.shape[:1] != (scans,):
        found = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        raise InputError(f"The model must return a tensor of logits, (N, classes), not {found}.")
    if any(size > 1 for size in output.shape[2:]):
        raise InputError(f"The model returns {tuple(output.shape)}. Give a classifier's logits.")
    return output.reshape(scans, -1)


def chosen_classes(logits: torch.Tensor, target: torch.Tensor | None) -> torch.Tensor:
    """The target, or else each scan's predicted class, shaped (N, 1)."""
    classes = max(logits.shape[1], 2)
    if target is None:
        return logits.argmax(dim=1, keepdim=True) if logits.shape[1] > 1 else (logits >= 0).long()
    if target.min() < 0 or target.max() >= classes:
        raise InputError(f"The model has classes 0 to {classes - 1}, not {target.tolist()}.")
    return target[:, None]


def target_logit(output: object, scans: int, target: torch.Tensor | None) -> torch.Tensor:
    """The sum over the scans, whose gradient with respect to one scan is that scan's own."""
    logits = class_logits(output, scans)
    both = logits if logits.shape[1] > 1 else torch.cat([-logits, logits], dim=1)
    return both.gather(1, chosen_classes(logits, target)).sum()


def probabilities(logits: torch.Tensor) -> torch.Tensor:
    """In double precision: a confident network's probability moves by less than a float's step."""
    both = logits if logits.shape[1] > 1 else torch.cat([torch.zeros_like(logits), logits], dim=1)
    return both.cpu().double().softmax(dim=1)
