"""The files that training writes: a network's kept weights, and the state of a run in progress. Neither is a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor


class Scale(NamedTuple):
    """A network learns numbers as (number - mean) / sd. Classes keep the default."""

    mean: float = 0.0
    sd: float = 1.0


def save_network(path: Path, weights: Mapping[str, Tensor], scale: Scale) -> None:
    separate = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in weights.items()}
    path.write_bytes(save(separate, {"scale": json.dumps(scale)}))


def load_network(path: Path) -> tuple[dict[str, Tensor], Scale]:
    with safe_open(path, framework="pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, Scale(*json.loads(file.metadata()["scale"]))


def save_state(path: Path, state: Mapping[str, Any]) -> None:
    """Write plain values and dictionaries of tensors as a zip file, whose checksums show any damage."""
    groups = {key: value for key, value in state.items() if isinstance(value, dict)}
    arrays = {f"{key}/{name}": tensor.numpy() for key, group in groups.items() for name, tensor in group.items()}
    with path.open("wb") as file:
        np.savez(file, json=json.dumps({**state, **{key: {} for key in groups}}), **arrays)


def load_state(path: Path) -> dict[str, Any]:
    with np.load(path) as file:
        state = json.loads(file["json"].item())
        for key, _, name in (each.partition("/") for each in file.files if each != "json"):
            state[key][name] = torch.from_numpy(file[f"{key}/{name}"])
    return state
