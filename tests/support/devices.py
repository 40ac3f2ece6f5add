"""Recordings in the formats that MNE cannot write, or with headers that it would not write."""

import struct
from datetime import datetime

import edfio
import numpy as np
import scipy.io

from tests.support.recordings import CHANNELS

RATE = 100
NIGHT = datetime(2021, 3, 4, 22, 30)


def write_edf(path, microvolts, labels=CHANNELS, events=None, start=None, trigger=None, dated=True):
    """EDF or BDF by the suffix. `trigger` is a label with its codes, and `microvolts` may be None."""
    is_bdf = path.suffix == ".bdf"
    File, Signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    rows = [] if microvolts is None else zip(microvolts, labels, strict=True)
    signals = [Signal(row, RATE, label=label, physical_dimension="uV") for row, label in rows]
    if trigger:
        label, codes = trigger
        whole = dict.fromkeys(("physical_range", "digital_range"), (-(2**23), 2**23 - 1))
        signals.append(Signal(np.asarray(codes, float), RATE, label=label, **whole if is_bdf else {}))
    clock = {"starttime": start.time()} if start else {}
    clock |= {"recording": edfio.Recording(startdate=start.date())} if start and dated else {}
    notes = None if events is None else [edfio.EdfAnnotation(*event) for event in events]
    path.parent.mkdir(parents=True, exist_ok=True)
    File(signals, annotations=notes, **clock).write(path)
    return path


def edit(path, old, new, count=-1):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, count))
    return path


def pause_edf(path, second, length, n_seconds):
    """Make an EDF+ file discontinuous: its records from `second` on start `length` seconds later."""
    for record in reversed(range(second, n_seconds)):
        assert len(str(record)) == len(str(record + length))
        edit(path, b"+%d\x14\x14" % record, b"+%d\x14\x14" % (record + length))
    return edit(path, b"DF+C", b"DF+D")


def write_gdf(path, values, labels=CHANNELS, events=(), unit="uV"):
    """GDF 1.25 in 16 bits, with `values` in `unit`. Events are (onset, code)."""
    n_channels, seconds, limit = len(values), values.shape[1] // RATE, np.abs(values).max()

    def each(kind, value):
        return np.full(n_channels, value, kind).tobytes()

    fixed = b"GDF 1.25" + b"X X".ljust(160) + b"2021030422300000"
    fixed += struct.pack("<q44xq3I", 256 * (n_channels + 1), seconds, 1, 1, n_channels)
    signals = b"".join(label.ljust(16).encode() for label in labels) + each("S80", "") + each("S8", unit.ljust(8))
    signals += each("<f8", -limit) + each("<f8", limit) + each("<i8", -30000) + each("<i8", 30000) + each("S80", "")
    signals += each("<i4", RATE) + each("<i4", 3) + each("S32", "")
    records = np.rint(values * 30000 / limit).astype("<i2").reshape(n_channels, seconds, RATE).swapaxes(0, 1)
    onsets, codes = np.reshape(events, (-1, 2)).T
    table = struct.pack("<4BI", 1, RATE, 0, 0, len(events)) + (1 + RATE * onsets).astype("<u4").tobytes()
    path.write_bytes(fixed + signals + records.tobytes() + table + codes.astype("<u2").tobytes())
    return path


def write_neuroscan(path, microvolts, events=(), width=2, stated=0):
    """`width` is a sample's bytes, `stated` the header's count of samples, and events are (onset, code)."""
    n_channels, step = len(microvolts), 0.1 if width == 2 else 0.001
    header = bytearray(900 + 75 * n_channels)
    samples = np.rint(microvolts.T / step).astype(f"<i{width}").tobytes()
    struct.pack_into("<H4xH", header, 370, n_channels, RATE)
    struct.pack_into("<i18xi4xi", header, 864, stated, len(header) + len(samples), 1)
    for row, label in enumerate(CHANNELS[:n_channels]):
        struct.pack_into("<10s9x2f32xf8xf", header, 900 + 75 * row, label.encode(), row, row**2 % 7, 204.8, step)
    places = [(code, len(header) + width * n_channels * (round(onset * RATE) + 1)) for onset, code in events]
    table = b"".join(struct.pack("<H2xi", *place) for place in places)
    path.write_bytes(header + samples + struct.pack("<B2i", 1, len(table), 0) + table)
    return path


def write_persyst(path, microvolts, order=range(8), more=""):
    """`order` is that in which the channel map lists the channels, and `more` holds further sections."""
    np.rint(microvolts.T * 100).astype("<i4").tofile(path.with_suffix(".dat"))
    channels = "\n".join(f"{CHANNELS[row]}={row + 1}" for row in order)
    path.write_text(
        f"[FileInfo]\nFile={path.stem}.dat\nFileType=Interleaved\nSamplingRate={RATE}\nHeaderLength=0\n"
        f"Calibration=0.01\nWaveformCount=8\nDataType=7\n[Patient]\nSex=\nHand=\nBirthDate=02/03/80\n"
        f"TestDate=03/04/2021\nTestTime=22:30:00\n[ChannelMap]\n{channels}\n{more}"
    )
    return path


def write_eeglab_epochs(path, trials, events, before=0.2):
    """`trials` is (n_trials, n_channels, n_times), and each has a list of (seconds from its zero, type)."""
    n_trials, n_channels, n_times = trials.shape
    rows = [
        (name, 1 + trial * n_times + RATE * (before + time))
        for trial in range(n_trials)
        for time, name in events[trial]
    ]
    dataset = {
        "data": trials.transpose(1, 2, 0),
        "nbchan": n_channels,
        "pnts": n_times,
        "trials": n_trials,
        "srate": float(RATE),
        "xmin": -before,
        "xmax": (n_times - 1) / RATE - before,
        "chanlocs": np.array([(label,) for label in CHANNELS[:n_channels]], [("labels", object)]),
        "event": np.array(rows, [("type", object), ("latency", object)]),
    }
    scipy.io.savemat(path, {"EEG": dataset}, appendmat=False)
    return path


def write_table(path, *rows, separator="\t"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def bids_file(root, ending, person="01"):
    """The path of a recording's file or sidecar, such as `eeg.edf` or `events.tsv`."""
    folder = root / f"sub-{person}" / "eeg"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"sub-{person}_task-x_{ending}"
