"""Names that differ as text but were probably meant as one: `S01` and `s1`, `Left` and `left`."""

import re
import unicodedata
from collections.abc import Iterable


def lookalikes(names: Iterable[str], others: Iterable[str]) -> list[tuple[str, str]]:
    """Pair each of `names` with one of `others` that differs from it only in case, spacing or leading zeros."""
    known = {_essence(other): other for other in others}
    return [(name, other) for name in names if (other := known.get(_essence(name), name)) != name]


def _essence(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    name = re.sub(r"(?<=[a-z])[-_ ](?=\d)", "", name)
    return re.sub(r"(?<![\d.])0+(?=\d)", "", name)
