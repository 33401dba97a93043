"""The `cnncalc` program."""

import gc


def main() -> None:
    # Nearly all that a run allocates, imports included, stays in use until it ends. Collecting it often, and once
    # more at exit, would take a tenth of a summary's time.
    gc.set_threshold(200_000)
    from cnncalc.cli import cli
    from cnncalc.cli.output import prepare_streams

    prepare_streams()
    try:
        cli(prog_name="cnncalc")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
