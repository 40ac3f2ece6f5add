"""braindecode's encoders, with random weights, doing no more than an embedding needs."""

import json
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from braindecode import models


def build(name: str, ch_names: Sequence[str], positions: np.ndarray, n_times: int) -> Callable[[Tensor], Tensor]:
    """Return a function from microvolts (B, C, T) to tokens (B, C or 1, P, F). REVE takes z-scored signal."""
    places = torch.tensor(positions, dtype=torch.float32)
    embed = {"cbramod": _cbramod, "luna": _luna, "reve": _reve, "labram": _labram}[name](ch_names, places, n_times)
    return torch.inference_mode()(embed)


def labram(ch_names: Sequence[str], n_times: int, n_classes: int = 2) -> nn.Module:
    """Set up as in the participant-diversity paper."""
    channels = [{"ch_name": name} for name in ch_names]
    with warnings.catch_warnings(action="ignore"):  # that these are not its 128 channels
        return models.Labram(n_times, n_classes, channels, use_mean_pooling=True, drop_path_prob=0.1)


def _cbramod(ch_names: Sequence[str], places: Tensor, n_times: int) -> Callable[[Tensor], Tensor]:
    network = models.CBraMod(n_outputs=2, n_chans=len(ch_names), n_times=n_times, return_encoder_output=True).eval()
    network.proj_out = nn.Identity()
    return lambda microvolts: network(microvolts / 100)


def _luna(ch_names: Sequence[str], places: Tensor, n_times: int) -> Callable[[Tensor], Tensor]:
    n_times -= n_times % 40
    network = models.LUNA(n_outputs=2, n_chans=len(ch_names), n_times=n_times).eval()
    network.final_layer = nn.Identity()

    def embed(microvolts: Tensor) -> Tensor:
        signal = microvolts[..., :n_times]
        signal = (signal - signal.mean(-1, keepdim=True)) / (signal.std(-1, keepdim=True) + 1e-8)
        return network(signal, channel_locations=places.expand(len(signal), -1, -1)).reshape(len(signal), 1, -1, 64)

    return embed


def _reve(ch_names: Sequence[str], places: Tensor, n_times: int) -> Callable[[Tensor], Tensor]:
    # It downloads a bank of positions unless it finds one.
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, REVE_POSITIONS_PATH=folder):
        Path(folder, "reve_positions.json").write_text(json.dumps(dict(zip(ch_names, places.tolist(), strict=True))))
        network = models.REVE(n_outputs=2, n_chans=len(ch_names), n_times=n_times, attention_pooling=True).eval()

    def embed(signal: Tensor) -> Tensor:
        return network(signal.clamp(-15, 15), places.expand(len(signal), -1, -1), return_features=True)["features"]

    return embed


def _labram(ch_names: Sequence[str], places: Tensor, n_times: int) -> Callable[[Tensor], Tensor]:
    network = labram(ch_names, n_times).eval()

    def embed(microvolts: Tensor) -> Tensor:
        tokens = network(microvolts / 100, ch_names=list(ch_names), return_features=True)["features"]
        return tokens.unflatten(1, (len(ch_names), -1))

    return embed
