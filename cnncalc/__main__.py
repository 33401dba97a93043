"""The `cnncalc` program. Start-up and exit are most of a summary's time, so both are trimmed here."""

import gc
import os
import sys


def run() -> None:
    gc.set_threshold(200_000)  # nearly all that a run allocates, imports included, stays in use until it ends
    from cnncalc.cli import cli
    from cnncalc.cli.output import prepare_streams

    prepare_streams()
    cli(prog_name="cnncalc")


def main() -> None:
    """The installed command. `python -m cnncalc` exits normally, which profilers and coverage tools need."""
    try:
        run()
    except SystemExit as stop:
        # All output is flushed as it is written. Only a user's PyTorch file or worker processes need a clean-up.
        if isinstance(stop.code, int) and not {"torch", "multiprocessing"} & sys.modules.keys():
            os._exit(stop.code)
        raise


if __name__ == "__main__":
    run()
