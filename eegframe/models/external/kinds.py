"""Parse and check the architectures `KIND:NAME` of external models, without running their code."""

import csv
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from eegframe.errors import InputError, suggest
from eegframe.identity import digest
from eegframe.models.architectures.builtin import PIPELINE
from eegframe.models.architectures.traits import Architecture
from eegframe.models.external.user_code import UserCode

BAND = (1.0, 50.0)
_WELL_KNOWN = ("EEGNet", "ShallowFBCSPNet", "Deep4Net", "EEGConformer", "ATCNet")  # where braindecode is not installed
KINDS = {
    "braindecode": Architecture(
        band=BAND, tokens="global", fixed_channels=True, citation="braindecode, https://braindecode.org"
    ),
    "classifier": Architecture(band=BAND, tokens="global", fixed_channels=True),
    "encoder": Architecture(band=BAND, tokens="global"),
    "channel_encoder": Architecture(band=BAND, tokens="channel"),
    "sklearn": replace(PIPELINE, band=BAND, citation="Pedregosa et al. (2011), scikit-learn, JMLR 12"),
}


def is_external(architecture: str) -> bool:
    return ":" in architecture


def may_lack_weights(architecture: str) -> bool:
    """Whether this is a user's own encoder, which may compute fixed features. Only running it would tell."""
    return architecture.startswith(("encoder:", "channel_encoder:"))


def kind_and_name(architecture: str) -> tuple[str, str]:
    kind, _, name = architecture.partition(":")
    if kind not in KINDS:
        raise InputError(f"Architecture {architecture!r} starts with an unknown kind. {suggest(kind, KINDS)}")
    if not name.isidentifier():
        raise InputError(f"Architecture {architecture!r} must end in the name of a class or function: {kind}:MyNet.")
    return kind, name


def check_external(architecture: str, code: Path | None) -> str:
    """Check that the model can be found, and return a hash of the user's code or of braindecode's version."""
    kind, name = kind_and_name(architecture)
    if kind == "braindecode":
        if code is not None:
            raise InputError(f"{architecture} takes no `code`. Remove it, or write classifier:{name} to use your file.")
        if name not in (names := _braindecode_models()):
            raise InputError(f"braindecode has no model {name!r}. {suggest(name, names)}")
        return digest(version("braindecode"))
    if code is None:
        raise InputError(f"{architecture} needs `code`: the Python file that defines {name}.")
    user_code = UserCode(code)
    if (defined := user_code.lacks(name)) is not None:
        raise no_such_name(code, name, defined)
    user_code.check_imports()
    return user_code.sha256


def no_such_name(code: Path, name: str, defined: Iterable[str]) -> InputError:
    return InputError(f"{code} has no class or function {name!r}. {suggest(name, defined)}")


def braindecode_hint(name: str) -> str | None:
    """Return how to write one of braindecode's models that was named bare, as in `eegnet`."""
    known = _braindecode_models() if find_spec("braindecode") else _WELL_KNOWN
    nearest = get_close_matches(name.lower(), spelt := {each.lower(): each for each in known}, n=1, cutoff=0.85)
    return f"braindecode has it: write `architecture: braindecode:{spelt[nearest[0]]}`." if nearest else None


def _braindecode_models() -> list[str]:
    """List braindecode's models from the table that it ships, since importing it would import PyTorch."""
    package = find_spec("braindecode")
    if package is None or package.origin is None:
        raise InputError("braindecode is not installed. Install it with: pip install braindecode")
    with (Path(package.origin).parent / "models" / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row["Model"] for row in csv.DictReader(file)]
