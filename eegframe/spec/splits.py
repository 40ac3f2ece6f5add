"""The `split` key of a dataset."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eegframe.spec.fields import Positive, ProblemAt, Section, as_list

DEFAULT_RATIOS = (2.0, 1.0, 1.0)
DEFAULT_VALIDATION = 0.1


def _as_strata(value: Any) -> list[Any]:
    """A bare field is a field without bins."""
    return [item if isinstance(item, dict) else {item: None} for item in as_list(value)]


class Split(Section):
    """Who or what is in train, validation and test."""

    by: str = "participant"
    """`participant` holds out people. `trial`, or a field such as `session`, fits one model per participant."""
    ratios: tuple[Positive, Positive, Positive] = DEFAULT_RATIOS
    """The shares of train, validation and test."""
    stratify: Annotated[
        list[dict[str, Positive | None]],
        BeforeValidator(_as_strata, json_schema_input_type=str | list[str | dict[str, Positive | None]]),
    ] = []
    """Fields to balance over the parts, beside the label. `{age: 25}` cuts a number into bins of that width."""
    field: str | None = None
    """The field that holds an official split of the participants."""
    map: dict[str, Literal["train", "validation", "test", "unused"]] | None = None
    """That field's values to parts; not needed if they are called `train`, `validation` and `test`."""
    validation: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of the official training participants to validate on, if none are named for it. By default 0.1."""

    @property
    def within_participant(self) -> bool:
        return self.by != "participant"

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        for key in ("field", "stratify"):
            if self.within_participant and getattr(self, key):
                raise ProblemAt(f"`{key}` divides participants, but `by: {self.by}` stays within each; drop one", key)
        for key in ("map", "validation"):
            if self.field is None and getattr(self, key) is not None:
                raise ProblemAt(f"`{key}` belongs to an official split; name its `field`, or use `ratios`", key)
        if self.field is not None and self.ratios != DEFAULT_RATIOS:
            raise ProblemAt("an official split takes no `ratios`; set `validation` instead", "ratios")
        return self
