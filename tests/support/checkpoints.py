"""Checkpoints with the authors' keys and containers, filled with the seeded numbers behind tests/reference."""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

REFERENCE = Path(__file__).parents[1] / "reference"


def official_tensors(architecture):
    """Each key of the authors' state dict, with its shape and how its numbers are drawn."""
    return json.loads((REFERENCE / f"{architecture}.json").read_text())


def seeded_tensors(architecture, seed=0):
    tensors = {}
    for key, entry in official_tensors(architecture).items():
        if "values" in entry:
            tensors[key] = torch.tensor(entry["values"])
            continue
        noise = np.random.RandomState(zlib.crc32(f"{seed}/{key}".encode())).standard_normal(entry["shape"])
        tensors[key] = torch.tensor(entry["mean"] + entry["sd"] * noise, dtype=torch.float32)
    return tensors


def save_as_authors(architecture, tensors, folder):
    if architecture in ("luna", "reve"):
        path = Path(folder) / f"{architecture}.safetensors"
        save_file(tensors, path)
        return path
    path = Path(folder) / f"{architecture}.pth"
    snapshot = {"model": tensors, "epoch": 49, "args": argparse.Namespace(lr=5e-4)}
    torch.save(snapshot if architecture == "labram" else tensors, path)
    return path


def write_checkpoint(architecture, folder, seed=0):
    """With seed 0, the weights for which tests/reference holds the authors' outputs."""
    return save_as_authors(architecture, seeded_tensors(architecture, seed), folder)


def reference(architecture):
    return dict(np.load(REFERENCE / f"{architecture}.npz"))
