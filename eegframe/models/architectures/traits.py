"""Describe an architecture without building it, so that planning needs no PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from eegframe.bundled import DATA


@dataclass(frozen=True)
class Release:
    """A file of weights as its authors published it, in a repository on Hugging Face or GitHub."""

    host: Literal["hub", "github"]
    repository: str
    revision: str
    file: str
    sha256: str


@dataclass(frozen=True)
class Size:
    """One size of an encoder."""

    width: int  # features of a token
    mflop_per_token: float  # rough cost of a forward pass, for each patch of each channel
    mflop_per_patch: float = 0.0  # and for each patch, whatever the number of channels
    batch_tokens: int = 1024  # channels x patches in the batch that runs fastest on a CPU
    arguments: Mapping[str, int] = field(default_factory=dict)  # for the network's constructor, besides `width`
    release: Release | None = None


@dataclass(frozen=True)
class Patching:
    """How a model cuts a segment into patches: their length and hop in samples, and the most that it takes."""

    length: int
    hop: int
    most: int | None = None

    def count(self, n_times: int) -> int:
        return (n_times - self.length) // self.hop + 1


@dataclass(frozen=True)
class Architecture:
    """What the planner needs to know about a family of networks."""

    # The preprocessing that it expects, in Hz. Without `sfreq`, it takes the recordings' own rate.
    sfreq: float | None = None
    band: tuple[float | None, float | None] | None = None
    notch: float | Literal["mains"] | None = None
    needs_moments: bool = False  # it takes z-scored signal, per recording or per segment, instead of microvolts
    patching: Patching | None = None
    min_samples: int = 1
    min_seconds: float = 0.0

    fixed_channels: bool = False  # its weights fit only the channels that it was trained on
    channel_table: str | None = None  # the bundled list of channel names that it knows, if it goes by name
    frame: Literal["head", "template"] | None = None  # the coordinates that it reads from a cap, if it goes by position
    order_sensitive: bool = False  # reordering the channels changes their tokens
    channelwise: bool = False  # a channel's tokens depend on that channel alone

    tokens: Literal["channel", "global"] | None = None  # with or without a channel axis; None if it cannot be probed
    tokens_per_patch: str = ""  # the constructor argument that gives their number, if that is not 1
    attention: bool = False  # it has a learned readout, the `attention` pooling
    trainable: bool = True  # it is a network with weights
    pipeline: bool = False  # it is no network, and is fitted whole
    stackable: bool = False  # `torch.vmap` can train several as one

    network: str = ""  # `module:Class` in `eegframe.models.architectures`
    version: int = 1  # part of every task id: raise it when the network's output changes
    sizes: Mapping[str, Size] = field(default_factory=dict)  # the first is the default
    options: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # allowed values; the first is the default

    nested_under: str | None = None  # the key under which the authors' checkpoints keep the state dict
    prefix: str = ""  # removed from a checkpoint's tensor names
    ignorable: tuple[str, ...] = ()  # regular expressions for a checkpoint's tensors that the network does not use
    pretrained_on: tuple[str, ...] = ()  # the datasets that the authors' weights are known to have seen
    citation: str = ""
    licence: str = ""


@cache
def channel_rows(table: str) -> dict[str, int]:
    """Each upper-case name's row in a model's channel embeddings. Row 0 belongs to the class token."""
    return {name: row for row, name in enumerate((DATA / table).read_text(encoding="utf-8").split(), start=1)}
