"""The `datasets` section: where recordings are, and how they become labelled segments."""

from typing import Literal

from eegframe.spec.fields import Count, OneOrMore, Positive, Section, Span, SpecPath
from eegframe.spec.simulation import Simulation
from eegframe.spec.splits import Split


class Labels(Section):
    """Where a segment's label comes from: events, or a field of its recording."""

    events: dict[str, str] | None = None
    """Event name to label. Each event is a trial."""
    file: str | None = None
    """A companion file that holds the events, named by a pattern over the recording's fields."""
    field: str | None = None
    """The field that labels the whole recording."""
    map: dict[str, str] | None = None
    """The field's values to labels. Recordings with another value are left out."""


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
    max_per_event: Count | None = None
    """Keep the first so many segments of each trial."""
    max_per_label: Count | None = None
    """Keep each participant's first so many segments of each label."""


class Dataset(Section):
    """A cohort of recordings with labels and a split."""

    source: Literal["files", "bids", "eegbci", "moabb", "simulated"] = "files"
    """How recordings are found."""
    root: SpecPath | None = None
    """The data folder. `~` and `${VAR}` expand; a relative path starts at the spec's folder."""
    pattern: str | None = None
    """Files below `root`. Each `{name}` becomes a text field of the recording; `*` and `**` match anything."""
    select: dict[str, OneOrMore[str]] = {}
    """Keep recordings by field. Every value must match some recording."""
    simulate: Simulation = Simulation()
    """The cohort of a `simulated` source."""
    layout: str | None = None
    """Electrode positions: an MNE template or a positions file."""
    labels: Labels | None = None
    """Where labels come from."""
    segments: Segments
    """How trials are cut into windows."""
    split: Split = Split()
    """Who or what is in train, validation and test."""
    reference: Literal["montage_average", "full_average", "none"] | None = None
    """By default `montage_average`, or `none` for bipolar channels."""
    regions: str = "10"
    """The regions of `roi` pooling: `10`, `20`, or a table of your own."""
