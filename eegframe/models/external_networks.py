"""Build braindecode's networks and a user's own, and check the shapes of their outputs."""

import inspect
import json
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eegframe.errors import InputError
from eegframe.models.architectures.layers import seeded
from eegframe.models.constructing import call_with_facts, from_code, importable
from eegframe.models.external.braindecode_import import import_models
from eegframe.models.external.kinds import kind_and_name
from eegframe.models.model import Model
from eegframe.models.weights.checkpoints import encoder_prefix, read_checkpoint
from eegframe.models.weights.tensors import select_tensors
from eegframe.montages.cap import Cap

HEAD = "final_layer"  # braindecode's name for the layer that gives the logits


def external_encoder(model: Model, cap: Cap, n_times: int, sfreq: float) -> nn.Module:
    """Return a frozen, cached network from microvolts (B, C, T) to float32 tokens (B, C or 1, P, F)."""
    return _frozen(json.dumps([model.to_json(), cap.to_json()]), n_times, sfreq)


def external_classifier(model: Model, cap: Cap, n_times: int, sfreq: float, n_classes: int) -> nn.Module:
    """Return a network to train, from microvolts (B, C, T) to logits (B, n_classes)."""
    if model.traits.fixed_channels:
        return _Classifier(model, cap, n_times, sfreq, n_classes)
    return _EncoderWithHead(_Encoder(model, cap, n_times, sfreq), n_classes)


@lru_cache(maxsize=4)
def _frozen(definition: str, n_times: int, sfreq: float) -> nn.Module:
    model_json, cap_json = json.loads(definition)
    model, cap = Model.from_json(model_json), Cap.from_json(cap_json)
    with seeded(model.seed), torch.inference_mode(False):
        wrapper = _BeforeHead if model.traits.fixed_channels else _Encoder
        return wrapper(model, cap, n_times, sfreq).eval().requires_grad_(False)


class _Wrapper(nn.Module):
    """Builds an external network, loads its checkpoint, and passes its `forward` the channel names and positions."""

    def __init__(self, model: Model, cap: Cap, n_times: int, sfreq: float, n_classes: int = 2) -> None:
        super().__init__()
        self.model, self.cap, self.n_times, self.n_classes = model, cap, n_times, n_classes
        self.network = _construct(model, cap, n_times, sfreq, n_classes)
        self.forward_parameters = inspect.signature(self.network.forward).parameters.keys()
        if any(map(nn.parameter.is_lazy, self.parameters())):
            with torch.no_grad():  # lazy layers draw their weights on first use, which must be under the seed
                self.eval().apply_network(torch.randn(2, len(cap), n_times))
        self.head_name = _head_name(self.network) if model.traits.fixed_channels else None
        _load_weights(self.network, model, self.head_name)

    def apply_network(self, microvolts: Tensor) -> Any:
        channels: dict[str, Any] = {}
        if "ch_names" in self.forward_parameters:
            channels["ch_names"] = list(self.cap.names)
        if "positions" in self.forward_parameters:
            channels["positions"] = microvolts.new_tensor(self.cap.head)
        with importable(self.model):
            return self.network(microvolts.clone(), **channels)  # it may change its input in place


class _Classifier(_Wrapper):
    def forward(self, microvolts: Tensor) -> Tensor:
        logits = self.apply_network(microvolts)
        if not isinstance(logits, Tensor) or logits.shape != (len(microvolts), self.n_classes):
            raise _wrong_output(self.model, logits, f"logits {(len(microvolts), self.n_classes)}")
        return logits


class _BeforeHead(_Wrapper):
    """Uses a classifier as an encoder: the embedding is the input of its head, or of all its heads."""

    def __init__(self, model: Model, cap: Cap, n_times: int, sfreq: float) -> None:
        super().__init__(model, cap, n_times, sfreq)
        self.head_inputs: list[Tensor] = []
        if self.head_name is not None:
            head = self.network.get_submodule(self.head_name)
            for layer in head if isinstance(head, nn.ModuleList) else [head]:
                layer.register_forward_pre_hook(lambda _, inputs: self.head_inputs.append(inputs[0].clone()))

    def forward(self, microvolts: Tensor) -> Tensor:
        self.head_inputs.clear()
        self.apply_network(microvolts)
        if not self.head_inputs or any(len(features) != len(microvolts) for features in self.head_inputs):
            raise InputError(
                f"{self.model.architecture} cannot be probed, since no layer called {HEAD} gets one row for each "
                "segment. Give that name to the layer that makes the logits, or use `measure: train`."
            )
        return torch.cat([features.flatten(1) for features in self.head_inputs], dim=1)[:, None, None].float()


