"""`rules`: the lint rules, or the manual of one."""

from __future__ import annotations

from cnncalc.api.results import Block, Record, Result
from cnncalc.core.diagnostics import UsageError
from cnncalc.linting.manual import manuals
from cnncalc.linting.rules import unknown_rule
from cnncalc.report.rules import manual_markdown, manual_text, rules_markdown, rules_text


class Rules(Result):
    def __init__(self, name: str | None = None) -> None:
        self._name = name and name.lower().replace("_", "-")
        if self._name is not None and (fault := unknown_rule(self._name)):
            raise UsageError(f"{fault.message}; {fault.help}")
        self.manuals = [manuals()[self._name]] if self._name else list(manuals().values())

    def records(self) -> list[Record]:
        return [manual._asdict() for manual in self.manuals]

    def record(self) -> Record | list[Record]:
        return self.records()[0] if self._name else self.records()

    def _blocks(self, format: str, width: int | None) -> list[Block]:
        if format == "markdown":
            return [manual_markdown(self.manuals[0]) if self._name else rules_markdown(self.manuals)]
        return [manual_text(self.manuals[0], width) if self._name else rules_text(self.manuals, width)]
