"""Give a figure's Vega-Lite spec the size and colours that a user asks for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from numbers import Real
from typing import Any

import altair as alt

from eegframe.errors import InputError, listing, suggest
from eegframe.reporting.style import GREY, PALETTE

Node = dict[str, Any]
Colors = str | Sequence[str] | Mapping[Any, str]
_CSS_COLOUR = re.compile(r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})|(rgb|hsl)a?\([\d.,% ]+\)", re.IGNORECASE)
_SCHEMES = ("Categorical", "SequentialSingleHue", "SequentialMultiHue", "Diverging", "Cyclical")


def _charts(spec: Node) -> Iterator[Node]:
    """Yield a chart and all that it is made of, outermost first."""
    yield spec
    for part in [spec["spec"]] if "spec" in spec else spec.get("layer", []):
        yield from _charts(part)


def resize(spec: Node, width: float | None, height: float | None, square: bool) -> None:
    """Set the size of each panel. Vega-Lite ignores a size that is given to the facet around them."""
    sizes = {side: size for side, size in {"width": width, "height": height}.items() if size is not None}
    for side, size in sizes.items():
        if not isinstance(size, Real) or not 20 <= size <= 10_000:
            raise InputError(f"{side} = {size!r}: expected a number of pixels, from 20 to 10,000.")
    if square and sizes:
        sizes = dict.fromkeys(("width", "height"), min(sizes.values()))
    panel = next(chart for chart in _charts(spec) if "width" in chart)
    panel |= {side: round(size) for side, size in sizes.items()}


def recolour(spec: Node, colors: Colors) -> None:
    """Colour a figure by a Vega scheme, by a list in the legend's order, or by the legend's names."""
    scales, changed = _colour_scales(spec), {}
    is_scheme = isinstance(colors, str) and any(colors in _names(kind) for kind in _SCHEMES)
    if is_scheme and scales:
        look: Node = {"scheme": colors}
    else:
        names = scales[0]["domain"] if scales and not scales[0].get("clamp") else []  # only continuous scales clamp
        old = scales[0].get("range", []) if scales else []
        look = {"range": _range(colors, names, old) if names else _listed(colors, 2 if scales else 1)}
        unlisted = {} if isinstance(colors, Mapping) else {PALETTE[0]: look["range"][0]}  # such as a forecast's band
        changed = unlisted | dict(zip(old, look["range"], strict=False))
        look |= {} if names else {"interpolate": "lab"}  # the default, HCL, tints white
    for scale in scales:
        for key in ("scheme", "range", "reverse"):
            scale.pop(key, None)
        scale |= look
    for mark in (chart["mark"] for chart in _charts(spec) if "mark" in chart):
        if mark.get("color") in PALETTE:  # such as the error bar of a coloured point
            mark["color"] = changed.get(mark["color"], mark["color"])


def _colour_scales(spec: Node) -> list[Node]:
    """Return each layer's copy of the main colour scale. A second one, for differences, stays as it is."""
    encodings = [chart.get("encoding", {}) for chart in _charts(spec)]
    color, fill = ([own[key]["scale"] for own in encodings if "scale" in own.get(key, {})] for key in ("color", "fill"))
    return color or fill


def _range(colors: Colors, names: list[Any], old: list[str]) -> list[str]:
    """Return a colour for each entry of a legend."""
    if not isinstance(colors, Mapping):
        return _listed(colors, len(names))
    aliases = [str(name).rsplit(" (", 1)[0] for name in names]  # "bandpower" also names "bandpower (concat)"
    given = {"0" if name == "all" and 0 in names else str(name): colour for name, colour in colors.items()}
    for name in given.keys() - {*map(str, names), *aliases}:
        raise InputError(f"colors: the figure has no {name!r}. It has {listing(map(repr, names), 24)}.")
    entries = zip(names, aliases, cycle(old or [GREY]), strict=False)
    return _listed([given.get(str(name), given.get(alias, kept)) for name, alias, kept in entries], len(names))


def _listed(colors: Colors, fewest: int) -> list[str]:
    if isinstance(colors, Mapping):
        raise InputError("colors: this figure's colours have no names. Give a list.")
    listed: list[Any] = list(colors) if isinstance(colors, list | tuple) else [colors]
    known = _names("ColorName")
    for colour in listed:
        if not isinstance(colour, str) or not (colour.lower() in known or _CSS_COLOUR.fullmatch(colour)):
            raise InputError(
                f"colors: {colour!r} is no CSS colour, such as 'teal' or '#0072B2'. {suggest(str(colour), known)}"
            )
    if len(listed) < fewest:
        raise InputError(f"colors: this figure needs {fewest} colours, and got {len(listed)}.")
    return listed


def _names(kind: str) -> list[str]:
    """Return the values that Vega-Lite's schema lists for a kind of name."""
    return list(getattr(alt, kind).resolve_references()["enum"])
