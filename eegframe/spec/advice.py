"""The `advice` section: the question that `eegframe advise` and the report answer."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from eegframe.spec.fields import BinnedFields, Count, NonNegative, Positive, Section, Seed
from eegframe.spec.targets import METRICS, Level, MetricName

Fraction = Annotated[float, Field(gt=0, lt=1)]


class Design(Section):
    """A training set to forecast the score of. A size that is left out is that of the grid's largest cell."""

    n: Count | None = None
    """Training participants."""
    m: Count | None = None
    """Training segments of each."""


class AdviceSettings(Section):
    """Costs, goals and the strictness of the statistics. Changing them reruns no task."""

    target: Positive | None = None
    """Recommend the smallest study that has an 80% chance of reaching this score; with costs, the cheapest. For `mae`
    it is in the label's own unit."""
    budget: Positive | None = None
    """Recommend the best study that costs at most this. It needs costs."""
    cost_per_participant: NonNegative = 0.0
    """What it costs to recruit and set up one participant, in any unit."""
    cost_per_segment: NonNegative = 0.0
    """What it costs to record and label one segment, in the same unit."""
    designs: list[Design] = []
    """Training sets to forecast, such as `[{n: 100, m: 60}]`."""
    precision: Fraction = 0.05
    """The half-width of the interval that a study's test participants should give. For `mae`, this and `margin` are
    shares of its chance level, the error of always guessing the median."""
    subgroups: BinnedFields = []
    """Fields to report scores by. `{age: 10}` cuts a number into bins of that width. Each may have 20 values."""
    margin: Fraction = 0.05
    """How much score a smaller montage may lose and still count as good as the full cap."""
    metric: MetricName | None = None
    """The score that the advice is about. By default, and where a dataset lacks it, `auroc` for classes and `r2` for a
    regression."""
    level: Level = "segment"
    """What is scored. A dataset whose labels vary within that unit uses the next smaller one."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """How often an interval should cover the truth."""
    resamples: Annotated[int, Field(ge=100, le=20_000)] = 1000
    """How many learning curves are drawn for a forecast."""
    seed: Seed = 0
    """Decides those draws."""

    @property
    def has_costs(self) -> bool:
        return bool(self.cost_per_participant or self.cost_per_segment)

    def applied_to(self, metric: str, chance: float) -> Self:
        """Return the settings for one score: `margin` and `precision` in its unit, and no other metric's `target`."""
        unit = chance if METRICS[metric].has_unit else 1
        target = self.target if self.metric in (None, metric) else None
        return self.model_copy(
            update={"margin": self.margin * unit, "precision": self.precision * unit, "target": target}
        )

    @model_validator(mode="after")
    def _a_target_can_be_reached(self) -> Self:
        if self.target and self.target >= METRICS[self.metric or "auroc"].high:
            raise ValueError(
                f"target is {self.target:g}, but must be less than 1; for an error in the label's own unit, choose the "
                "metric mae"
            )
        return self

    @model_validator(mode="after")
    def _a_budget_needs_costs(self) -> Self:
        if self.budget and not self.has_costs:
            raise ValueError("a budget needs costs; give cost_per_participant, cost_per_segment or both")
        return self
