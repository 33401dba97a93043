"""A translation stops by raising a `Fault`. Its message follows the operation's name, or has `{name}` for it."""

from cnncalc.core.diagnostics import Fault

STOP_BEFORE = "use `--until LAYER` for the part before, or describe the network in a spec"


def unsupported(message: str, help: str = STOP_BEFORE) -> Fault:
    return Fault("unsupported-op", message, help)


class Unbuilt(Fault):
    """A layer did not fit its inputs, which the builder has reported."""

    def __init__(self, node: str) -> None:
        super().__init__("shape-mismatch", "", "")
        self.node = node


class MixesSamples(Fault):
    """Its help is the importer's `batch_help`."""

    def __init__(self, message: str = "works across the samples of a batch, so it has no cost per sample") -> None:
        super().__init__("unsupported-op", message, "")
