"""How a model is to be run, as far as that changes its memory."""

from typing import Any, NamedTuple

# The copies of the trainable weights that each one keeps, and those that it adds during its step.
OPTIMIZERS = {"sgd": (0, 0), "momentum": (1, 0), "adam": (2, 1), "adamw": (2, 1)}


class MemorySettings(NamedTuple):
    optimizer: str = "adam"
    amp: bool = False


# Some of those settings, by name. Of two for one name, the later counts.
MemoryChoices = tuple[tuple[str, Any], ...]


def settings_from(*choices: MemoryChoices) -> MemorySettings:
    return MemorySettings(**{name: value for each in choices for name, value in each})
