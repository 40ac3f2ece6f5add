"""The `eegframe` program."""

import gc
import io
import sys

from eegframe.cli import main


def start() -> None:
    # Searching the objects of PyTorch and MNE for cycles, as they are imported and again at exit, takes over a second.
    gc.set_threshold(100_000)
    # Windows encodes a pipe or file in a code page such as cp1252, which lacks the letters of many names.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="surrogateescape" if sys.stdout.encoding == "utf-8" else "backslashreplace")
    try:
        # On Windows, Click would expand `*` and `%name%` in the arguments, which SQL is full of.
        main(prog_name="eegframe", windows_expand_args=False)
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
