"""The specs, queries and tables that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the three folders inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent

SPECS = _ROOT / "specs"
QUERIES = _ROOT / "queries"
DATA = _ROOT / "data"
