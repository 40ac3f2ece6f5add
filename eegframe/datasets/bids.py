"""BIDS datasets. mne-bids parses names and finds sidecars; its readers leave lock files in the data, so we read."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.contents import Contents
from eegframe.datasets.patterns import match_files
from eegframe.errors import InputError, listing
from eegframe.tables import column, read_table

_SIGNALS = (".edf", ".bdf", ".vhdr", ".set", ".fif")
_SIDECARS = {"events": ".tsv", "channels": ".tsv", "electrodes": ".tsv", "coordsystem": ".json", "eeg": ".json"}
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_FRONT_LEFT_UP = ("CTF", "4DBti", "KitYokogawa", "EEGLAB", "EEGLAB-HJ")


def bids_recordings(root: Path) -> dict[str, dict[str, str]]:
    """Map each EEG file, relative to `root`, to its entities. The participant is `sub-01`, as in participants.tsv."""
    from mne_bids import get_entities_from_fname

    found = {}
    for name in match_files(root, "sub-*/**/eeg/sub-*_eeg.*"):
        if Path(name).suffix.lower() in _SIGNALS:
            entities = get_entities_from_fname(name, on_error="ignore", verbose="ERROR")
            fields = {entity: value for entity, value in entities.items() if value is not None}
            if fields.pop("split", "01") == "01":  # the first part of a FIF file leads to the others
                found[name] = {"participant": f"sub-{fields.pop('subject')}", **fields}
    return found


def find_sidecars(root: Path, name: str) -> dict[str, str]:
    """Return the paths of a recording's sidecars by suffix, inherited ones too."""
    from mne_bids import get_bids_path_from_fname

    try:
        path = get_bids_path_from_fname(root / name, check=False, verbose="ERROR").update(root=root, check=False)
    except (KeyError, ValueError) as error:
        raise InputError(f"{root / name}: not a BIDS name ({error}). Rename it, or use `source: files`.") from error
    found = {suffix: path.find_matching_sidecar(suffix, end, on_error="ignore") for suffix, end in _SIDECARS.items()}
    return {suffix: str(sidecar) for suffix, sidecar in found.items() if sidecar}


def apply_sidecars(contents: Contents, sidecars: dict[str, str]) -> None:
    """Take channel types, bad channels, positions and the mains frequency from the sidecars."""
    paths = {suffix: Path(path) for suffix, path in sidecars.items()}
    if "channels" in paths:
        _apply_channels(contents, paths["channels"])
    if "eeg" in paths and isinstance(mains := _read_json(paths["eeg"]).get("PowerLineFrequency"), int | float):
        contents.mains = float(mains)
    if "electrodes" in paths and "coordsystem" in paths:
        contents.positions = _positions(paths["electrodes"], _read_json(paths["coordsystem"])) or contents.positions


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}.") from error


def _apply_channels(contents: Contents, path: Path) -> None:
    table = read_table(path).fill_null("")
    labels = {label.casefold(): label for label in contents.labels}
    names = table[column(table, "name", path)].to_list()
    if not any(name.casefold() in labels for name in names):
        raise InputError(f"{path} lists {listing(names, 3)}, but the recording has {listing(contents.labels, 3)}.")
    for name, row in zip(names, table.rename(str.lower).iter_rows(named=True), strict=True):
        label, kind = labels.get(name.casefold(), name), row.get("type", "").lower()
        if kind == "eeg":
            contents.other_types.pop(label, None)
        elif kind:
            contents.other_types[label] = kind
        if row.get("status", "").lower() == "bad":
            contents.bads.append(label)


def _positions(path: Path, system: dict[str, Any]) -> dict[str, list[float]]:
    from mne.transforms import apply_trans, get_ras_to_neuromag_trans

    table = read_table(path)
    table = table.select(column(table, name, path) for name in ("name", "x", "y", "z")).drop_nulls()
    if system.get("EEGCoordinateUnits") not in _METRES or table.is_empty():
        return {}
    try:
        points = np.array(table[:, 1:].rows(), dtype=float) * _METRES[system["EEGCoordinateUnits"]]
    except ValueError as error:
        raise InputError(f"{path}: a position is no number ({error}).") from error
    landmarks = {name.upper(): point for name, point in system.get("AnatomicalLandmarkCoordinates", {}).items()}
    if landmarks.keys() >= {"NAS", "LPA", "RPA"}:
        scale = _METRES.get(system.get("AnatomicalLandmarkCoordinateUnits", ""), _METRES[system["EEGCoordinateUnits"]])
        to_head = get_ras_to_neuromag_trans(*(np.multiply(landmarks[name], scale) for name in ("NAS", "LPA", "RPA")))
        points = apply_trans(to_head, points)
    elif system.get("EEGCoordinateSystem") in _FRONT_LEFT_UP:
        points = points[:, [1, 0, 2]] * [-1, 1, 1]
    return dict(zip(table[:, 0], points.tolist(), strict=True))
