"""A planned recording's signal, as every model's preprocessing receives it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eegframe.datasets.amplitudes import gain
from eegframe.datasets.channels import Rows
from eegframe.datasets.hashes import unchanged
from eegframe.datasets.intake import Entry
from eegframe.datasets.preprocessing import Preprocessing, Signal, condition
from eegframe.datasets.readers import read_contents
from eegframe.datasets.scan import Scan, checksum
from eegframe.errors import InputError
from eegframe.identity import digest
from eegframe.models.cap import Cap
from eegframe.montages.mixing import interpolation_matrix
from eegframe.spec.datasets import Dataset


@dataclass(frozen=True, eq=False)
class Recording:
    """A recording as the plan fixes it.

    Attributes
    ----------
    sfreq
        The rate of `read_signal`'s result.
    recipe
        JSON for `read_signal`.
    content_id
        A hash of all that decides `read_signal`'s result, and of no name, path or label.
    """

    name: str
    participant: str
    fields: dict[str, str]
    sfreq: float
    mains: float | None
    recipe: dict[str, Any]
    content_id: str


def plan_recording(entry: Entry, scan: Scan, rows: Rows, cap: Cap, dataset: Dataset) -> Recording:
    """Fix how a recording is read. The channels of `cap` that are not in `rows` will be interpolated."""
    traces = [scan.traces[rows[name]] for name in cap.names if name in rows]
    gains = [gain(trace, dataset.unit) for trace in traces]
    sfreq, prefilter = scan.sfreq, None
    if dataset.prefilter:
        sfreq = dataset.prefilter.sfreq or sfreq
        prefilter = {"sfreq": sfreq, "highpass": dataset.prefilter.band[0], "lowpass": dataset.prefilter.band[1]}
    steps = {
        "checksum": digest([trace.checksum for trace in traces], scan.sfreq),
        "breaks": scan.breaks,
        "gains": None if np.allclose(gains, 1) else gains,
        "interpolate_on": cap.to_json() if len(traces) < len(cap) else None,
        "prefilter": prefilter,
        "clip": dataset.quality.clip if dataset.quality else None,
    }
    source = {key: entry.source[key] for key in ("path", "arrays", "options", "simulate") if key in entry.source}
    # A simulation is known by its recipe, since its last bits may differ between machines.
    identity = steps | ({"checksum": source["simulate"]} if "simulate" in source else {})
    content_id = digest(identity, [(name, name in rows) for name in cap.names])
    recipe = steps | {"source": source, "stamps": scan.stamps, "rows": [rows.get(name) for name in cap.names]}
    mains = dataset.mains or scan.mains
    return Recording(entry.name, entry.participant, entry.fields, sfreq, mains, recipe, content_id)


def read_signal(recipe: dict[str, Any]) -> Signal:
    """Return the full cap's channels in its order and in microvolts, after interpolation, prefilter and clipping."""
    signal = read_unclipped(recipe)
    if recipe["clip"] is None:
        return signal
    return Signal(signal.microvolts.clip(-recipe["clip"], recipe["clip"]), signal.sfreq, signal.breaks)


def read_unclipped(recipe: dict[str, Any]) -> Signal:
    contents = read_contents(recipe["source"])
    rows = [row for row in recipe["rows"] if row is not None]
    if not unchanged(recipe["stamps"]):  # a file that was only touched or copied still serves
        found = [checksum(contents.microvolts[row]) for row in rows if row < len(contents.labels)]
        if digest(found, contents.sfreq) != recipe["checksum"]:
            raise InputError(f"{recipe['source']['path']} has changed since the plan. Run `eegframe plan` again.")
    microvolts = contents.microvolts[rows]
    if recipe["gains"] is not None:
        microvolts *= np.array(recipe["gains"])[:, None]
    if recipe["interpolate_on"] is not None:
        good = [place for place, row in enumerate(recipe["rows"]) if row is not None]
        microvolts = interpolation_matrix(Cap.from_json(recipe["interpolate_on"]), good) @ microvolts
    signal = Signal(microvolts, contents.sfreq, tuple(recipe["breaks"]))
    if recipe["prefilter"] is not None:
        signal = condition(signal, Preprocessing(**recipe["prefilter"], notch=()))
    return signal