class _Encoder(_Wrapper):
    def forward(self, microvolts: Tensor) -> Tensor:
        tokens = self.apply_network(microvolts)
        per_channel = self.model.traits.tokens == "channel"
        leading = microvolts.shape[: 2 if per_channel else 1]
        if not isinstance(tokens, Tensor) or leading not in (tokens.shape[:-1], tokens.shape[:-2]):
            axes = ", ".join(map(str, leading))
            raise _wrong_output(self.model, tokens, f"tokens ({axes}, patches, features) or ({axes}, features)")
        tokens = tokens.reshape(len(tokens), leading[1] if per_channel else 1, -1, tokens.shape[-1])
        return tokens.to(microvolts.dtype)


class _EncoderWithHead(nn.Module):
    """A linear layer on the mean token."""

    def __init__(self, encoder: _Encoder, n_classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        with torch.no_grad():
            tokens = encoder.eval()(torch.randn(2, len(encoder.cap), encoder.n_times))
        self.head = nn.Linear(tokens.shape[-1], n_classes)

    def forward(self, microvolts: Tensor) -> Tensor:
        return self.head(self.encoder(microvolts).mean((1, 2)))


def _construct(model: Model, cap: Cap, n_times: int, sfreq: float, n_classes: int) -> nn.Module:
    kind, name = kind_and_name(model.architecture)
    with seeded(0):  # an import that draws random numbers must not change the first network's weights
        constructor = getattr(import_models(), name) if kind == "braindecode" else from_code(model)
    facts: dict[str, Any] = {"n_times": n_times, "sfreq": sfreq}
    if kind == "braindecode":
        locations = np.pad(cap.head, ((0, 0), (0, 9)))  # MNE's `loc` has twelve numbers
        channels = [{"ch_name": label, "loc": loc} for label, loc in zip(cap.names, locations, strict=True)]
        facts |= {"n_chans": len(cap), "n_outputs": n_classes, "chs_info": channels}
    elif kind == "classifier":
        positions = torch.tensor(cap.head, dtype=torch.float32)
        facts |= {"n_channels": len(cap), "n_classes": n_classes, "ch_names": list(cap.names), "positions": positions}
    network = call_with_facts(constructor, model, facts)
    if not isinstance(network, nn.Module):
        raise _wrong_output(model, network, "a torch.nn.Module")
    return network


def _head_name(network: nn.Module) -> str | None:
    heads = (name for name, module in network.named_modules() if name.split(".")[-1] == HEAD and module.state_dict())
    return next(heads, None)


def _load_weights(network: nn.Module, model: Model, head_name: str | None) -> None:
    """Load the model's checkpoint, if any, except for the head, which was trained on other classes."""
    if model.path is None:
        return
    state = network.state_dict()
    heads = () if head_name is None else (re.escape(head_name) + r"\..*",)
    expected = {key: tuple(state[key].shape) for key in state if not any(re.fullmatch(each, key) for each in heads)}
    contents = read_checkpoint(model.path, model.sha256)
    traits = replace(model.traits, ignorable=heads)
    if model.exported:
        traits = replace(traits, prefix=f"{encoder_prefix(model)}network.", ignorable=(*heads, r"head\..*"))
    network.load_state_dict(state | select_tensors(contents, expected, traits, model.path, model.architecture))


def _wrong_output(model: Model, found: object, expected: str) -> InputError:
    shown = f"a tensor {tuple(found.shape)}" if isinstance(found, Tensor) else f"a {type(found).__name__}"
    return InputError(f"{model.architecture} returned {shown}, but must return {expected}.")
