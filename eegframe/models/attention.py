"""Scaled dot-product attention, with a kernel for short sequences on one core.

PyTorch's fused kernel takes a softmax row by row, which is slow when a row has a few values. Here the keys are the first
axis of the scores, so one softmax runs along all rows at once. NumPy's BLAS is the faster on such small matrices.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SHORT = 96  # beyond this, the fused kernel is the faster


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """From three times (B, L, heads, F / heads) to (B, L, F)."""
    one_core = keys.is_cpu and torch.get_num_threads() == 1 and not torch.is_autocast_enabled("cpu")
    if one_core and keys.shape[1] <= SHORT:
        return ShortAttention.apply(queries, keys, values).flatten(2)
    queries, keys, values = (each.transpose(1, 2) for each in (queries, keys, values))
    return functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)


class ShortAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        ctx.scale = keys.shape[-1] ** -0.5
        weights = _scores(keys, queries).mul_(ctx.scale).softmax(0)
        ctx.save_for_backward(queries, keys, values, weights)
        return _sums(weights.transpose(0, 3), values)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries, keys, values, weights = ctx.saved_tensors
        to_scores = _scores(values, gradient).mul_(weights)
        to_scores.addcmul_(weights, to_scores.sum(0), value=-1).mul_(ctx.scale)
        return _sums(to_scores.transpose(0, 3), keys), _sums(to_scores, queries), _sums(weights, gradient)


def _scores(left: Tensor, right: Tensor) -> Tensor:
    """The inner products (L_left, B, heads, L_right) of two times (B, L, heads, F / heads)."""
    scores = left.new_empty(left.shape[1], len(left), left.shape[2], right.shape[1])
    _multiply(left.transpose(1, 2), right.permute(0, 2, 3, 1), scores.permute(1, 2, 0, 3))
    return scores


def _sums(weights: Tensor, rows: Tensor) -> Tensor:
    """Weights (L_out, B, heads, L) and rows (B, L, heads, F / heads) to (B, L_out, heads, F / heads)."""
    sums = rows.new_empty(len(rows), len(weights), *rows.shape[2:])
    _multiply(weights.permute(1, 2, 0, 3), rows.transpose(1, 2), sums.transpose(1, 2))
    return sums


@np.errstate(all="ignore")  # what is not finite is found in the network's output
def _multiply(left: Tensor, right: Tensor, out: Tensor) -> None:
    np.matmul(left.detach().numpy(), right.detach().numpy(), out=out.numpy())
