"""The `datasets` section: where recordings are, and how they become labelled segments."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from eegframe.errors import listing
from eegframe.spec.fields import (
    Band,
    Count,
    OneOrMore,
    Positive,
    ProblemAt,
    Rate,
    Section,
    Seed,
    Span,
    SpecPath,
    as_list,
    resolve_path,
)
from eegframe.spec.montages import name_or_path
from eegframe.spec.simulation import Simulation
from eegframe.spec.splits import Split

BLANK = "???"
"""What `eegframe init` writes where only the user knows the value."""


def _below_root(value: str, info: ValidationInfo) -> str:
    return str(resolve_path(value, info)) if value.startswith(("./", "~", "$")) else value


def _mains(value: float) -> float:
    if value not in (50, 60):
        raise ValueError(f"mains is 50 or 60 Hz, not {value:g}")
    return value


def _axes(value: str) -> str:
    if sorted(value.upper().translate(str.maketrans("LPI", "RAS"))) != sorted("RAS"):
        raise ValueError(f"{value!r} names no axes; give one each of R or L, A or P, and S or I, such as ALS")
    return value.upper()


def _blanks(value: Any, keys: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    if isinstance(value, dict):
        return [blank for key, item in value.items() for blank in _blanks(item, (*keys, key))]
    return [keys] if BLANK in as_list(value) else []


def _file_alone(value: Any) -> Any:
    return {"file": value} if isinstance(value, str | Path) else value


def _named_as_they_are(value: Any) -> Any:
    return {str(name): name for name in value} if isinstance(value, list) else value


Text = Annotated[str, Field(min_length=1)]
Pattern = Annotated[Text, AfterValidator(lambda pattern: pattern.replace("\\", "/"))]  # as typed on Windows
NameOrPath = Annotated[Text, AfterValidator(name_or_path)]
LabelMap = Annotated[
    dict[str, Text],
    Field(min_length=1),
    BeforeValidator(_named_as_they_are, json_schema_input_type=dict[str, str] | list[str]),
]


class Participants(Section):
    """A table whose columns become fields of the recordings. Its file name alone will do."""

    file: Annotated[Text, AfterValidator(_below_root)]
    """CSV, TSV, Excel or JSON, below `root`. A path starting with `./` is beside the spec."""
    sheet: str | None = None
    """The sheet of a workbook, or the list to take from a JSON object."""
    skip_rows: Annotated[int, Field(ge=0)] = 0
    """Title rows above the header."""
    key: str | None = None
    """The column that identifies a row; by default the first."""
    field: str = "participant"
    """The field of a recording that `key` must equal."""
    participant: str | None = None
    """The column that names the person, so that their repeat visits stay together."""


class Labels(Section):
    """Where a segment's label comes from: events, or a field of its recording."""

    kind: Literal["classes", "regression"] | None = None
    """`regression` predicts a number: that in `field`, in `column`, or else each event's name. By default labels are
    classes, unless they are many different numbers; then this key must say which."""
    events: LabelMap | None = None
    """Event name to label, or a list of names to keep as they are. Each event is a trial. Under regression, the types
    of the rows whose `column` is used; by default every row with a number."""
    file: Pattern | None = None
    """A companion file below `root` that holds the events, named by a pattern over the recording's fields."""
    column: str | None = None
    """The column of an events table that names the events; by default `trial_type`, or else `value`. Under
    regression, the column that holds the numbers."""
    clock: Literal["recording", "file"] | None = None
    """Where a companion file's onsets count from, if the files leave doubt: the `recording`'s first sample, in stored
    signal alone, or the `file`'s own start, with any pauses and cropped signal."""
    field: str | None = None
    """The field that labels the whole recording."""
    map: LabelMap | None = None
    """The field's values to labels. Recordings with another value are left out."""
    positive: Text | None = None
    """Which of two labels is the positive class, whose recall is the sensitivity. By default the last by name."""

    @property
    def names_a_source(self) -> bool:
        """Whether it says where labels come from. With only `kind` or `column`, every event is a trial."""
        return bool(self.events or self.field or self.column or self.kind)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.kind == "regression":
            return self._is_numeric()
        if (self.events and self.field) or not (self.names_a_source or self.positive):
            raise ValueError("give either `events` or `field`")
        if self.map and not self.field:
            raise ValueError("`map` goes with `field`; `events` already maps names to labels")
        if (self.field or not self.names_a_source) and (self.file or self.column):
            raise ValueError("`file` and `column` go with `events`; a table of fields goes under `participants`")
        return self

    def _is_numeric(self) -> Self:
        for key in ("map", "positive"):
            if getattr(self, key):
                raise ProblemAt(f"`{key}` goes with classes, but a regression predicts a number; drop it", key)
        if self.field and (self.events or self.file or self.column):
            raise ValueError("the number is either in a `field` or in the events; drop `field`, or the other keys")
        if self.events and not self.column:
            raise ProblemAt("name the `column` of the events table that holds these events' numbers", "events")
        if any(name != label for name, label in (self.events or {}).items()):
            raise ProblemAt("a regression takes a list of events to keep, such as [go], without labels", "events")
        return self


