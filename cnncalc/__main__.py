"""The `cnncalc` program. Start-up and exit are most of a summary's time, so both are trimmed here."""

import gc
import os
import sys

_MAY_NEED_CLEANING_UP = {"torch", "keras", "multiprocessing", "tempfile"}


def run() -> None:
    gc.set_threshold(200_000)  # nearly all that a run allocates, imports included, stays in use until it ends
    try:
        from cnncalc.cli import cli
        from cnncalc.cli.output import prepare_streams

        prepare_streams()
        cli(prog_name="cnncalc")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # spares Python's last collection


def main() -> None:
    """The installed command. `python -m cnncalc` exits normally, which profilers and coverage tools need."""
    try:
        run()
    except SystemExit as stop:
        if isinstance(stop.code, int) and _MAY_NEED_CLEANING_UP.isdisjoint(sys.modules):
            os._exit(stop.code)  # all output is flushed as it is written
        raise


if __name__ == "__main__":
    run()
