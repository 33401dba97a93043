"""The result of a command that makes a file."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from cnncalc.api.results import Bare, Record
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.saving import write_file

Output = str | os.PathLike[str] | None
Content = TypeVar("Content", bound=str | bytes)


class Written(Bare, Generic[Content]):
    """Making one saves `content` as `output`, if that is given."""

    def __init__(self, content: Content, output: Output, record: Callable[[Sequence[Diagnostic]], Record]) -> None:
        super().__init__((), record)
        self.content = content
        self.data = content if isinstance(content, bytes) else str(content).encode(errors="backslashreplace")
        if output is not None:
            write_file(output, self.data)