class Segments(Section):
    """How trials are cut into windows."""

    length: Positive
    """Seconds."""
    offset: float = 0.0
    """Seconds from a trial's start to its first segment."""
    stride: Positive | None = None
    """Seconds between segments; by default their length."""
    crop: Span | None = None
    """The span of each recording to use, in seconds."""
    overlap: Literal["reject", "keep"] = "reject"
    """What happens to a segment that reaches into a trial of another label or, under a split by trial, into another
    trial's segment. `keep` is for fast designs such as the P300 speller."""
    max_per_event: Count | None = None
    """Keep the first so many segments of each trial."""
    max_per_label: Count | None = None
    """Keep each participant's first so many segments of each label. Under regression, of each value of `labels.field`,
    or of all their trials together."""


class Arrays(Section):
    """What a bare NumPy or MATLAB array, or a table of samples, does not say."""

    sfreq: Positive | None = None
    """The sampling rate in Hz. A headset's export or a table with a time column tells its own."""
    channels: OneOrMore[str] | None = None
    """The name of every channel, in the array's order. A table with a header tells its own."""
    variable: str | None = None
    """The array's name in a `.npz` or `.mat` file; dots reach into a struct. Needed if the file holds several."""
    labels: str | None = None
    """The variable that holds an event name for each trial, or for each of `onsets`; or a table's column of markers."""
    onsets: str | None = None
    """The variable that holds the sample of each event in a continuous signal: from 1 in MATLAB, from 0 in NumPy."""
    axes: tuple[Literal["trials", "channels", "samples"], ...] | None = None
    """The order of the axes, unless it is channels and samples either way round, or trials, channels, samples."""

    @model_validator(mode="after")
    def _onsets_are_named(self) -> Self:
        if self.onsets and not self.labels:
            raise ValueError("`onsets` needs `labels`, the variable that names each event")
        return self


class Moabb(Section):
    """One of MOABB's datasets."""

    dataset: str
    """Its class, such as `Lee2019_MI`."""
    options: dict[str, Any] = {}
    """Arguments of that class."""


class Prefilter(Section):
    """Filtering of each whole recording, once, before any model's own preprocessing."""

    band: Band = (None, None)
    """The pass band `[low, high]` in Hz, at least 0.5 wide. `low` is at least 0.001, and below half of each
    recording's rate and of `sfreq`. `null` leaves an edge open."""
    sfreq: Rate | None = None
    """The rate to resample to, in Hz: from 1 to 100,000, at most 16 times a recording's own, and enough for 4 samples
    in a segment."""


class Quality(Section):
    """Clipping and rejection by amplitude, after `prefilter`."""

    clip: Positive
    """Microvolts. Samples beyond it, of either sign, are set to it."""
    max_fraction: Annotated[float, Field(ge=0, le=1)] = 0.05
    """Reject a segment in which some channel is beyond `clip` for more than this share of the time."""


class SampleParticipants(Section):
    """A random part of the cohort, the same for all cells. It is drawn before any signal is read."""

    n: Count
    """How many participants."""
    seed: Seed = 0
    """Decides who."""


