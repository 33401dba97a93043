"""Where in the user's own code a layer is made or called."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any
from weakref import ref

import torch

from cnncalc.core.diagnostics import Position, SourceFile
from cnncalc.graph import NO_ORIGIN, Origin

OURS = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__)))) + os.sep
_LIBRARIES = (OURS, *(folder + os.sep for folder in (os.path.dirname(torch.__file__), sysconfig.get_path("stdlib"))))

_Place = tuple[CodeType, int, int]  # the instruction, and its line


@cache
def is_users(file: str) -> bool:
    return not (
        file.startswith((*_LIBRARIES, "<frozen")) or f"site-packages{os.sep}" in file or "dist-packages" in file
    )


class Places:
    def __init__(self) -> None:
        self._made: dict[int, tuple[ref[object], _Place | None]] = {}
        self._files: dict[str, SourceFile | None] = {}
        self._origins: dict[_Place, Origin] = {}

    def noting_init(self) -> Callable[..., None]:
        """To stand in for `Module.__init__`, as PyTorch has no hook for when a module is made."""
        start = torch.nn.Module.__init__

        def noted(module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
            self._made[id(module)] = ref(module), _innermost(sys._getframe(1), module)
            start(module, *args, **kwargs)

        return noted

    def origin(self, module: object) -> Origin:
        """Of what `module` does now. A library's layer is where it was made, since its arguments are there."""
        code = getattr(getattr(type(module), "forward", None), "__code__", None)
        noted, made = self._made.get(id(module), (None, None))
        is_librarys = noted and noted() is module and not (code and is_users(code.co_filename))
        return self.at((made if is_librarys else None) or _innermost(sys._getframe(1)))

    def of_error(self, error: BaseException) -> Origin:
        place, step = None, error.__traceback__
        while step:
            code = step.tb_frame.f_code
            place, step = (code, step.tb_lasti, step.tb_lineno) if is_users(code.co_filename) else place, step.tb_next
        return self.at(place)

    def at(self, place: _Place | None) -> Origin:
        if place and place not in self._origins:
            self._origins[place] = Origin(self._position(*place))
        return self._origins[place] if place else NO_ORIGIN

    def _position(self, code: CodeType, instruction: int, line: int) -> Position | None:
        if (file := self._file(code.co_filename)) is None:
            return None
        # Python 3.10 knows only the line.
        spans: Any = getattr(code, "co_positions", tuple)()
        first, last, start, stop = next(islice(spans, instruction // 2, None), (None,) * 4)
        text = file.line(first or line)
        column = len(text) - len(text.lstrip()) if start is None else len(text.encode()[:start].decode(errors="ignore"))
        end = len(text.encode()[:stop].decode(errors="ignore")) if first == last else len(text.rstrip())
        return Position(file, first or line, column + 1, max(end - column, 1))

    def _file(self, path: str) -> SourceFile | None:
        if path not in self._files:
            try:
                with open(path, "rb") as stream:
                    shown = path.removeprefix(os.getcwd() + os.sep)
                    self._files[path] = SourceFile(shown, stream.read())
            except OSError:  # typed at a prompt
                self._files[path] = None
        return self._files[path]


def _innermost(frame: FrameType | None, made: object = None) -> _Place | None:
    """Not in the constructor of what is `made`, nor beyond a `_run_users_…`, where cnncalc calls the user's code."""
    while frame and not frame.f_code.co_name.startswith("_run_users_"):
        if is_users(frame.f_code.co_filename) and (made is None or frame.f_locals.get("self") is not made):
            return frame.f_code, frame.f_lasti, frame.f_lineno
        frame = frame.f_back
    return None
