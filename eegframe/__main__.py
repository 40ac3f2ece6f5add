"""The `eegframe` program."""

import gc

from eegframe.cli import main


def start() -> None:
    # Searching the objects of PyTorch and MNE for cycles, as they are imported and again at exit, takes over a second.
    gc.set_threshold(100_000)
    try:
        main(prog_name="eegframe")
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