class Dataset(Section):
    """A cohort of recordings with labels and a split."""

    source: Literal["files", "bids", "eegbci", "moabb", "simulated"] = "files"
    """How recordings are found."""
    root: SpecPath | None = None
    """The data folder. `~` and `${VAR}` expand; a relative path starts at the spec's folder."""
    pattern: Pattern | None = None
    """Files below `root`. Each `{name}` becomes a text field, `{name:3}` one of that width; `*` and `**` match any."""
    participant_id: Text | None = None
    """Who a recording is from, if that takes several fields of `pattern`: `"{group}-{number}"`."""
    select: dict[str, OneOrMore[str]] = {}
    """Keep recordings by field. Every value must match some recording."""
    participants: (
        Annotated[Participants, BeforeValidator(_file_alone, json_schema_input_type=str | Participants)] | None
    ) = None
    """A table of further fields. A `bids` source uses its `participants.tsv` by default."""
    arrays: Arrays | None = None
    """How to read `.npy`, `.npz` and `.mat` files, and tables of samples."""
    options: dict[str, Any] = {}
    """Arguments of MNE's reader for the format, such as `encoding` for EDF or `data_format` for Neuroscan."""
    breaks: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    """Further events that mark a pause or a gap in the signal. The marks of each format are known."""
    moabb: Moabb | None = None
    """The dataset of a `moabb` source."""
    simulate: Simulation = Simulation()
    """The cohort of a `simulated` source."""
    origin: Literal["hbn", "lee2019", "eegmmidb", "eegmat", "tuab", "caueeg", "challenge2018"] | None = None
    """The public dataset that this is, so that models which saw it in pre-training are marked."""
    layout: NameOrPath | None = None
    """Electrode positions: an MNE template, a positions file, or `digitised` for those in the recordings. By default
    the template that fits the channel names, or else `digitised`."""
    position_axes: Annotated[str, AfterValidator(_axes)] | None = None
    """Where x, y and z of the recordings' positions point, if they do not say or say it wrongly: `RAS` is right,
    anterior and superior, and `ALS` anterior, left and superior."""
    channels: OneOrMore[str] | None = None
    """Use only these channels, or a set such as `10-20`."""
    exclude_channels: OneOrMore[str] | None = None
    """Leave these channels out."""
    rename: dict[str, Text] = {}
    """A channel's label in the files, to the electrode that it is. Every label must match some channel."""
    bad_channels: Literal["exclude_recording", "interpolate"] = "exclude_recording"
    """What happens to a recording in which a channel of the full cap is absent, flat, not finite or marked bad.
    `interpolate` also repairs a channel of implausible amplitude, which otherwise stops the plan."""
    bad_files: Literal["stop", "exclude"] = "stop"
    """What happens when a file is corrupt, truncated or of implausible amplitude."""
    unit: Literal["V", "mV", "uV", "µV", "nV"] | None = None
    """The unit of the numbers in the files, where they do not say or say it wrongly."""
    mains: Annotated[float, AfterValidator(_mains)] | None = None
    """The power line's frequency, 50 or 60 Hz, where the files do not say or say it wrongly."""
    prefilter: Prefilter | None = None
    """Filtering that every model's input shares."""
    quality: Quality | None = None
    """Clipping and rejection by amplitude."""
    labels: Labels | None = None
    """Where labels come from. `simulated` and `moabb` sources default to their own events."""
    segments: Segments
    """How trials are cut into windows."""
    sample_participants: SampleParticipants | None = None
    """Use a random part of the cohort."""
    min_segments: Count = 1
    """Leave out participants with fewer segments."""
    allow_duplicates: bool = False
    """Permit the same signal under two participants, or twice under a split within participants."""
    unrelated_ids: bool = False
    """Under `test_dataset`, equal ids in this dataset and the other are different people. Shared signal still stops
    the plan."""
    split: Split = Split()
    """Who or what is in train, validation and test."""
    reference: Literal["montage_average", "full_average", "none"] | None = None
    """By default `montage_average`, or `none` for bipolar channels."""
    regions: NameOrPath = "10"
    """The regions of `roi` pooling: `10`, `20`, or a table of your own."""

    @property
    def is_regression(self) -> bool:
        """Whether each segment's label is a number to predict."""
        if self.labels and self.labels.kind:
            return self.labels.kind == "regression"
        return self.simulate.target == "continuous"

    @model_validator(mode="before")
    @classmethod
    def _is_filled_in(cls, value: Any) -> Any:
        if blanks := _blanks(value):
            names = listing((".".join(map(str, keys)) for keys in blanks), 6)
            raise ProblemAt(f"fill in each blank ({BLANK}), as the comment above it says: {names}", *blanks[0])
        return value

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        needed = {
            "files": ["root", "pattern", "labels"],
            "bids": ["root", "labels"],
            "eegbci": ["labels"],
            "moabb": ["moabb"],
        }
        for key in needed.get(self.source, []):
            if getattr(self, key) is None:
                raise ValueError(f"a dataset with `source: {self.source}` needs `{key}`")
        if "labels" in needed.get(self.source, []) and self.labels and not self.labels.names_a_source:
            raise ProblemAt("give either `events` or `field`; `positive` only picks one of their labels", "labels")
        own = dict.fromkeys(("pattern", "participant_id", "arrays"), "files")
        for key, source in (own | {"moabb": "moabb", "simulate": "simulated"}).items():
            if self.source != source and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` goes with `source: {source}`, but the source is {self.source}")
        if self.arrays and not self.unit and not str(self.pattern).lower().endswith((".csv", ".tsv", ".txt")):
            raise ValueError("bare arrays do not say their unit; add `unit: uV`, or V, mV or nV")
        if self.labels and self.labels.file and not self.root:
            raise ValueError("`labels.file` is looked for below `root`; add `root`")
        return self
