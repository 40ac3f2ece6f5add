"""`model.json`, which describes an exported model. docs/export.md has the format."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from eegframe.errors import InputError
from eegframe.models.model import Model
from eegframe.montages.cap import CapJson
from eegframe.spec.models import ModelSection, Preprocess
from eegframe.spec.targets import Target

FORMAT = 1
CARD, NETWORK, CODE = "model.json", "network.safetensors", "code"


class Card(BaseModel):
    """What an export's files need in order to be used, and what was measured of the model."""

    format: int = FORMAT
    eegframe: str
    study: str
    condition: dict[str, Any]
    """The grid, the measure and the axes of the condition that was exported."""
    score: dict[str, Any]
    """What that condition scored in the study, on people or trials that it was not fitted on."""
    n_participants: int
    n_segments: int
    lowest_rate: float
    """Of the training recordings, in Hz."""
    target: Target
    channels: list[str]
    """Those that a recording needs."""
    mixing: list[list[float]]
    """(n_inputs, n_channels): turns `channels` into the model's inputs, which are at `electrodes`."""
    electrodes: CapJson
    regions: list[list[float]] | None
    model: Model
    """Its `path` and `code` are names within the export."""
    version: int
    precision: str
    preprocess: dict[str, Any]
    dataset: dict[str, Any]
    """The keys by which the training recordings were read and cut."""
    files: dict[str, str]
    """The SHA-256 of each file of fitted numbers."""
    fitted_on: list[str]
    """A hash of one channel of each training recording, by which a later study can tell that it holds the same."""

    def model_in(self, folder: Path) -> Model:
        """Return the model, with the paths of its files in the export."""
        model = self.model
        return replace(model, path=model.path and folder / NETWORK, code=model.code and folder / CODE / model.code.name)


def read_card(folder: Path) -> Card:
    path = folder / CARD
    if not path.is_file():
        raise InputError(f"{folder} is no exported model, since it has no {CARD}. `eegframe export` writes one.")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{folder} was exported by the newer eegframe {content['eegframe']}. Upgrade eegframe.")
        card = Card.model_validate(content)
    except ValueError, KeyError, TypeError, ValidationError:
        raise InputError(f"{path} is damaged. Copy or export the model again.") from None
    if card.version != card.model.traits.version:
        raise InputError(
            f"{card.model.architecture} has changed since {folder} was exported. Use eegframe {card.eegframe}, or "
            "export it again."
        )
    return card


def export_behind(section: ModelSection) -> Path | None:
    """Return the export that a model's `weights` name, by its folder or by the network's file in it."""
    if not (path := Path(section.weights or "")).is_absolute():
        return None
    folder = path.parent if path.name == NETWORK and path.with_name(CARD).is_file() else path
    return folder if folder.is_dir() else None


def with_export_defaults(section: ModelSection) -> ModelSection:
    """Fill in what a model's section leaves out from the export that it names as `weights`, if it names one."""
    if not (folder := export_behind(section)):
        return section
    card = read_card(folder)
    model = card.model_in(folder)
    if model.path is None:
        raise InputError(f"{folder} holds {model.architecture}, which has no network to start from. Remove `weights`.")
    if section.architecture not in (None, model.architecture) or section.size not in (None, model.size):
        found = " ".join(filter(None, [model.architecture, model.size]))
        raise InputError(f"{folder} holds the weights of {found}. Remove `architecture` and `size`.")
    inherited = {key: value for key, value in card.preprocess.items() if key != "normalize"}
    return section.model_copy(
        update={
            "architecture": model.architecture,
            "size": model.size,
            "options": model.options | section.options,
            "code": section.code or model.code,
            "preprocess": Preprocess(**inherited | section.preprocess.model_dump(exclude_unset=True)),
        }
    )
