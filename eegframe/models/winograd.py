"""A dilated convolution of five taps with ReLU, on a CPU in 40% of the multiplications.

Minimal filtering (Lavin and Gray, 2016) makes a tile of 4 outputs from 8 inputs with 8 matrix products instead of 20.
Time is the first axis, so that dilation is a reshape and every transform is a matrix product.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

TAPS = 5
TILE = 4
POINTS = (1.0, -1.0, 0.0, 2.0, -2.0, 0.5, -0.5)  # and infinity; these keep rounding errors small
SPAN = TILE + TAPS - 1


def rectified_convolution(x: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    """ReLU of an unpadded convolution with `weight` (C_out, C_in, 5): (T, B, C_in) to (T - 4 dilation, B, C_out)."""
    if not x.is_cpu or torch.is_autocast_enabled("cpu"):
        return direct_convolution(x, weight, bias, dilation).relu_()
    n_outputs = len(x) - (TAPS - 1) * dilation
    if missing := -n_outputs % (TILE * dilation):
        padded = torch.cat([x, x.new_zeros(missing, *x.shape[1:])])
        return rectified_convolution(padded, weight, bias, dilation)[:n_outputs]
    return MinimalFiltering.apply(x, weight, bias, dilation)[0].relu_()


def direct_convolution(x: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    """The same without ReLU, by PyTorch's kernel: time and batch are the sides of one channels-last image."""
    image = x[None].permute(0, 3, 1, 2)
    return functional.conv2d(image, weight[..., None], bias, dilation=(dilation, 1)).permute(0, 2, 3, 1)[0]


@cache
def _transforms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Toom-Cook's matrices for inputs (SPAN, SPAN), filters (SPAN, TAPS) and outputs (TILE, SPAN)."""

    def evaluation(n_coefficients: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, n_coefficients, increasing=True), np.eye(n_coefficients)[-1]])

    return np.linalg.inv(evaluation(SPAN)).T, evaluation(TAPS), evaluation(TILE).T


def _to_points(transform: Tensor, tiles: Tensor, n_channels: int) -> Tensor:
    """Transform tiles (n_tiles, samples, N) into one matrix for each point: (SPAN, n_tiles N / C, C)."""
    points = tiles.new_empty(SPAN, len(tiles), tiles.shape[-1])
    torch.bmm(transform.expand(len(tiles), -1, -1), tiles, out=points.transpose(0, 1))
    return points.view(SPAN, -1, n_channels)


def _add_tiles(tiles: Tensor, transform: Tensor, points: Tensor, keep: bool = False) -> None:
    """The way back, written into `tiles` (n_tiles, TILE, N), or added to them with `keep`."""
    by_tile = points.view(SPAN, len(tiles), -1).transpose(0, 1)
    tiles.baddbmm_(transform.expand(len(tiles), -1, -1), by_tile, beta=int(keep))


class MinimalFiltering(torch.autograd.Function):
    """`direct_convolution` for whole tiles. Also returns the transformed signal and filters, for the gradient."""

    @staticmethod
    def forward(x: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> tuple[Tensor, Tensor, Tensor]:
        of_inputs, of_filters, to_outputs = map(x.new_tensor, _transforms())
        tiles = x.reshape(len(x) // dilation, -1).unfold(0, SPAN, TILE).mT
        signal = _to_points(of_inputs, tiles, x.shape[-1])
        filters = torch.einsum("pt,oit->pio", of_filters, weight).contiguous()
        products = signal @ filters
        products[0] += bias  # the point 1 enters every output with weight 1
        y = x.new_empty(len(tiles) * TILE * dilation, x.shape[1], len(weight))
        _add_tiles(y.view(len(tiles), TILE, -1), to_outputs, products)
        return y, signal, filters

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor, Tensor]) -> None:
        ctx.input_shape, ctx.dilation = inputs[0].shape, inputs[3]
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*output[1:])

    @staticmethod
    def backward(ctx: Any, of_y: Tensor, *_: None) -> tuple[Tensor | None, Tensor, Tensor, None]:
        signal, filters = ctx.saved_tensors
        of_inputs, of_filters, to_outputs = map(signal.new_tensor, _transforms())
        n_tiles = len(of_y) // (TILE * ctx.dilation)
        of_products = _to_points(to_outputs.T, of_y.reshape(n_tiles, TILE, -1), of_y.shape[-1])
        of_weight = torch.einsum("pt,pio->oit", of_filters, signal.mT @ of_products)
        of_x = None
        if ctx.needs_input_grad[0]:
            of_signal = of_products @ filters.mT.contiguous()
            of_x = signal.new_empty(ctx.input_shape)
            halves = of_x.view(n_tiles + 1, TILE, -1)  # a tile's second half is the next one's first
            halves[-1] = 0
            _add_tiles(halves[:-1], of_inputs.T[:TILE], of_signal)
            _add_tiles(halves[1:], of_inputs.T[TILE:], of_signal, keep=True)
        return of_x, of_weight, of_products[0].sum(0), None

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Any, Any]:
        """Stacks are for GPUs, so on a CPU too they take the kernel that a GPU takes."""
        return (torch.vmap(direct_convolution, in_dims)(*inputs), None, None), (0, None, None)
