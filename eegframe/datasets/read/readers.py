"""Read a recording with the reader for its format, and turn the reader's failures into clear errors."""

import contextlib
import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from eegframe.datasets.read.contents import Contents, RecordingSource
from eegframe.datasets.read.formats import devices
from eegframe.datasets.read.formats.arrays import read_array
from eegframe.datasets.read.formats.brainvision import read_brainvision
from eegframe.datasets.read.formats.cnt import read_cnt
from eegframe.datasets.read.formats.edf import read_edf, read_gdf
from eegframe.datasets.read.formats.eeglab import read_eeglab
from eegframe.datasets.read.formats.from_mne import Options
from eegframe.datasets.read.formats.headsets import read_signal_table
from eegframe.datasets.read.formats.saved import SAVED, read_saved
from eegframe.datasets.read.formats.table_formats import TABLE_SUFFIXES
from eegframe.errors import InputError, Unsettled

READERS: dict[str, Callable[[Path, Options], Contents]] = {
    **dict.fromkeys((".edf", ".bdf"), read_edf),
    ".gdf": read_gdf,
    **dict.fromkeys((".vhdr", ".ahdr"), read_brainvision),
    ".set": read_eeglab,
    **dict.fromkeys((".fif", ".fif.gz"), devices.read_fif),
    ".cnt": read_cnt,
    **dict.fromkeys((".mff", ".raw"), devices.read_egi),
    **dict.fromkeys((".cdt", ".dap"), devices.read_curry),
    ".eeg": devices.read_nihon_kohden,
    ".lay": devices.read_persyst,
    ".data": devices.read_nicolet,
    ".hea": devices.read_wfdb,
    **dict.fromkeys((".nedf", ".nxe", ".dat", ".ns3", ".con", ".sqd"), devices.read_any),
}
ARRAYS = (".npy", ".npz", ".mat")
# The suffixes of data files that have a separate header, and the suffixes of those headers.
_HEADERS = {
    ".eeg": (".vhdr", ".ahdr"),
    ".dat": (".vhdr", ".lay", ".hea", ".dap"),
    ".fdt": (".set",),
    ".mat": (".hea",),
}
# Warnings of MNE's readers that mean data was lost, and the plan's note for each.
_DAMAGE = re.compile("Invalid tag|.*likely truncated")
_REMARKS = {
    "Omitted": "{} The file may have been cut short.",
    "No LOG file": "its .LOG file is missing, and with it any events.",
    "Could not decode log": "events that are not in UTF-8 are left out. Name theirs in `options: {{encoding: ...}}`.",
    "All EEG channels are not referenced": "its channels were recorded against different references.",
    r"\d+ events have an onset that is NaN": "some of its events have no time, and are left out.",
}


def suffix_of(path: Path | str) -> str:
    name = Path(path).name.lower()
    return ".fif.gz" if name.endswith(".fif.gz") else Path(name).suffix


def header_of(path: Path) -> Path | None:
    """Return the header file beside a data file, or None if there is none."""
    return next(filter(Path.exists, map(path.with_suffix, _HEADERS.get(suffix_of(path), ()))), None)


def read_contents(source: RecordingSource) -> Contents:
    """Read all channels. Any failure is an `InputError` that names the file."""
    if "simulate" in source:
        from eegframe.datasets.read.simulator import simulate

        microvolts, sfreq, names = simulate(source["simulate"])
        return Contents(list(names), microvolts, sfreq, np.ones(len(names)))
    path, options = Path(source["path"]), source.get("options", {})
    try:
        contents = _read(path, source.get("arrays") or {}, options)
    except MemoryError:
        raise
    except Exception as error:  # the readers of damaged files fail in every way
        raise _explained(error, path, options) from error
    contents.files.append(path)
    return contents


def _read(path: Path, arrays: Options, options: Options) -> Contents:
    suffix = suffix_of(path)
    if suffix == SAVED:
        return read_saved(path)
    if suffix in TABLE_SUFFIXES:
        return read_signal_table(path, arrays.get("sfreq"), arrays.get("channels"), arrays.get("labels"))
    if suffix in ARRAYS and arrays.get("sfreq") and arrays.get("channels"):
        return read_array(path, **arrays)
    if (header := header_of(path)) and header.suffix == ".dap":
        suffix = header.suffix
    elif header:
        raise Unsettled(f"it holds only the samples of {header.name}. Point `pattern` at the {header.suffix} file.")
    if suffix in ARRAYS:
        raise Unsettled("a bare array needs the keys `arrays: {sfreq, channels}` and `unit`.", "arrays")
    if arrays:
        raise Unsettled("it says its own rate and channels. Remove `arrays`.")
    import mne

    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("WARNING"):
        warnings.simplefilter("always")
        with contextlib.redirect_stdout(io.StringIO()):  # some readers print
            contents = READERS.get(suffix, devices.read_any)(path, options)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if _DAMAGE.match(message):
            raise ValueError("it is truncated")
        if not contents.counts_pauses:  # for EDF+D, MNE's annotations were replaced by our own reading
            contents.remarks += [text.format(message) for start, text in _REMARKS.items() if re.match(start, message)]
    return contents


def _explained(error: Exception, path: Path, options: Options) -> InputError:
    """Turn a reader's exception into an `InputError` that gives the cause and the fix."""
    if isinstance(error, Unsettled):
        return error.at(path)
    text = " ".join(str(error).split()).rstrip(".")
    if package := re.search(r"pip install ([\w-]+)|No module named '(\w+)", text):
        return Unsettled(f"{path}: reading this format needs another package: pip install {package[1] or package[2]}.")
    if any(f"'{name}'" in text for name in options):
        return Unsettled(f"{path}: its reader does not take these `options`: {text}.", "options")
    if text.startswith("Unsupported file type") and "Try reading" not in text:
        hint = "Point `pattern` at the recordings, or convert them to EDF, BrainVision or FIF."
        return Unsettled(f"{path}: eegframe reads no {path.suffix or 'such'} files. {hint}")
    if key := re.search("`(arrays.sfreq)`|no header, and `(arrays.channels)`", text):
        return Unsettled(f"{path}: {text}.", key[1] or key[2])
    if isinstance(error, PermissionError):
        return Unsettled(f"{path}: {error.strerror}. Close programs that hold it, or check its permissions.")
    if isinstance(error, FileNotFoundError) and error.filename:
        text = f"its file {Path(error.filename).name} is missing; put it beside it"
    if "any of the possible readers" in text:
        text = "it is in none of the formats with this suffix, or its header file is missing"
    if not text or isinstance(error, AssertionError | AttributeError | LookupError):
        text = "it is damaged, or not in the format of its suffix"
    return InputError(f"{path} cannot be read: {text}.")
