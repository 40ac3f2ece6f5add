"""Load a checkpoint into a network. The file must have the planned hash, and no code in it is run."""

import hashlib
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from eegframe.errors import InputError, listing
from eegframe.models.model import Model
from eegframe.models.weights.tensors import IGNORED_CLASSES, ZIP_SIGNATURE, Inert, select_tensors, unreadable


def read_checkpoint(path: Path, sha256: str | None) -> Any:
    """Read a file written by safetensors or `torch.save`, after checking its hash."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"The checkpoint {path} cannot be read: {error.strerror}. Put it back, or plan again."
        ) from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"The checkpoint {path} has changed since the plan. Plan again.")
    try:
        if not data.startswith(ZIP_SIGNATURE):
            return safetensors.torch.load(data)
        with torch.serialization.safe_globals([(Inert, name) for name in IGNORED_CLASSES]):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception:  # PyTorch's own message advises turning the protection off
        raise unreadable(path, "it is damaged, or holds objects other than tensors") from None


def official_names(network: nn.Module) -> dict[str, str]:
    """Map each key of the network's state dict to its name in the authors' checkpoints."""
    names = {name: name for name in network.state_dict()}
    for pattern, replacement in getattr(network, "renames", {}).items():
        names = {ours: re.sub(pattern, replacement, theirs) for ours, theirs in names.items()}
    return names


def encoder_prefix(model: Model) -> str:
    """Return what the names of a frozen encoder's tensors begin with in the classifier that is built on it."""
    return "" if model.traits.fixed_channels else "encoder."


def load_weights(network: nn.Module, model: Model) -> None:
    path = checkpoint_path(model)
    names, state = official_names(network), network.state_dict()
    traits = model.traits
    if model.exported:
        names = {name: encoder_prefix(model) + name for name in state}
        traits = replace(traits, prefix="", ignorable=(r"(head|norm)\..*",))
    expected = {names[name]: tuple(tensor.shape) for name, tensor in state.items()}
    label = f"{model.architecture} {model.size_name or ''}".strip()
    tensors = select_tensors(read_checkpoint(path, model.sha256), expected, traits, path, label)
    if broken := [name for name, tensor in tensors.items() if not tensor.sum(dtype=torch.float32).isfinite()]:
        raise InputError(f"{path} holds NaN or infinite weights in {listing(broken, limit=3)}. Use another checkpoint.")
    network.load_state_dict({ours: tensors[theirs] for ours, theirs in names.items()})


def checkpoint_path(model: Model) -> Path:
    """Return the checkpoint's path. Pretrained weights are fetched if the plan was made on another machine."""
    assert model.path is not None
    if model.weights != "pretrained" or model.path.is_file():
        return model.path
    from eegframe.models.weights.downloads import fetch

    assert model.dimensions is not None and model.dimensions.release is not None
    return fetch(model.dimensions.release, model.traits.licence)
