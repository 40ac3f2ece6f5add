"""A planned model, with its identity, token shape and input limits. Nothing here imports PyTorch."""

from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from eegframe.errors import InputError, suggest
from eegframe.models.architectures.builtin import ARCHITECTURES, PIPELINES
from eegframe.models.architectures.traits import Architecture, Size, channel_rows
from eegframe.models.external.kinds import KINDS, braindecode_hint, is_external, kind_and_name
from eegframe.montages.cap import Cap

MFLOP_PER_SECOND = 70_000  # of one core
MFLOP_PER_SAMPLE = 0.3  # of a small convolutional network
_BUILT_IN = ARCHITECTURES | PIPELINES


def architecture(name: str) -> Architecture:
    if is_external(name):
        return KINDS[kind_and_name(name)[0]]
    if name not in _BUILT_IN:
        is_misspelt = get_close_matches(name.lower(), _BUILT_IN, cutoff=0.8)
        hint = (not is_misspelt and braindecode_hint(name)) or suggest(name, _BUILT_IN)
        raise InputError(f"There is no architecture {name!r}. {hint}")
    return _BUILT_IN[name]


@dataclass(frozen=True)
class Model:
    """An architecture with its size, options and weights."""

    architecture: str
    size: str | None = None
    """None means the architecture's default."""
    weights: str = "none"
    """`pretrained` or `file`, with `path` and `sha256`; `random`, drawn from `seed`; `none`; or `restored`, left unset
    for `restore_classifier` to fill."""
    path: Path | None = None
    sha256: str | None = None
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    code: Path | None = None
    code_sha256: str | None = None
    """The hash of the code behind any model that is not built in. `code` is the file of a user's own."""
    exported: bool = False
    """`path` is the network of an export, whose tensors have eegframe's own names."""

    def to_json(self) -> dict[str, Any]:
        return {key: str(value) if isinstance(value, Path) else value for key, value in asdict(self).items()}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Model:
        paths: dict[str, Any] = {key: Path(value[key]) for key in ("path", "code") if value[key]}
        return cls(**value | paths)

    def identity(self) -> dict[str, Any]:
        """Return everything that affects results, for task ids. Weights count by their hash, not their path."""
        defaults = {name: values[0] for name, values in self.traits.options.items()}
        return {
            "architecture": self.architecture,
            "version": self.traits.version,
            "size": self.size_name,
            "weights": self.sha256 or self.seed,
            "options": {name: value for name, value in self.options.items() if (name, value) not in defaults.items()},
            "code": self.code_sha256,
        }

    @property
    def traits(self) -> Architecture:
        return architecture(self.architecture)

    @property
    def size_name(self) -> str | None:
        return self.size or next(iter(self.traits.sizes), None)

    @property
    def dimensions(self) -> Size | None:
        return self.traits.sizes.get(self.size_name or "")

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of a built-in encoder's constructor: the size's, then the options or their defaults."""
        defaults = {name: values[0] for name, values in self.traits.options.items()}
        return {**(self.dimensions.arguments if self.dimensions else {}), **defaults, **self.options}

    def n_patches(self, n_times: int) -> int:
        return self.traits.patching.count(n_times) if self.traits.patching else 1

    def token_shape(self, n_channels: int, n_times: int) -> tuple[int, int, int] | None:
        """Return one segment's (channels or 1, patches, features), or None if only running the network shows it."""
        if (size := self.dimensions) is None:
            return None
        n_tokens = self.n_patches(n_times) * self.arguments.get(self.traits.tokens_per_patch, 1)
        return n_channels if self.traits.tokens == "channel" else 1, n_tokens, size.width

    def refusal(self, n_times: int, sfreq: float) -> str | None:
        """Return why segments of this length are too short or too long for the model, or None if they fit."""
        traits, patching = self.traits, self.traits.patching
        found = f"these have {n_times} ({n_times / sfreq:g} s at {sfreq:g} Hz)"
        least = max(traits.min_samples, round(traits.min_seconds * sfreq), patching.length if patching else 0)
        if n_times < least:
            return f"{self.architecture} needs segments of at least {least} samples ({least / sfreq:g} s), but {found}"
        if patching and patching.most and patching.count(n_times) > patching.most:
            most = patching.length + (patching.most - 1) * patching.hop
            return f"{self.architecture} takes segments of at most {most} samples ({most / sfreq:g} s), but {found}"
        return None

    def unplaced(self, cap: Cap) -> list[str]:
        """Return the cap's channels that are missing from the model's table of names, if it has one."""
        table = self.traits.channel_table
        return [name for name in cap.names if name.upper() not in channel_rows(table)] if table else []

    def seconds(self, n_channels: int, n_times: int) -> float:
        """Estimate the time of one segment's forward pass on one core."""
        if (size := self.dimensions) is None:
            return MFLOP_PER_SAMPLE * n_times / MFLOP_PER_SECOND
        return self.n_patches(n_times) * (n_channels * size.mflop_per_token + size.mflop_per_patch) / MFLOP_PER_SECOND
