"""The montage study as a script over MNE, braindecode and scikit-learn.

Each file is read once and filtered once for each model. Embeddings are computed once, without gradients, and kept in
memory. One pass serves every pooling. Each probe is fitted once, and scored under its own montage or under all.
"""

from collections import defaultdict
from itertools import product
from typing import Any

import mne
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.baselines.braindecode_models import Embed, build
from benchmarks.baselines.probe_loop import area, best_probe
from benchmarks.baselines.signal import filtered, labels_of, read_recordings, segments_of, split_participants
from benchmarks.script import main


def encoder(model: str, names: list[str], n_times: int) -> Embed:
    sites = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    return build(model, names, np.array([sites[name] for name in names]), n_times)


def pooled(model: str, tokens: torch.Tensor, regions: torch.Tensor) -> dict[str, torch.Tensor]:
    if model == "luna":  # its tokens have no channel axis
        return {"concat": tokens}
    return {"concat": tokens, "roi": regions @ tokens, "channel_mean": tokens.mean(1)}


def embed(settings: dict[str, Any]) -> tuple[dict[tuple[str, str], list[np.ndarray]], np.ndarray, np.ndarray]:
    """Return the embeddings by model and pooling under each montage, and every segment's label and participant."""
    length, montages = settings["length"], settings["montages"]
    encoders = {
        model: encoder(model, montages[0]["channels"], round(length * own["sfreq"]))
        for model, own in settings["models"].items()
    }
    pieces: dict[tuple[str, str], list[list[torch.Tensor]]] = defaultdict(lambda: [[] for _ in montages])
    labels = []
    for raw in read_recordings(settings["folder"]):
        labels.append(labels_of(raw))
        for model, own in settings["models"].items():
            torch.set_num_threads(own["threads"])
            full = filtered(raw, own["sfreq"], own["band"])
            for index, montage in enumerate(montages):
                picks = [raw.ch_names.index(name) for name in montage["channels"]]
                signal = full[picks] - full[picks].mean(0)
                if model == "reve":
                    signal = (signal - signal.mean(1, keepdims=True)) / signal.std(1, keepdims=True)
                segments = torch.from_numpy(segments_of(signal, raw, own["sfreq"], length))
                regions = torch.tensor(montage["regions"])
                for batch in segments.split(max(1, own["channels_per_batch"] // len(picks))):
                    tokens = encoders[model](batch, picks).flatten(2)
                    for pooling, vectors in pooled(model, tokens, regions).items():
                        pieces[model, pooling][index].append(vectors.flatten(1))
    embeddings = {key: [torch.cat(own).numpy() for own in pieces.pop(key)] for key in list(pieces)}
    return embeddings, np.concatenate(labels), np.repeat(np.arange(len(labels)), [len(own) for own in labels])


def study(settings: dict[str, Any]) -> list[float]:
    embeddings, labels, participants = embed(settings)
    aurocs = []
    for (model, pooling), by_montage in embeddings.items():
        transfers = pooling != "concat" or model == "luna"
        with threadpool_limits(settings["probe_threads"][pooling]):
            for seed, features in product(range(settings["n_splits"]), by_montage):
                parts = split_participants(participants.max() + 1, seed)
                train, validation, test = (np.flatnonzero(np.isin(participants, part)) for part in parts)
                probe = best_probe(features, labels, train, validation)
                tested = by_montage if transfers and seed < settings["n_transfer_splits"] else [features]
                aurocs += [area(probe, own[test], labels[test]) for own in tested]
    return aurocs


if __name__ == "__main__":
    main(study)
