"""Find a spec, validate it and say where it is wrong; and give editors the same rules as a JSON Schema."""

import json
import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Union

from pydantic import Discriminator, Tag, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails

from eegframe.bundled import SPECS
from eegframe.errors import InputError, suggest
from eegframe.measures.registry import MEASURES
from eegframe.measures.usual import UsualGrid
from eegframe.spec.document import Document, read_document
from eegframe.spec.study import Name, Study

MAX_PROBLEMS = 10

Spec = str | Path | Mapping[str, Any]
"""A YAML file, the name of a bundled spec, or the same content as a dictionary."""

_USUAL = "<usual>"
_SECTIONS = {name: measure.GRID for name, measure in MEASURES.items()} | {_USUAL: UsualGrid}


def _measure_of(grid: Any) -> str:
    return str((grid.get("measure") if isinstance(grid, Mapping) else getattr(grid, "measure", None)) or _USUAL)


_AnyGrid: Any = Union[tuple(Annotated[grid, Tag(name)] for name, grid in _SECTIONS.items())]  # noqa: UP007
_GRIDS = dict[Name, Annotated[_AnyGrid, Discriminator(_measure_of)]], Study.model_fields["grids"]
MeasuredStudy = create_model("Study", __base__=Study, __doc__=Study.__doc__, grids=_GRIDS)
"""A study whose grids are the sections of the registered measures."""

_EXPECTED = {
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number, with a point for decimals",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "string_type": "text; quote it if it starts with a brace or a bracket",
    "model_type": "keys with values",
    "model_attributes_type": "keys with values",
    "dict_type": "keys with values",
    "tuple_type": "a list in brackets",
    "list_type": "a list in brackets",
}


def load_spec(spec: Spec) -> Study:
    document = Document(dict(spec)) if isinstance(spec, Mapping) else read_document(_find(spec))
    named = {"name": document.path.stem} if document.path else {}
    folder = document.path.parent.resolve() if document.path else Path.cwd()
    try:
        study = MeasuredStudy.model_validate(named | document.value, context={"folder": folder})
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem, document) for problem in error.errors()[:MAX_PROBLEMS])
        raise InputError("\n".join(problems)) from None
    study._document = document
    return study


def _find(spec: str | Path) -> Path:
    path = Path(spec).expanduser()
    bundled = {file.stem: file for file in sorted(SPECS.glob("*.yaml"))}
    if path.is_file():
        return path
    if str(spec) in bundled:
        return bundled[str(spec)]
    if path.is_dir():
        raise InputError(f"{spec} is a folder, not a spec. `eegframe init {spec}` writes a spec for a data folder.")
    raise InputError(f"There is no file {spec}, and no bundled spec of that name. {suggest(str(spec), bundled)}")


def _describe(problem: ErrorDetails, document: Document) -> str:
    kind, context, found = problem["type"], problem.get("ctx", {}), problem["input"]
    keys = (*problem["loc"], *getattr(context.get("error"), "keys", ()))
    if kind in {"value_error", "assertion_error"}:
        message = str(context["error"])
    elif kind == "missing" and isinstance(keys[-1], str):
        message = f"the key {keys[-1]!r} is missing; add it"
    elif kind == "union_tag_invalid":
        keys += ("measure",)
        message = f"{context['tag']!r} is no measure. {suggest(context['tag'], MEASURES)}"
    elif kind == "literal_error":
        message = f"{reprlib.repr(found)} is not allowed here. {suggest(str(found), _quoted(context['expected']))}"
    else:
        expected = (
            f"expected {_EXPECTED[kind]}" if kind in _EXPECTED else problem["msg"][0].lower() + problem["msg"][1:]
        )
        message = f"found {'nothing' if found is None else reprlib.repr(found)}, but {expected}"
    return f"{document.place(*keys)}: {message}{'' if message.endswith(('.', '?')) else '.'}"


def _quoted(choices: str) -> list[str]:
    """The values in pydantic's "'a', 'b' or 'c'"."""
    return [choice.strip("'") for choice in re.split(", | or ", choices)]


_RANGE = {"type": "string", "pattern": r"^\d+ *\.\. *\d+$"}
_EXPONENT = r"^[\d.]+[eE][+-]?\d+$"  # text in YAML 1.1


class _AsPeopleWrite(GenerateJsonSchema):
    """Admits what the loader admits: one value for a list, ranges, unquoted numbers as text, empty sections."""

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().list_schema(schema)
        items = [listed["items"], _RANGE] if '"integer"' in json.dumps(listed["items"]) else [listed["items"]]
        return {"anyOf": [*items, listed | {"items": {"anyOf": items}}]}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": _EXPONENT}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        section = super().model_fields_schema(schema)
        return section if section.get("required") else section | {"type": ["object", "null"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def json_schema() -> dict[str, Any]:
    schema = MeasuredStudy.model_json_schema(schema_generator=_AsPeopleWrite)
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "eegframe spec"}
