"""Find labels that can be read from the eyes: from slow waves that follow the cue and are largest beside the eyes."""

from pathlib import Path

import numpy as np
import polars as pl

from eegframe.datasets.intake.cohort import Cohort
from eegframe.datasets.intake.recordings import Recording
from eegframe.datasets.leaks.doubt import Doubt
from eegframe.datasets.read.hashes import recall, remember
from eegframe.datasets.signal.recipes import read_signal
from eegframe.errors import counted
from eegframe.identity import digest
from eegframe.montages.eyes import beside_eyes
from eegframe.numerics.metrics import auroc
from eegframe.spec.datasets import Dataset

VERSION = 1
_MAX_VALUES = 2**23  # samples times channels, of all the recordings that are read again
_MAX_RECORDINGS = 24
_MAX_TRIALS = 200  # of each recording
_MIN_TRIALS = 40
_N_STEPS = 6
_MAX_SECONDS = 2.0  # the eyes follow a cue at once
_N_FOLDS = 5
_MIN_AUROC = 0.65
_MIN_Z = 4.0


def eye_confound(cohort: Cohort, dataset: Dataset, cache: Path) -> Doubt | None:
    """Doubt a cap that has only channels beside the eyes, or labels that those channels' slow waves predict."""
    eyes = np.isin(cohort.cap.names, beside_eyes(cohort.cap.names, cohort.cap.head))
    if eyes.all():
        return Doubt(
            "eyes",
            f"Every channel ({len(eyes)} of {len(eyes)}) lies beside the eyes. Any score may then come from blinks or "
            "eye movements and not from the brain. Record a channel further back, or an EOG, to tell them apart.",
        )
    if not eyes.any() or not (sample := _sample(cohort)):
        return None
    seconds = min(dataset.segments.length, _MAX_SECONDS)
    key = [(recording.content_id, trials.rows()) for recording, trials in sample]
    path = cache / "gaze" / f"{digest(VERSION, key, seconds, eyes.tolist())}.json"
    if (score := recall(path)) is None:
        waves = np.concatenate([_slow_waves(recording, trials["onset"], seconds) for recording, trials in sample])
        labels = np.concatenate([trials["class_index"] for _, trials in sample])
        remember(path, score := _eye_score(waves, labels, eyes))
    if not score:
        return None
    label, between = ("a high or low target", "the two") if cohort.is_regression else ("the label", "labels")
    return Doubt(
        "eyes",
        f"Slow waves in the {counted(int(eyes.sum()), 'channel')} beside the eyes predict {label} "
        f"with AUROC {score:.2f} in a sample of {sum(len(trials) for _, trials in sample):,} trials, and differ more "
        f"between {between} there than anywhere else. A model may then score by eye movements or blinks and not by the "
        "brain. Report each model's score on a montage without the frontal channels too.",
    )


def _sample(cohort: Cohort) -> list[tuple[Recording, pl.DataFrame]]:
    """Choose a few recordings that hold several labels, spread over the cohort, with each trial's first segment."""
    trials = cohort.segments.unique(["recording", "trial"], keep="first", maintain_order=True)
    trials = trials.filter(pl.col("label").n_unique().over("recording") > 1)
    names = set(trials["recording"])
    sizes = {name: scan.n_times * len(scan.traces) for name, scan in cohort.scans.items()}
    mixed = [each for each in cohort.recordings if each.name in names and sizes[each.name] <= 4 * _MAX_VALUES]
    if not mixed:
        return []
    count = min(len(mixed), _MAX_RECORDINGS, -(-_MAX_VALUES // max(sizes[each.name] for each in mixed)))
    chosen = [mixed[place * len(mixed) // count] for place in range(count)]
    sample = [
        (each, trials.filter(recording=each.name).select("onset", "class_index")[:_MAX_TRIALS]) for each in chosen
    ]
    return sample if sum(len(own) for _, own in sample) >= _MIN_TRIALS else []


def _slow_waves(recording: Recording, onsets: pl.Series, seconds: float) -> np.ndarray:
    """Return (n_trials, n_channels, n_steps): each trial's start, averaged in a few steps, on a scale of its own."""
    signal = read_signal(recording.recipe)
    width = max(int(seconds * signal.sfreq) // _N_STEPS, 1)
    samples = np.rint(onsets.to_numpy() * signal.sfreq).astype(int)[:, None] + np.arange(width * _N_STEPS)
    windows = signal.microvolts.take(samples, axis=1, mode="clip")
    waves = windows.reshape(*windows.shape[:2], _N_STEPS, width).mean(axis=-1).swapaxes(0, 1)
    waves -= waves[..., :1]  # offsets and drift can be far larger than a saccade
    waves -= waves.mean(axis=0)
    if waves.shape[1] > 2:  # unlike the mean, the median does not spread a wave at one site over all the others
        waves -= np.median(waves, axis=1, keepdims=True)
    return np.clip(waves / (waves.std() + 1e-12), -4, 4)


def _eye_score(waves: np.ndarray, labels: np.ndarray, eyes: np.ndarray) -> float:
    """Return the best cross-validated AUROC of a label from the channels `eyes`, or 0 unless it is high and sure.

    A response of the brain also reaches the forehead, so a label counts only if its mean wave is largest there.
    """
    features, best = waves[:, eyes].reshape(len(waves), -1), 0.0
    folds = np.arange(len(labels)) * _N_FOLDS // len(labels)
    for own in labels == np.unique(labels)[:, None]:
        if own.all() or not eyes[np.square(waves[own].mean(axis=0)).sum(axis=1).argmax()]:
            continue
        guesses = np.empty(len(labels))
        for test in folds == np.arange(_N_FOLDS)[:, None]:
            train = features[~test]
            scatter = train.T @ train + 0.05 * len(train) * np.eye(train.shape[1])
            guesses[test] = features[test] @ np.linalg.solve(scatter, train.T @ (own[~test] - own[~test].mean()))
        score = auroc(own.astype(int), np.stack([1 - (p := 1 / (1 + np.exp(-guesses))), p], axis=1)) or 0.0
        spread = np.sqrt((len(own) + 1) / (12 * own.sum() * (~own).sum()))
        if score >= max(_MIN_AUROC, 0.5 + _MIN_Z * spread):
            best = max(best, score)
    return best
