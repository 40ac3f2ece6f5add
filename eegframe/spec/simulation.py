"""The `simulate` key of a dataset: a cohort whose right answer is known."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from eegframe.spec.fields import MAX_RATE, OneOrMore, ProblemAt, Section, Seed

MAX_SAMPLES = 10**7  # of one channel of a recording
MAX_TRIALS = 2 * 10**6  # of a cohort

Variation = Annotated[float, Field(ge=0, le=3)]


class Simulation(Section):
    """A seeded cohort with a focal class effect. Sizes of effects are natural logarithms of amplitude ratios.

    A recording may have 10 million samples in a channel, and 250 million in all its channels. A cohort may have
    2 million trials, and 10 billion samples in all.
    """

    n_participants: Annotated[int, Field(gt=0, le=20_000)] = 24
    """The size of the cohort. A larger cohort starts with the same participants."""
    n_sessions: Annotated[int, Field(gt=0, le=20)] = 1
    """Recordings of each participant, told apart by the field `session`."""
    n_trials: Annotated[int, Field(gt=0, le=20_000)] = 20
    """Trials in each recording."""
    trial_length: Annotated[float, Field(ge=0.25)] = 4.0
    """Seconds."""
    sfreq: Annotated[float, Field(ge=50, le=MAX_RATE)] = 100.0
    """The sampling rate, from 50 to 100,000 Hz."""
    channels: OneOrMore[str] | None = None
    """Sites of the layout, or a bundled set. By default `10-20` on a `standard_*` layout, else the whole layout."""
    target: Literal["classes", "continuous"] = "classes"
    """`continuous` plants a number for a regression, with a mean of 50 and an SD of 10. Each SD raises the alpha rhythm
    at `site` by `effect`."""
    classes: Annotated[OneOrMore[str], Field(min_length=2, max_length=10)] = ["rest", "task"]
    """The labels. The first is the baseline; each other one has a stronger rhythm at `site`."""
    label_per: Literal["trial", "participant"] = "trial"
    """What a label belongs to."""
    site: str = "C3"
    """Where the effect lies: a channel, a 10-05 site, or one of the ten regions, such as `left_central`."""
    effect: Variation = 0.5
    """The size of the class effect. With 0 the signal says nothing about the label."""
    shift: Annotated[float, Field(ge=0, le=10)] = 0.2
    """How far each participant's own class effect strays from the common one, in units of `effect`."""
    participant_fingerprint: Variation = 0.0
    """A pattern of band powers that marks all trials of a participant, whatever their label."""
    trial_fingerprint: Variation = 0.0
    """A pattern of band powers that marks all segments of a trial, whatever its label."""
    seed: Seed = 0
    """Decides every recording."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.target == "continuous" and self.classes != type(self).model_fields["classes"].default:
            raise ProblemAt("a continuous target has no `classes`; drop one of the two", "classes")
        return self

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        n_samples = self.n_trials * self.trial_length * self.sfreq
        if n_samples > MAX_SAMPLES:
            raise ValueError(
                f"a recording would have {n_samples:,.12g} samples, and the limit is {MAX_SAMPLES:,}; "
                "lower n_trials, trial_length or sfreq"
            )
        if (n_trials := self.n_participants * self.n_sessions * self.n_trials) > MAX_TRIALS:
            raise ValueError(
                f"the cohort would have {n_trials:,} trials, and the limit is {MAX_TRIALS:,}; "
                "lower n_participants, n_sessions or n_trials"
            )
        return self
