"""Building blocks of the spec's schema.

The loader hands every scalar over as text, and each field converts it. So `01`, `no` and `1e-3` mean what the
field needs, quoted or not.
"""

import os
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from eegframe.errors import suggest

MAX_RANGE = 100_000

T = TypeVar("T")


class ProblemAt(ValueError):
    """A validator's error that belongs to a key below the one being validated."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


class Section(BaseModel):
    """A mapping in the spec. An attribute's docstring is its entry in the reference and in the JSON Schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in value:
                if key not in known:
                    raise ProblemAt(f"unknown key {key!r}. {suggest(str(key), known)}", key)
        return {} if value is None else value  # a key with nothing after it


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _expand_ranges(value: Any) -> list[Any]:
    values: list[Any] = []
    for item in as_list(value):
        if span := re.fullmatch(r"(\d+) *\.\. *(\d+)", str(item)):
            first, last = map(int, span.groups())
            if not 0 <= last - first < MAX_RANGE - len(values):
                raise ValueError(f"the range {item} must ascend, and ranges may hold at most {MAX_RANGE:,} values")
            values.extend(range(first, last + 1))
        else:
            values.append(item)
    return values


def _distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{value!r} is listed twice; remove one")
        seen.add(value)
    return values


def resolve_path(path: Path | str, info: ValidationInfo) -> Path:
    """Expand `~` and `${VAR}`, and start a relative path at the spec's folder."""
    for name in re.findall(r"\$\{(\w+)\}", str(path)):
        if not os.environ.get(name):
            raise ValueError(f"the environment variable {name} is not set; set it, or write the path out")
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / Path(os.path.expandvars(path)).expanduser()).resolve()


def _ascending(pair: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if pair[0] is not None and pair[1] is not None and pair[0] >= pair[1]:
        raise ValueError(f"{pair[0]:g} is not below {pair[1]:g}; put the lower value first")
    return pair


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
SpecPath = Annotated[Path, AfterValidator(resolve_path)]
Band = Annotated[tuple[Positive | None, Positive | None], AfterValidator(_ascending)]
Span = Annotated[tuple[NonNegative, Positive | None], AfterValidator(_ascending)]

OneOrMore = Annotated[list[T], Field(min_length=1), BeforeValidator(as_list), AfterValidator(_distinct)]
"""One value, or a list of distinct values."""
Integers = Annotated[list[T], Field(min_length=1), BeforeValidator(_expand_ranges), AfterValidator(_distinct)]
"""Like OneOrMore, and also takes inclusive ranges such as `0..4`."""
