"""The `models` section of a spec."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationInfo

from eegframe.errors import suggest
from eegframe.spec.fields import Band, Positive, Rate, Section, Seed, SpecPath, resolve_path

WEIGHTS = ("pretrained", "random", "none")


def _keyword_or_path(weights: Any, info: ValidationInfo) -> Any:
    if weights in WEIGHTS or not isinstance(weights, str | Path):
        return weights
    path = resolve_path(weights, info)
    if str(weights).replace("-", "_").isidentifier() and not path.exists():
        raise ValueError(f"{weights!r} is neither a keyword nor a file. {suggest(str(weights), WEIGHTS)}")
    return str(path)


def _frequency_or_mains(notch: Any) -> Any:
    """One message, where the union would give one for each of its members."""
    try:
        valid = notch in (None, "mains") or 1 <= float(notch) < float("inf")
    except TypeError, ValueError:
        valid = False
    if not valid:
        raise ValueError(f"expected a frequency in Hz (1 or more), `mains` or null, but found {notch!r}")
    return notch


class Preprocess(Section):
    """Overrides of the model's own preprocessing. A key that is left out keeps the model's value."""

    sfreq: Rate | None = None
    """The rate to resample to, in Hz: from 1 to 100,000, at most 16 times a recording's own, and enough for 4 samples
    in a segment. `null` keeps the recordings' own."""
    band: Band | None = None
    """The pass band `[low, high]` in Hz, at least 0.5 wide. `low` is at least 0.001, and below half of every rate that
    the signal has. `null` turns off the filter, or one edge of it."""
    notch: Annotated[Positive | Literal["mains"] | None, BeforeValidator(_frequency_or_mains)] = None
    """A frequency to remove, from 1 Hz, or `mains` for the dataset's. `null` turns it off."""
    normalize: Literal["recording", "segment"] | None = None
    """Where REVE's mean and deviation come from. By default the whole `recording`, but each `segment` where a split by
    trial puts one recording into both training and test."""


class ModelSection(Section):
    """A classical pipeline, or a network and its weights."""

    architecture: str | None = None
    """`bandpower`, `tangent_space`, `csp`, `singlem`, `cbramod`, `luna`, `reve`, `labram`, `tcn`, `matt`,
    `braindecode:NAME`, or with `code` `sklearn:NAME`, `classifier:NAME`, `encoder:NAME` or `channel_encoder:NAME`. The
    default is the model's key, or the architecture of an export that is its `weights`."""
    size: str | None = None
    """`base`, the default. LUNA also has `large` and `huge`, REVE `large`."""
    weights: Annotated[str, BeforeValidator(_keyword_or_path)] | None = None
    """`pretrained` (the authors' file; the default where there is one), `random`, or the path of a checkpoint or of
    an export's folder."""
    seed: Seed = 0
    """Decides random weights."""
    preprocess: Preprocess = Preprocess()
    """Overrides the model's rate, band, notch or normalisation."""
    learning_rate: Positive | None = None
    """This model's rate under `train`, unless the grid gives one. By default 0.001, or 0.0001 for a checkpoint."""
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    """The arithmetic of the network. The last two are faster on a GPU, and change results."""
    options: dict[str, Any] = {}
    """Settings of the architecture: REVE's `stages`, LaBraM's `temporal_sites` and `channel_sd`, or arguments of
    your own network or pipeline."""
    code: SpecPath | None = None
    """The Python file that defines your own network or pipeline."""
