"""Inner products between rows that need not fit in memory together.

They are summed in float64: embeddings share a large mean, and float32 would round away what tells them apart.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eegframe.measures.blocks import Blocks

# At most two panels of rows are in memory at once. Larger panels mean fewer reads of each block.
PANEL_BYTES = 2**27
_TILE_ROWS, _TILE_FEATURES = 256, 1024


@dataclass(frozen=True)
class Standardizer:
    """The mean and standard deviation (n_features,) of some rows. A constant feature's scale is 1."""

    mean: Tensor
    scale: Tensor

    @classmethod
    def of(cls, features: Blocks, rows: np.ndarray, device: str) -> "Standardizer":
        # Measured from one of the rows, a large mean cannot cancel the variance, and a constant gives exactly 0.
        origin = as_tensor(features.take(rows[:1])[0], device).double()
        total, squares = torch.zeros_like(origin), torch.zeros_like(origin)
        for _, values in features.stream(rows):
            for tile in as_tensor(values, device).split(_TILE_ROWS):
                shifted = tile - origin
                total += shifted.sum(0)
                squares += shifted.square_().sum(0)
        shift = total / len(rows)
        variance = squares / len(rows) - shift.square()
        return cls(origin + shift, torch.where(variance > 0, variance.sqrt(), 1))


def as_tensor(values: np.ndarray, device: str) -> Tensor:
    """Hand an array to PyTorch, which cannot share a read-only one such as a view of a Parquet column."""
    return torch.from_numpy(np.require(values, requirements="CW")).to(device)


def panel_rows(features: Blocks) -> int:
    """How many rows may be held at once."""
    return max(1, PANEL_BYTES // (4 * features.row_shape[0]))


def gram_matrix(
    features: Blocks, rows: np.ndarray, others: np.ndarray, device: str, standardizer: Standardizer | None = None
) -> Tensor:
    """Return the inner products (n_rows + n_others, n_rows) of `rows`, then of `others`, with `rows`. Both ascend."""
    gram = torch.zeros(len(rows) + len(others), len(rows), dtype=torch.float64, device=device)
    square, below = gram[: len(rows)], gram[len(rows) :]
    for held in _panels(len(rows), panel_rows(features)):
        panel = as_tensor(features.take(rows[held]), device)
        _add_products(square[held, held], panel, panel, standardizer)
        for wanted, target in ((rows[held.stop :], square[held.stop :]), (others, below)):
            for passing in _panels(len(wanted), panel_rows(features)):
                _add_products(
                    target[passing, held], as_tensor(features.take(wanted[passing]), device), panel, standardizer
                )
        del panel
    for tile in _panels(len(rows), _TILE_ROWS):
        square[tile, tile] = square[tile, tile].tril() + square[tile, tile].tril(-1).T
        square[tile, tile.stop :] = square[tile.stop :, tile].T
    return gram


def _add_products(target: Tensor, left: Tensor, right: Tensor, standardizer: Standardizer | None) -> None:
    """Add `left @ right.T`, widening a few features at a time. Of a panel with itself, only the lower triangle."""

    def widened(panel: Tensor, columns: slice) -> Tensor:
        part = panel[:, columns].double()
        return (part - standardizer.mean[columns]).div_(standardizer.scale[columns]) if standardizer else part

    for columns in _panels(left.shape[1], _TILE_FEATURES):
        wide = widened(right, columns)
        if left is right:
            for tile in _panels(len(left), _TILE_ROWS):
                target[tile, : tile.stop].addmm_(wide[tile], wide[: tile.stop].T)
        else:
            target.addmm_(widened(left, columns), wide.T)


def _panels(total: int, most: int) -> list[slice]:
    """Cut `total` into as few, even slices as keep each within `most`."""
    count = -(-total // most)
    return [slice(total * index // count, total * (index + 1) // count) for index in range(count)]
