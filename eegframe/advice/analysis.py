"""One study's advice tables, each computed at most once."""
