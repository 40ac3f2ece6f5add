"""Turn a planned model into a network: a frozen encoder, or a classifier to train."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from eegframe.errors import InputError, listing
from eegframe.identity import digest
from eegframe.models.architectures.bandpower import BandPower
from eegframe.models.architectures.layers import Encoder, Linear, seeded
from eegframe.models.external.kinds import is_external
from eegframe.models.external_networks import external_classifier, external_encoder
from eegframe.models.model import Model
from eegframe.models.weights.checkpoints import encoder_prefix, load_weights, read_checkpoint
from eegframe.models.weights.tensors import select_tensors
from eegframe.montages.cap import Cap

GPU_BATCHES = 32  # how many times larger a batch is on a GPU than on a CPU


class FrozenEncoder:
    """An encoder together with one cap's channel positions. Encoders for different caps share their weights."""

    def __init__(self, network: Encoder, cap: Cap, device: str | torch.device) -> None:
        self.network, self.places = network, network.locate(cap).to(device)

    def __call__(self, microvolts: Tensor) -> Tensor:
        """(B, C, T) to tokens (B, C or 1, P, F), which are float32 at any precision."""
        with torch.no_grad():
            return self.network(microvolts, self.places).float()

    def attend(self, tokens: Tensor) -> Tensor:
        """Pool tokens to (B, F) with the model's learned attention readout."""
        return self.network.attend(tokens).float()


class Classifier(nn.Module):
    """An encoder's mean token, then a fresh LayerNorm and linear layer: microvolts (B, C, T) to logits (B, K)."""

    def __init__(self, encoder: Encoder, cap: Cap, n_classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.norm, self.head = nn.LayerNorm(encoder.n_features, eps=1e-6), nn.Linear(encoder.n_features, n_classes)
        nn.init.normal_(self.head.weight, std=encoder.head_sd)
        nn.init.zeros_(self.head.bias)
        self.places: Tensor = nn.Buffer(encoder.locate(cap), persistent=False)

    def forward(self, microvolts: Tensor) -> Tensor:
        return self.head(self.norm(self.encoder.summarise(microvolts, self.places)))


def load_encoder(model: Model, cap: Cap, n_times: int, sfreq: float, device: str | torch.device) -> Any:
    """Return a function from microvolts (B, C, T) to tokens (B, C or 1, P, F), with `.attend` if the model has it."""
    _check(model, cap, n_times, sfreq)
    if is_external(model.architecture):
        return external_encoder(model, cap, n_times, sfreq).to(device)
    if model.architecture == "bandpower":
        return FrozenEncoder(BandPower(sfreq), cap, device)
    return FrozenEncoder(_frozen(json.dumps(model.to_json()), str(device)), cap, device)


def build_classifier(
    model: Model, cap: Cap, n_times: int, sfreq: float, n_classes: int, seed: int, keep_head: bool = False
) -> nn.Module:
    """Return a network on the CPU from microvolts (B, C, T) to logits.

    `seed` initialises the head, and the other layers if there is no checkpoint. The state dict fits any other cap,
    unless the architecture has fixed channels. With `keep_head`, an export's weights include its head.
    """
    _check(model, cap, n_times, sfreq)
    if model.exported:
        return _from_export(model, cap, n_times, sfreq, n_classes, seed, keep_head)
    with seeded(int(digest(model.seed, seed)[:8], 16)):
        if is_external(model.architecture):
            return external_classifier(model, cap, n_times, sfreq, n_classes)
        if model.traits.tokens is not None:
            return Classifier(build_encoder(model), cap, n_classes)
        network = _network_class(model)(len(cap), n_classes)
    if model.path is not None:
        load_weights(network, model)
    return network


def _from_export(
    model: Model, cap: Cap, n_times: int, sfreq: float, n_classes: int, seed: int, keep_head: bool
) -> nn.Module:
    assert model.path is not None
    blank, saved = _unset(model), read_checkpoint(model.path, model.sha256)
    network, wider = (build_classifier(blank, cap, n_times, sfreq, n, seed) for n in (n_classes, n_classes + 1))
    state, widened = network.state_dict(), wider.state_dict()
    # The head is what depends on the number of classes, and whatever else follows an encoder.
    head = [key for key in state if state[key].shape != widened[key].shape or not key.startswith(encoder_prefix(model))]
    expected = {key: tuple(state[key].shape) for key in state if keep_head or key not in head}
    traits = replace(model.traits, prefix="", ignorable=tuple(map(re.escape, head)))
    network.load_state_dict(state | select_tensors(saved, expected, traits, model.path, model.architecture))
    return network


def frozen_weights(model: Model, cap: Cap, n_times: int, sfreq: float) -> dict[str, Tensor]:
    """Return the tensors of `load_encoder`'s network, under the names that they have in a classifier."""
    with seeded(model.seed):
        network = (
            external_encoder(model, cap, n_times, sfreq) if is_external(model.architecture) else build_encoder(model)
        )
    return {encoder_prefix(model) + name: tensor.cpu() for name, tensor in network.state_dict().items()}


def restore_classifier(
    model: Model, cap: Cap, n_times: int, sfreq: float, n_classes: int, weights: Mapping[str, Tensor]
) -> nn.Module:
    """Return the network of `build_classifier` with the trained state dict `weights`. No checkpoint is read."""
    network = build_classifier(_unset(model), cap, n_times, sfreq, n_classes, seed=0)
    network.load_state_dict(weights)
    return network


def _unset(model: Model) -> Model:
    return replace(model, weights="restored", path=None, exported=False)


def best_batch_size(model: Model, n_channels: int, n_times: int, device: str | torch.device) -> int:
    """Return the segments per batch for embedding: on a CPU, as many as keep a layer's activations in the cache."""
    size = model.dimensions
    fitting = size.batch_tokens // (n_channels * max(1, model.n_patches(n_times))) if size else 32
    return max(1, fitting) * (1 if torch.device(device).type == "cpu" or size is None else GPU_BATCHES)


def empty_encoder(model: Model) -> Encoder:
    assert model.dimensions is not None
    return _network_class(model)(model.dimensions.width, **model.arguments)


def build_encoder(model: Model) -> Encoder:
    """Build an encoder and load its checkpoint, or draw `random` weights from the global generator."""
    encoder = empty_encoder(model)
    if model.weights == "random":
        encoder.initialise()
    elif model.weights != "restored":
        load_weights(encoder, model)
    return encoder


@lru_cache(maxsize=4)
def _frozen(definition: str, device: str) -> Encoder:
    model = Model.from_json(json.loads(definition))
    with seeded(model.seed), torch.inference_mode(False):
        encoder = build_encoder(model).to(device).eval().requires_grad_(False)
        for layer in encoder.modules():
            if isinstance(layer, Linear):
                layer.pack()
    # Once it has freed a block this large, glibc recycles smaller ones instead of mapping each activation afresh.
    torch.empty(30 << 20, dtype=torch.uint8)
    return encoder


def _network_class(model: Model) -> Any:
    module, _, name = model.traits.network.partition(":")
    return getattr(import_module(f"eegframe.models.architectures.{module}"), name)


def _check(model: Model, cap: Cap, n_times: int, sfreq: float) -> None:
    if unknown := model.unplaced(cap):
        raise InputError(f"{model.architecture} knows no channel called {listing(unknown)}. Leave these out.")
    if reason := model.refusal(n_times, sfreq):
        raise InputError(f"{reason}. Change `segments.length`.")
