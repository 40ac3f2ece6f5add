"""The `split` key of a dataset."""

from eegframe.spec.fields import Positive, Section


class Split(Section):
    """Who or what is in train, validation and test."""

    by: str = "participant"
    """`participant` holds out people. `trial`, or a field such as `session`, fits one model per participant."""
    ratios: tuple[Positive, Positive, Positive] = (2.0, 1.0, 1.0)
    """The shares of train, validation and test."""

    @property
    def within_participant(self) -> bool:
        return self.by != "participant"
