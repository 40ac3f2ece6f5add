"""Write the spec's reference tables and its JSON Schema from the sections' docstrings: `python docs/generate.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import eegframe
from eegframe.planner.loading import MeasuredStudy

_WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "mapping"}


def reference_tables() -> str:
    """A Markdown table for each section, in the order in which a spec meets them."""
    schema = MeasuredStudy.model_json_schema()
    lines: list[str] = []
    for path, section in _sections(schema, "", schema["$defs"], set()):
        lines += [f"### {f'`{path}`' if path else 'Top level'}", "", _one_line(section.get("description", "")), ""]
        lines += ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        for key, field in section["properties"].items():
            default = "required" if key in section.get("required", ()) else _default(field)
            # pydantic leaves out a description that equals that of the section referred to.
            meaning = _one_line(field.get("description") or _referred(field, schema["$defs"])["description"]).replace(
                "|", r"\|"
            )
            lines.append(f"| `{key}` | {_takes(field)} | {default} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def _referred(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    return definitions[node["$ref"].rpartition("/")[2]]


def _sections(
    node: dict[str, Any], path: str, definitions: dict[str, Any], seen: set[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    if "$ref" in node and node["$ref"] not in seen:
        seen.add(node["$ref"])
        yield from _sections(_referred(node, definitions), path, definitions, seen)
    if "properties" in node:
        measure = node["properties"].get("measure", {}).get("const")
        if "measure" in node["properties"] and not measure:  # its keys are those of the measures' own tables
            return
        yield (f"{path}, measure: {measure}" if measure else path), node
        for key, field in node["properties"].items():
            yield from _sections(field, f"{path}.{key}".lstrip("."), definitions, seen)
    if isinstance(named := node.get("additionalProperties"), dict):
        yield from _sections(named, f"{path}.NAME", definitions, seen)
    for choice in node.get("anyOf", node.get("oneOf", ())):
        yield from _sections(choice, path, definitions, seen)


def _takes(field: dict[str, Any]) -> str:
    if choices := field.get("anyOf", field.get("oneOf")):
        return " or ".join(dict.fromkeys(_takes(choice) for choice in choices if choice.get("type") != "null"))
    if "const" in field or "enum" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum", [field.get("const")]))
    if "prefixItems" in field:
        return f"[{', '.join(map(_takes, field['prefixItems']))}]"
    if "items" in field:
        return f"one or more: {_takes(field['items'])}"
    kind = "path" if field.get("format") == "path" else field.get("type", "object")
    return _WORDS.get(kind, kind)


def _default(field: dict[str, Any]) -> str:
    default = field.get("default")
    if default is None or isinstance(default, dict) or default == []:
        return ""
    values = default if isinstance(default, list) else [default]
    return ", ".join(f"`{value if isinstance(value, str) else json.dumps(value)}`" for value in values)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def pages(docs: Path) -> dict[Path, str]:
    """What the generated files of the docs should hold."""
    prose, marker, _ = (docs / "spec.md").read_text(encoding="utf-8").partition(" -->\n")
    schema = json.dumps(eegframe.schema(), indent=1, ensure_ascii=False)
    return {docs / "spec.md": f"{prose}{marker}\n{reference_tables()}", docs / "spec.schema.json": f"{schema}\n"}


if __name__ == "__main__":
    for page, text in pages(Path(__file__).parent).items():
        page.write_text(text, encoding="utf-8")
