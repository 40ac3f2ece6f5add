"""One recording's signal file to its `Contents`, whatever the format."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.arrays import read_array
from eegframe.datasets.contents import MICROVOLTS, Contents, Event, Source, join_trials
from eegframe.datasets.integrity import brainvision_settings, check_brainvision, check_edf
from eegframe.errors import InputError

_EPOCHS_ENDINGS = ("-epo.fif", "_epo.fif", "-epo.fif.gz", "_epo.fif.gz")
_TRIGGER_BITS = 2**16 - 1  # above these, BioSemi's Status channel reports on the amplifier


def read_contents(source: Source) -> Contents:
    """Read all channels. Any failure is an `InputError` that names the file."""
    if "simulate" in source:
        from eegframe.datasets.simulation import simulate

        microvolts, sfreq, names = simulate(source["simulate"])
        return Contents(list(names), microvolts, sfreq, np.ones(len(names)))
    path = Path(source["path"])
    try:
        if source.get("arrays"):
            return read_array(path, **source["arrays"])
        if path.suffix.lower() in (".npy", ".npz", ".mat"):
            raise ValueError("a bare array needs the keys `arrays: {sfreq, channels}` and `unit`")
        return _read_wfdb(path) if path.suffix.lower() == ".hea" else _read_with_mne(path)
    except MemoryError:
        raise
    except Exception as error:  # the readers of damaged files fail in every way
        raise InputError(f"{path} cannot be read: {str(error).rstrip('.') or 'its header is damaged'}.") from error


def _read_wfdb(path: Path) -> Contents:
    import wfdb

    record = wfdb.read_record(path, layout="uniform")
    sensors = record.metadata.signals
    units = np.array([MICROVOLTS.get(sensor.units, 1.0) for sensor in sensors])
    return Contents(
        [str(sensor.name) for sensor in sensors],
        (record.signals.values * units).T,
        float(record.metadata.fs),
        units,
        [path, *(path.with_name(channel.storage.file_name) for channel in record.metadata.channels if channel.storage)],
        other_types={
            sensor.name: f"a sensor in {sensor.units}" for sensor in sensors if sensor.units not in MICROVOLTS
        },
    )


def _read_with_mne(path: Path) -> Contents:
    import mne

    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("WARNING"):
        warnings.simplefilter("always")
        recording = _open(path)
        contents = _from_raw(recording, path) if isinstance(recording, mne.io.BaseRaw) else _from_epochs(recording)
    for message in (str(warning.message) for warning in caught):
        if message.startswith("Invalid tag"):
            raise ValueError("it is truncated")
        if message.startswith("Omitted"):
            contents.remarks.append(f"{message} The file may have been cut short.")
    info = recording.info
    kinds = zip(contents.labels, info.get_channel_types(), strict=True)
    contents.other_types = {label: kind for label, kind in kinds if kind != "eeg"}
    contents.bads = list(info["bads"])
    contents.mains = info["line_freq"]
    contents.positions = {
        channel["ch_name"]: channel["loc"][:3].tolist()
        for channel in info["chs"]
        if np.isfinite(channel["loc"][:3]).all() and channel["loc"][:3].any()
    }
    contents.files += [*sorted(path.rglob("*")), path]
    return contents


def _open(path: Path) -> Any:
    import mne

    suffix = path.suffix.lower()
    if path.name.lower().endswith(_EPOCHS_ENDINGS):
        return mne.read_epochs(path, proj=False)
    if suffix == ".eeg" and path.with_suffix(".vhdr").exists():
        raise ValueError("it is BrainVision's signal file; point `pattern` at the .vhdr beside it")
    if suffix == ".raw":
        return mne.io.read_raw_egi(path, preload=True)
    if suffix in (".edf", ".bdf"):
        check_edf(path)
        raw = mne.io.read_raw(path, preload=True, encoding="latin1")  # any byte passes; EDF+ itself prescribes UTF-8
        names = set(raw.annotations.description)
        raw.annotations.rename({name: name.encode("latin1").decode(errors="replace") for name in names})
        return raw
    try:
        return mne.io.read_raw(path, preload=True)
    except TypeError as error:
        if suffix == ".set" and "trials" in str(error):  # only reading it tells that an EEGLAB file is epoched
            return mne.read_epochs_eeglab(path)
        raise


def _from_raw(raw: Any, path: Path) -> Contents:
    import mne

    sfreq, annotations = float(raw.info["sfreq"]), raw.annotations
    events = [
        Event(float(onset - raw.first_time), float(duration), str(name))
        for onset, duration, name in zip(annotations.onset, annotations.duration, annotations.description, strict=True)
    ]
    if "stim" in raw:
        mask = _TRIGGER_BITS if path.suffix.lower() == ".bdf" else None
        triggers = mne.find_events(raw, consecutive=True, shortest_event=1, initial_event=True, mask=mask)
        events += [Event(float((sample - raw.first_samp) / sfreq), 0.0, str(code)) for sample, _, code in triggers]
    microvolts = raw.get_data()
    microvolts *= 1e6
    files = [Path(name) for name in raw.filenames if name]
    if path.suffix.lower() == ".vhdr":
        check_brainvision(path, files[0], len(raw.ch_names), raw.n_times)
        files += [path.with_suffix(".vmrk"), path.parent / (brainvision_settings(path).get("MarkerFile") or path.name)]
    start = raw.info["meas_date"].timestamp() + raw.first_time if raw.info["meas_date"] else None
    return Contents(list(raw.ch_names), microvolts, sfreq, _header_units(raw, path), files, events, start=start)


def _header_units(raw: Any, path: Path) -> np.ndarray:
    """MNE converts to volts and keeps what it multiplied by only in private attributes."""
    if path.suffix.lower() in (".edf", ".bdf", ".gdf"):
        return 1e6 * np.asarray(raw._raw_extras[0]["units"], dtype=float)
    default = 1.0 if path.suffix.lower() in (".set", ".raw", ".mff", ".cnt") else 1e6
    declared = raw._orig_units if path.suffix.lower() == ".vhdr" else {}
    return np.array([MICROVOLTS.get(declared.get(label, ""), default) for label in raw.ch_names])


def _from_epochs(epochs: Any) -> Contents:
    """Each epoch is an event from its time zero to its end. What precedes zero is reached by a negative offset."""
    import mne

    sfreq = float(epochs.info["sfreq"])
    trials = epochs.get_data() * 1e6
    microvolts, starts = join_trials(trials)
    names = {code: name for name, code in epochs.event_id.items()}
    lead = max(0.0, -float(epochs.tmin))
    events = [
        Event(start / sfreq + lead, len(epochs.times) / sfreq - lead, names[code])
        for start, code in zip(starts, epochs.events[:, 2], strict=True)
    ]
    from_fif = isinstance(epochs, mne.epochs.EpochsFIF)
    units = np.full(len(microvolts), 1e6 if from_fif else 1.0)
    files = [] if from_fif else [Path(epochs.filename).with_suffix(".fdt")]
    steps = np.rint(np.diff(epochs.events[:, 0]) * sfreq / epochs._raw_sfreq).astype(int).tolist()
    counts = map(_shared_samples, trials, trials[1:], steps)
    repeats = [[start, count] for start, count in zip(starts[1:], counts, strict=True) if count]
    return Contents(list(epochs.ch_names), microvolts, sfreq, units, files, events, starts[1:], repeats)


def _shared_samples(first: np.ndarray, second: np.ndarray, step: int) -> int:
    """How far two epochs overlap. Their events may be placeholders, so the samples must agree but for a baseline."""
    count = first.shape[1] - step
    if step <= 0 or count < 2:
        return 0
    tail, head = np.diff(first[:, step:]), np.diff(second[:, :count])
    return count if np.nansum(np.abs(tail - head)) < 0.1 * np.nansum(np.abs(tail)) else 0
