"""Names that differ as text but were probably meant as one: `S01` and `s1`, `Left` and `left`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable


def plain(name: str) -> str:
    """A name without what nobody sees or means: spacing, the composition of accents, and the `.0` of `1.0`."""
    name = re.sub(r"&#(\d{3,6});", lambda code: chr(int(code[1])), name)  # how FIF keeps what Latin-1 lacks
    name = " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFKC", name)).split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def folded(name: str) -> str:
    return plain(name).casefold()


def essence(name: str) -> str:
    """A name without its case, leading zeros, a last full stop, or a separator before a number."""
    name = re.sub(r"(?<=[a-z])[-_ ](?=\d)", "", folded(name).rstrip("."))
    return re.sub(r"(?<![\d.])0+(?=\d)", "", name)


def id_form(name: str) -> str:
    return essence(name.removeprefix("sub-"))


def match_names(names: Iterable[str], others: Iterable[str], form: Callable[[str], str] = folded) -> dict[str, str]:
    """Map each of `names` to itself among `others` or, failing that, to the only one of the same form."""
    alike = defaultdict(set)
    for other in others:
        alike[form(other)].add(other)
    candidates = {name: alike[form(name)] for name in names}
    return {
        name: name if name in found else min(found)
        for name, found in candidates.items()
        if name in found or len(found) == 1
    }


def lookalikes(names: Iterable[str], others: Iterable[str]) -> list[tuple[str, str]]:
    """Pair each of `names` with one of `others` that differs from it only in case, spacing or leading zeros."""
    known = {essence(other): other for other in others}
    return [(name, other) for name in names if (other := known.get(essence(name), name)) != name]
