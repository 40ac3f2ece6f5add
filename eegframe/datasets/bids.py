"""BIDS datasets.

mne-bids only parses the names. Its readers leave lock files in the data, and its search for sidecars may return those
of another run.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.contents import Contents
from eegframe.datasets.patterns import match_files
from eegframe.errors import InputError, listing
from eegframe.tables import column, read_table

_SIGNALS = (".edf", ".bdf", ".vhdr", ".set", ".fif")
_POSITIONS = ("electrodes.tsv", "coordsystem.json")
_SIDECARS = ("events.tsv", "channels.tsv", "eeg.json", *_POSITIONS)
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
            participant = name.split("/")[0]
            if not all("-" in part for part in Path(name).name.split("_")[:-1]):
                raise InputError(f"{root / name}: a BIDS name is key-value pairs. Rename it, or use `source: files`.")
            if f"sub-{fields.pop('subject', '')}" != participant:
                raise InputError(f"{root / name}: the folder and the file name two participants. Correct one.")
            if fields.pop("split", "01") == "01":  # the first part of a FIF file leads to the others
                found[name] = {"participant": participant, **fields}
    return found


def find_sidecars(root: Path, names: Iterable[str]) -> Iterator[dict[str, list[str]]]:
    """Yield each recording's sidecars by kind, from the most general to the most specific.

    By BIDS's inheritance principle, one applies if it lies in the recording's folder or above it, and names no entity
    that the recording lacks.
    """

    @cache
    def sidecars_in(folder: Path) -> list[str]:
        files = (file.name for file in (root / folder).iterdir() if file.name.endswith(_SIDECARS))
        return sorted(files, key=lambda file: (file.count("_"), file))

    for name in map(Path, names):
        found: dict[str, list[str]] = {}
        for folder in reversed(name.parents):
            for file in sidecars_in(folder):
                *entities, kind = file.split("_")
                binding = {entity for entity in entities if not (kind in _POSITIONS and entity.startswith("space-"))}
                if kind in _SIDECARS and binding <= set(name.name.split("_")):
                    found.setdefault(kind, []).append(str(root / folder / file))
        yield found


def apply_sidecars(contents: Contents, sidecars: dict[str, list[str]]) -> None:
    """Take channel types, bad channels, positions and the mains frequency from the sidecars."""
    nearest = {kind: Path(paths[-1]) for kind, paths in sidecars.items()}
    if "channels.tsv" in nearest:
        _apply_channels(contents, nearest["channels.tsv"])
    for path in sidecars.get("eeg.json", []):
        if isinstance(mains := _read_json(Path(path)).get("PowerLineFrequency"), int | float):
            contents.mains = float(mains)
    if nearest.keys() >= set(_POSITIONS):
        electrodes, system = (nearest[kind] for kind in _POSITIONS)
        try:
            contents.positions = _positions(electrodes, _read_json(system)) or contents.positions
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{electrodes} or {system.name} holds a position that is no number ({error}).") from error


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
    points = np.array(table[:, 1:].rows(), dtype=float) * _METRES[system["EEGCoordinateUnits"]]
    given = system.get("AnatomicalLandmarkCoordinates", "n/a")
    landmarks = {} if given == "n/a" else {name.upper(): point for name, point in given.items()}
    if landmarks.keys() >= {"NAS", "LPA", "RPA"}:
        scale = _METRES.get(system.get("AnatomicalLandmarkCoordinateUnits", ""), _METRES[system["EEGCoordinateUnits"]])
        to_head = get_ras_to_neuromag_trans(*(np.multiply(landmarks[name], scale) for name in ("NAS", "LPA", "RPA")))
        points = apply_trans(to_head, points)
    elif system.get("EEGCoordinateSystem") in _FRONT_LEFT_UP:
        points = points[:, [1, 0, 2]] * [-1, 1, 1]
    return dict(zip(table[:, 0], points.tolist(), strict=True))
