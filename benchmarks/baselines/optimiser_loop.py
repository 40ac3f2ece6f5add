"""The usual training step, on data that is already on the device, with PyTorch's fastest AdamW."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


def stepper(
    network: nn.Module, segments: Tensor, labels: Tensor, batch_size: int, **inputs: object
) -> Callable[[int], None]:
    """Return a function that trains `network(segments, **inputs)` on so many more batches."""
    optimiser = torch.optim.AdamW(network.train().parameters(), fused=True)

    def advance(n_batches: int) -> None:
        for rows in torch.randint(len(segments), (n_batches, batch_size), device=segments.device):
            optimiser.zero_grad()
            functional.cross_entropy(network(segments[rows], **inputs), labels[rows]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    return advance
