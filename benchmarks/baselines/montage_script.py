"""The montage study as a script over MNE, braindecode and scikit-learn.

Each file is read once and filtered once for each model. Embeddings are computed once, without gradients, and kept in
memory. Each probe is fitted once and scored under every montage.
"""

from collections import defaultdict
from typing import Any

import mne
import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.baselines.braindecode_models import Embed, build
from benchmarks.baselines.probe_loop import best_probe
from benchmarks.baselines.signal import filtered, labels_of, read_recordings, segments_of, split_participants
from benchmarks.script import main


def encoder(model: str, names: list[str], n_times: int) -> Embed:
    sites = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    return build(model, names, np.array([sites[name] for name in names]), n_times)


def embed(settings: dict[str, Any]) -> tuple[dict[str, list[np.ndarray]], np.ndarray, np.ndarray]:
    """Return each model's embeddings under each montage, and every segment's label and participant."""
    length, montages = settings["length"], settings["montages"]
    encoders = {
        model: encoder(model, montages[0]["channels"], round(length * own["sfreq"]))
        for model, own in settings["models"].items()
    }
    pieces: dict[tuple[str, int], list[torch.Tensor]] = defaultdict(list)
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
                    pieces[model, index].append((tokens if model == "luna" else regions @ tokens).flatten(1))
    embeddings = {
        model: [torch.cat(pieces.pop((model, index))).numpy() for index in range(len(montages))] for model in encoders
    }
    return embeddings, np.concatenate(labels), np.repeat(np.arange(len(labels)), [len(own) for own in labels])


def study(settings: dict[str, Any]) -> list[float]:
    embeddings, labels, participants = embed(settings)
    aurocs = []
    with threadpool_limits(settings["probe_threads"]):
        for seed in range(settings["n_splits"]):
            parts = split_participants(participants.max() + 1, seed)
            train, validation, test = (np.flatnonzero(np.isin(participants, part)) for part in parts)
            for by_montage in embeddings.values():
                for features in by_montage:
                    probe = best_probe(features, labels, train, validation)
                    aurocs += [roc_auc_score(labels[test], probe.decision_function(own[test])) for own in by_montage]
    return aurocs


if __name__ == "__main__":
    main(study)
