"""Writers of headsets' text exports.

Each takes a path and (n_channels, n_times) microvolts, and returns the path. `markers` maps a sample to its number,
and the samples in `lost` are left out as if they had never arrived.
"""

import numpy as np

START = 1_700_000_000.0
MUSE = ["TP9", "AF7", "AF8", "TP10"]
EPOC = ["AF3", "F7", "F3", "FC5", "T7", "P7", "O1", "O2", "P8", "T8", "FC6", "F4", "F8", "AF4"]
BOARD_RATES = {4: 200, 8: 250, 16: 125}  # by their channels: the Ganglion, the Cyton and the Daisy


def arrival_times(n_times, sfreq, packet, seed=0):
    """POSIX times at which samples reach a computer: in packets, each a little late, by a clock that is a bit off."""
    n_packets = n_times // packet + 1
    sent = np.arange(1, n_packets + 1) * packet / sfreq * 1.0005
    arrived = np.maximum.accumulate(sent + np.random.default_rng(seed).exponential(0.012, n_packets))
    return START + np.repeat(arrived, packet)[:n_times]


def write_mind_monitor(path, microvolts, markers=None, lost=(), sfreq=256, every=1, seed=0):
    """`every=256` gives the app's default of one row a second."""
    bands = [f"{band}_{site}" for band in ("Delta", "Theta", "Alpha", "Beta", "Gamma") for site in MUSE]
    others = ["AUX_RIGHT", "Accelerometer_X", "Gyro_X", "HeadBandOn", *(f"HSI_{site}" for site in MUSE), "Battery"]
    header = ["TimeStamp", *bands, *(f"RAW_{site}" for site in MUSE), *others, "Elements"]
    dates, blank = _dates(arrival_times(microvolts.shape[1], sfreq, 12, seed)), [""] * (len(header) - 2)
    rows = [header, [dates[0], *blank, "/muse/event/connected Muse-0000"]]
    for sample, cells in _samples(microvolts, lost)[::every]:
        if sample in (markers or {}):
            rows.append([dates[sample], *blank, f"/Marker/{markers[sample]}"])
        rows.append([dates[sample], *["0.5"] * len(bands), *cells, *["1.0"] * len(others)])
    return _write(path, rows)


def write_muse_lsl(path, microvolts, markers=None, lost=()):
    rows = [
        [f"{START + sample / 256:.3f}", *cells, "7.0", (markers or {}).get(sample, 0)]
        for sample, cells in _samples(microvolts, lost)
    ]
    return _write(path, [["timestamps", *MUSE, "Right AUX", "Marker0"], *rows])


def write_openbci(path, microvolts, markers=None, lost=(), version=6):
    """`version` is the GUI's, 4 to 6, or "brainflow". Version 4 with markers is the Cyton's marker mode."""
    n_channels, n_times = microvolts.shape
    sfreq, n_others = BOARD_RATES[n_channels], 8 if n_channels == 4 else 13
    times = arrival_times(n_times, sfreq, 8)
    dates, rows = _dates(times), []
    for sample, cells in _samples(microvolts, lost):
        counter = {4: (sample % 201 + 1) // 2, 8: sample % 256, 16: 2 * sample % 256}[n_channels]
        marker = (markers or {}).get(sample, 0)
        if version == 4:
            others = [marker] if markers else ["0.040"] * 3
            rows.append([counter, *cells, *others, dates[sample][11:], round(1000 * times[sample])])
        else:
            rows.append([f"{counter:.1f}", *cells, *["0.0"] * n_others, f"{times[sample]:.6f}", f"{marker:.6f}"])
            rows[-1] += [] if version == "brainflow" else [dates[sample]]
    if version == "brainflow":
        return _write(path, rows, "\t")
    head = [["%OpenBCI Raw EEG Data"], [f"%Number of channels = {n_channels}"], [f"%Sample Rate = {sfreq} Hz"]]
    if version == 4:
        return _write(path, [*head, ["%First Column = SampleIndex"], *rows], ", ")
    header = ["Sample Index", *(f"EXG Channel {number}" for number in range(n_channels)), *["Other"] * n_others]
    header += ["Timestamp", "Marker Channel" if version == 6 else "Other", "Timestamp (Formatted)"]
    return _write(path, [*head, header, *rows], ", ")


def write_emotiv_pro(path, microvolts, markers=None, lost=(), intervals=(), interpolated=()):
    """`intervals` holds the first sample, the last sample and the number of markers that have a duration."""
    marks = {sample: [100 + sample, 1, number] for sample, number in (markers or {}).items()}
    for index, (first, last, number) in enumerate(intervals, 1):
        marks |= {first: [index, 2, number], last: [-index, 2, number]}
    title = [f"title:test, start timestamp:{START}, headset type:EPOCX, sampling rate:eeg_128;mot_64, version:2.2, "]
    header = ["Timestamp", "EEG.Counter", "EEG.Interpolated", *(f"EEG.{site}" for site in EPOC), "EEG.RawCq"]
    header += ["MarkerIndex", "MarkerType", "MarkerValueInt", "EEG.MarkerHardware", "CQ.AF3", "POW.AF3.Theta"]
    rows = []
    for sample, cells in _samples(microvolts, lost):
        first = [f"{START + sample / 128.06:.6f}", f"{sample % 128:.6f}", int(sample in interpolated)]
        rows.append([*first, *cells, 500, *marks.get(sample, [""] * 3), "0.000000", 4, "" if sample % 16 else 1.5])
    return _write(path, [title, header, *rows])


def write_testbench(path, microvolts, markers=None, lost=()):
    names = " ".join(["COUNTER", "INTERPOLATED", *EPOC, "RAW_CQ", "CQ_AF3", "GYROX", "MARKER"])
    title = [f"title:test, recorded:01.02.15 10.00.00, sampling:128, subject:1, labels:{names} , chan:20, units:emotiv"]
    rows = [
        [sample % 129, 0, *cells, 500, 4, 1700, (markers or {}).get(sample, 0)]
        for sample, cells in _samples(microvolts, lost)
    ]
    return _write(path, [title, *rows], ", ")


def write_plain(path, microvolts, names=None, separator=",", before=None, after=None):
    """`before` and `after` map other columns' names to their cells. Semicolons come with decimal commas."""
    before, after = before or {}, after or {}
    rows = [
        [*(column[sample] for column in before.values()), *cells, *(column[sample] for column in after.values())]
        for sample, cells in _samples(microvolts, ())
    ]
    if separator == ";":
        rows = [[str(cell).replace(".", ",") for cell in row] for row in rows]
    return _write(path, [[*before, *names, *after], *rows] if names else rows, separator)


def _samples(microvolts, lost):
    rows = enumerate(microvolts.T.tolist())
    return [(sample, [f"{value:.3f}" for value in values]) for sample, values in rows if sample not in lost]


def _dates(times):
    return [date.replace("T", " ") for date in (1000 * times).astype("datetime64[ms]").astype(str)]


def _write(path, rows, separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path
