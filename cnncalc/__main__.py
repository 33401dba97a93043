"""The `cnncalc` program."""

import gc
import sys


def main() -> None:
    gc.set_threshold(200_000)  # nearly all that a run allocates, imports included, stays in use until it ends
    try:
        from cnncalc.cli import cli
        from cnncalc.cli.output import prepare_streams

        prepare_streams()
        cli(prog_name="cnncalc")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # Python's last collection would add a sixth to a summary's time


if __name__ == "__main__":
    main()
