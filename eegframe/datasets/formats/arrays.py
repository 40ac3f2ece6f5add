"""Bare NumPy and MATLAB arrays, whose rate and channels the spec supplies."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.contents import Contents, Event, joined_trials
from eegframe.errors import listing, suggest

_AXES = ("trials", "channels", "samples")


def read_variables(path: Path, wanted: list[str] | None = None) -> dict[str, np.ndarray]:
    """Return a file's arrays by name, at least those `wanted`. A struct's members are `struct.member`."""
    if path.suffix.lower() == ".npy":
        return {path.stem: np.load(path)}
    if path.suffix.lower() == ".npz":
        with np.load(path) as archive:
            return dict(archive)
    from pymatreader import read_mat

    some = read_mat(path, variable_names=list({name.split(".")[0] for name in wanted})) if wanted else {}
    return dict(_flattened(some)) or dict(_flattened(read_mat(path)))


def read_array(
    path: Path,
    sfreq: float,
    channels: list[str],
    variable: str | None,
    labels: str | None,
    onsets: str | None,
    axes: list[str] | None,
) -> Contents:
    """The arguments are the keys of a dataset's `arrays` section."""
    variables = read_variables(path, [name for name in (variable, labels, onsets) if name] if variable else None)
    if variable is None:
        candidates = [name for name, array in variables.items() if array.ndim >= 2]
        if len(candidates) != 1:
            raise ValueError(f"it holds {listing(variables)}; name the signal in `arrays.variable`")
        variable = candidates[0]
    trials = _as_trials(_variable(variables, variable), len(channels), axes)
    trials = trials.astype(float, casting="same_kind", copy=False)
    contents = joined_trials(channels, trials, sfreq, np.ones(len(channels)))
    starts = [0, *contents.breaks]
    if labels:
        names, duration = _variable(variables, labels).ravel().tolist(), trials.shape[2] / sfreq
        if onsets:
            first = 1 if path.suffix.lower() == ".mat" else 0
            samples = _variable(variables, onsets).ravel().astype(float)
            if not np.allclose(samples, samples.round(), rtol=0, atol=1e-3):
                raise ValueError(f"{onsets!r} holds fractions, but `arrays.onsets` counts samples and not seconds")
            starts, duration = [round(sample) - first for sample in samples], 0.0
        if len(names) != len(starts):
            raise ValueError(f"{labels!r} has {len(names)} values for {len(starts)} trials; check `arrays`")
        contents.events = [
            Event(start / sfreq, duration, f"{name:.15g}" if isinstance(name, float) else str(name).strip())
            for start, name in zip(starts, names, strict=True)
        ]
    return contents


def _flattened(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, np.fromiter(value, object) if isinstance(value, list) else np.asarray(value)


def _variable(variables: dict[str, np.ndarray], name: str) -> np.ndarray:
    if name not in variables:
        raise ValueError(f"it has no variable {name!r}. {suggest(name, variables)}")
    return variables[name]


def _as_trials(array: np.ndarray, n_channels: int, axes: list[str] | None) -> np.ndarray:
    """Return (n_trials, n_channels, n_times)."""
    if axes is None:
        transposed = array.ndim == 2 and array.shape[0] != n_channels
        axes = ["samples", "channels"] if transposed else list(_AXES[-array.ndim :])
    fits = array.ndim >= 2 and sorted(axes) == sorted(_AXES[-array.ndim :]) and len(axes) == array.ndim
    if not fits or array.shape[axes.index("channels")] != n_channels:
        raise ValueError(
            f"its array has shape {array.shape}, which is not ({', '.join(axes)}) with {n_channels} channels; "
            "check `arrays.channels` and `arrays.axes`"
        )
    ordered = array.transpose([axes.index(axis) for axis in _AXES if axis in axes])
    return ordered if ordered.ndim == 3 else ordered[None]
