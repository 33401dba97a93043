"""The result of a command that makes a file."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from cnncalc.api.results import Bare, Record
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.saving import write_file
from cnncalc.formats.loading import STANDARD_INPUT
from cnncalc.graph import Source, files_read
from cnncalc.linting import doubts

Output = str | os.PathLike[str] | None
Content = TypeVar("Content", bound=str | bytes)


class Written(Bare, Generic[Content]):
    """Making one saves `content` as `output`, if that is given. Its diagnostics are the doubts and `losses`."""

    def __init__(
        self,
        summary: Summary,
        content: Content,
        output: Output,
        record: Callable[[Sequence[Diagnostic]], Record],
        losses: Sequence[Diagnostic] = (),
    ) -> None:
        super().__init__([*doubts(summary.graph), *losses], record)
        self._content = content
        self.data = content if isinstance(content, bytes) else str(content).encode(errors="backslashreplace")
        if output is not None:
            check_was_not_read(output, summary.model.source)
            write_file(output, self.data)

    def content(self) -> Content:
        """For a caller who gets nothing else, and so is told of the diagnostics by Python's warnings."""
        for each in self.diagnostics:
            if each.severity == "warning":
                warnings.warn(str(each), stacklevel=3)
        return self._content


def check_was_not_read(output: str | os.PathLike[str], source: Source) -> None:
    """After a build. A result keeps no comments, blocks or trained weights, so it can't stand in for what was read."""
    target = os.path.realpath(output)  # as `write_file` has it: `a.yaml/` and `nowhere/../a.yaml` are both a.yaml
    if os.path.isfile(target) and (
        os.path.basename(target) == "pyproject.toml"
        or any(os.path.samestat(os.stat(target), each) for each in _statuses(source))
    ):
        raise UsageError(f"{os.fspath(output)} is the model, or a file that it is read with; choose another to write")


def _statuses(source: Source) -> Iterator[os.stat_result]:
    for path in files_read(source):
        with suppress(OSError):
            yield os.stat(sys.stdin.fileno() if path == STANDARD_INPUT else path)
