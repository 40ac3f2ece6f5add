"""Damage that MNE would read past, giving a shorter recording or events at the wrong time."""

from pathlib import Path
from typing import BinaryIO

_BLOCK = 256  # bytes of an EDF header for the file, and again for each signal
_BEFORE_SAMPLE_COUNTS = 216  # bytes for each signal


def check_edf(path: Path) -> None:
    """Raise a `ValueError` for an EDF or BDF file that is shorter than its header says, or has gaps in time."""
    width = 3 if path.suffix.lower() == ".bdf" else 2
    with path.open("rb") as file:
        header = file.read(_BLOCK).replace(b"\0", b" ")
        try:
            n_records, seconds, n_signals = int(header[236:244]), float(header[244:252]), int(header[252:256])
            labels = [file.read(16) for _ in range(n_signals)]
            file.seek(_BLOCK + _BEFORE_SAMPLE_COUNTS * n_signals)
            sizes = [width * int(file.read(8).strip(b"\0")) for _ in range(n_signals)]
        except ValueError:
            raise ValueError("it does not start with a whole EDF or BDF header") from None
        start, size = _BLOCK * (n_signals + 1), path.stat().st_size
        if size < (expected := start + n_records * sum(sizes)):
            raise ValueError(f"it is truncated, with {size:,} bytes where its header promises {expected:,}")
        clocks = [place for place, label in enumerate(labels) if b"DF Annotations" in label]
        if header[193:197] == b"DF+D" and clocks and n_records > 1:
            first = start + sum(sizes[: clocks[0]])
            elapsed = _record_time(file, first + (n_records - 1) * sum(sizes)) - _record_time(file, first)
            if (gaps := elapsed - (n_records - 1) * seconds) > 1e-3:
                raise ValueError(f"it is EDF+D with {gaps:g} s of gaps; export each continuous part as its own file")


def _record_time(file: BinaryIO, place: int) -> float:
    """In EDF+, each record's annotations open with the time at which it starts."""
    file.seek(place)
    return float(file.read(32).split(b"\x14")[0])


def check_brainvision(header: Path, signal: Path, n_channels: int, n_times: int) -> None:
    """Raise a `ValueError` for a signal file that ends early or in the middle of a sample."""
    settings = brainvision_settings(header)
    ragged = settings.get("DataFormat") == "BINARY" and signal.stat().st_size % (n_channels * max(n_times, 1))
    if ragged or n_times < int(settings.get("DataPoints") or 0):
        raise ValueError(f"{signal.name} is truncated")


def brainvision_settings(header: Path) -> dict[str, str]:
    lines = (line.partition("=") for line in header.read_text(encoding="utf-8", errors="replace").splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}
