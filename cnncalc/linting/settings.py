"""What a run checks: the caller's choices, over `[tool.cnncalc]` in the nearest `pyproject.toml`."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cnncalc.core.diagnostics import UsageError
from cnncalc.formats.spec.files import bundled_specs

if TYPE_CHECKING:
    from cnncalc.core.memory_settings import MemoryChoices
    from cnncalc.graph.budget import Budget
    from cnncalc.linting.declared import ProjectModel, Table

# Parsing TOML would cost `summary` a tenth of its time, so only a file that may have the table is parsed.
_MAY_HAVE_TABLE = rb"""tool\W+cnncalc|cnncalc["']?\s*(\.|=\s*\{)"""
SETTINGS_FILE = "pyproject.toml"
BUDGET_RULE = frozenset(["over-budget"])  # giving a budget selects it


class Settings(NamedTuple):
    """None stands for a choice that was not made."""

    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    budgets: tuple["Budget", ...] = ()
    strict: bool | None = None
    verify: bool | None = None
    exclude: tuple[re.Pattern[str], ...] = ()  # for absolute paths
    memory: "MemoryChoices" = ()

    def over(self, base: "Settings") -> "Settings":
        """These choices where they were made, and otherwise those of `base`. What is asked for here is always on."""
        asked = (self.select or frozenset()).union(BUDGET_RULE if self.budgets else ())
        return Settings(
            base.select | asked if self.select is None and base.select is not None else self.select,
            self.ignore | (base.ignore - asked),
            tuple({budget.figure: budget for budget in (*base.budgets, *self.budgets)}.values()),
            base.strict if self.strict is None else self.strict,
            base.verify if self.verify is None else self.verify,
            self.exclude + base.exclude,
            base.memory + self.memory,
        )

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (self.select is None or rule in self.select)


NO_SETTINGS = Settings()


class SettingsFinder:
    """Gives each file's settings, reading every `pyproject.toml` once."""

    def __init__(self, chosen: Settings = NO_SETTINGS) -> None:
        self._chosen = chosen
        self._tables: dict[str, Table | None] = {}
        self._by_folder: dict[str, Settings] = {}

    def of(self, path: str, declared: Settings | None = None) -> Settings:
        """A bundled spec belongs to no project, and standard input to the current folder's."""
        if declared or path in bundled_specs().values():
            return self._chosen.over(declared or NO_SETTINGS)
        if (folder := os.path.dirname(path)) not in self._by_folder:
            nearest = next((table.settings for table in self._above(folder)), NO_SETTINGS)
            self._by_folder[folder] = self._chosen.over(nearest)
        return self._by_folder[folder]

    def declared_in(self, folder: str) -> "list[ProjectModel]":
        table = self._table(os.path.abspath(folder))
        return table.models if table else []

    def declared_above(self, folder: str) -> "list[ProjectModel]":
        """In this folder too."""
        return [model for table in self._above(folder) for model in table.models]

    def _above(self, folder: str) -> "Iterator[Table]":
        folder, below = os.path.abspath(folder), None
        while folder != below:
            if table := self._table(folder):
                yield table
            folder, below = os.path.dirname(folder), folder

    def _table(self, folder: str) -> "Table | None":
        if folder not in self._tables:
            self._tables[folder] = _read(os.path.join(folder, SETTINGS_FILE))
        return self._tables[folder]


def _read(path: str) -> "Table | None":
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    text = data.replace(b"\0", b"")  # so that one saved as UTF-16 is refused, and not passed over
    if b"cnncalc" not in text or not re.search(_MAY_HAVE_TABLE, text):
        return None
    from cnncalc.linting.choices import read_project
    from cnncalc.linting.paths import shown_path

    try:
        return read_project(data, path)
    except UsageError as error:
        raise UsageError(str(error).replace(path, shown_path(path), 1)) from None
