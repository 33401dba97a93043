"""What a `[tool.cnncalc]` table holds: settings, and the models that it declares."""

from collections.abc import Mapping
from typing import NamedTuple

from cnncalc.linting.settings import Settings


class ProjectModel(NamedTuple):
    """A spec that was found, a model that was named, or an entry of `[[tool.cnncalc.models]]`."""

    model: str  # as it would be typed
    path: str  # its file
    options: Mapping[str, object] = {}  # as the API takes them
    settings: Settings | None = None  # a declared model's own, over those of the table that declares it
    declaration: tuple[str, int] | None = None  # that table's file, and which of its entries this is
    is_typed: bool = False  # the user named it, which allows running its code
    name: str = ""


class Table(NamedTuple):
    settings: Settings
    models: list[ProjectModel]
