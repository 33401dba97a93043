"""What a run checks: the caller's choices, over `[tool.cnncalc]` in the nearest `pyproject.toml`."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from cnncalc.core.diagnostics import UsageError
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.graph import Budget

# Parsing TOML would cost `summary` a tenth of its time, so only a file that may have the table is parsed.
_MAY_HAVE_TABLE = rb"""tool\W+cnncalc|cnncalc["']?\s*(\.|=\s*\{)"""
BUDGET_RULE = frozenset(["over-budget"])  # giving a budget selects it


class Settings(NamedTuple):
    """None stands for a choice that was not made."""

    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    budgets: tuple[Budget, ...] = ()
    strict: bool | None = None
    verify: bool | None = None
    exclude: tuple[re.Pattern[str], ...] = ()  # for absolute paths

    def over(self, base: Settings) -> Settings:
        """These choices where they were made, and otherwise those of `base`. What is asked for here is always on."""
        asked = (self.select or frozenset()).union(BUDGET_RULE if self.budgets else ())
        return Settings(
            base.select | asked if self.select is None and base.select is not None else self.select,
            self.ignore | (base.ignore - asked),
            tuple({budget.figure: budget for budget in (*base.budgets, *self.budgets)}.values()),
            base.strict if self.strict is None else self.strict,
            base.verify if self.verify is None else self.verify,
            self.exclude + base.exclude,
        )

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (self.select is None or rule in self.select)


NO_SETTINGS = Settings()


class SettingsFinder:
    """Gives each file's settings, reading every `pyproject.toml` once."""

    def __init__(self, chosen: Settings = NO_SETTINGS) -> None:
        self._chosen = chosen
        self._by_folder: dict[str, Settings] = {}

    def of(self, path: str) -> Settings:
        """A bundled spec belongs to no project, and standard input to the current folder's."""
        if path in bundled_specs().values():
            return self._chosen
        folder, passed = os.path.dirname(os.path.abspath(path)), []
        while (settings := self._by_folder.get(folder)) is None:
            passed.append(folder)
            project = _read(os.path.join(folder, "pyproject.toml"))
            if project or folder == os.path.dirname(folder):
                settings = self._chosen.over(project or NO_SETTINGS)
                break
            folder = os.path.dirname(folder)
        self._by_folder.update(dict.fromkeys(passed, settings))
        return settings


def _read(path: str) -> Settings | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    if b"cnncalc" not in data or not re.search(_MAY_HAVE_TABLE, data):
        return None
    from cnncalc.linting.choices import read_project

    return read_project(data, path)
