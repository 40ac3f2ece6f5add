"""Save a recording from memory under a hash of its content, and read it again.

The file is a NumPy archive of the samples and of the other attributes as JSON. FIF would not do: MNE rescales the
user's epochs in place to write it, rounds the rate, and splits large files.
"""

import hashlib
import json
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eegframe.datasets.read.contents import Contents, Event, Start
from eegframe.errors import Unsettled
from eegframe.filesystem import rename

SAVED = ".eegframe"
SAVED_EPOCHS = f"-epo{SAVED}"
PLAN_AGAIN = "It holds data from memory, so plan the study again from Python; no result is lost."


def save_contents(contents: Contents, folder: Path, epoched: bool) -> Path:
    """Write a recording into `folder`, unless the same content is there already."""
    microvolts = np.ascontiguousarray(contents.microvolts)
    attributes = {name: value for name, value in vars(contents).items() if name not in ("microvolts", "files")}
    header = json.dumps(attributes, default=lambda value: value.tolist()).encode()
    content = hashlib.sha256(header + microvolts.dtype.str.encode())
    content.update(microvolts.data)
    path = folder / f"{content.hexdigest()[:24]}{SAVED_EPOCHS if epoched else SAVED}"
    return write_once(path, lambda file: np.savez(file, microvolts=microvolts, header=np.frombuffer(header, np.uint8)))


def write_once(path: Path, write: Callable[[BinaryIO], object]) -> Path:
    """Write a file that is named by its content. It appears whole or not at all, and one that exists is left alone."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with partial.open("wb") as file:
                write(file)
            rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def read_saved(path: Path) -> Contents:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            microvolts, header = archive["microvolts"], json.loads(archive["header"].tobytes())
    except FileNotFoundError:
        raise Unsettled(f"it is gone, as when a store is moved or its cache deleted. {PLAN_AGAIN}") from None
    except EOFError, ValueError, zipfile.BadZipFile:
        raise Unsettled(f"it is damaged. Delete it. {PLAN_AGAIN}") from None
    header["events"] = [Event(*event) for event in header["events"]]
    header |= {"units": np.array(header["units"]), "start": header["start"] and Start(*header["start"])}
    return Contents(microvolts=microvolts.astype(float, copy=False), **header)
