"""Finds and parses the files beside a program that it imports, each once."""

from __future__ import annotations

import os
from functools import cached_property

from cnncalc.core.diagnostics import Fault, SourceFile
from cnncalc.core.limits import MAX_CODE_BYTES
from cnncalc.formats.source.text.code import Code, numbered, too_long

_MARKS_OF_A_CHECKOUT = (".git", "pyproject.toml", "setup.py")


class Siblings:
    """The working directory plays no part, so that an old checkout is read with its own files."""

    def __init__(self, path: str | None) -> None:
        self._path, self._room = path, MAX_CODE_BYTES
        self._codes: dict[str, Code | Fault] = {}
        self.missed: dict[str, None] = {}  # where a file would have been read

    @property
    def read(self) -> list[str]:
        return list(self._codes)

    @cached_property
    def _roots(self) -> list[str]:
        """The file's folder; those above it, up to its package's or its checkout's; and that one's `src`."""
        if self._path is None:
            return []
        folders = [os.path.dirname(self._path)]
        while not any(os.path.exists(os.path.join(folders[-1], mark)) for mark in _MARKS_OF_A_CHECKOUT):
            above = os.path.normpath(os.path.join(folders[-1], os.pardir))
            if os.path.abspath(above) == os.path.abspath(folders[-1]):
                packages = [os.path.isfile(os.path.join(each, "__init__.py")) for each in folders]
                return folders[: [*packages, False].index(False) + 1]
            folders.append(above)
        return [*folders, os.path.join(folders[-1], "src")]

    def find(self, module: str, importer: str, level: int = 0) -> str | None:
        """The module's file, or its folder if that has no `__init__.py`."""
        if self._path is None:
            return None
        roots = [os.path.join(os.path.dirname(importer), *[os.pardir] * (level - 1))] if level else self._roots
        places = [os.path.normpath(os.path.join(root, *module.split("."))) for root in roots]
        for place in places:
            for path in (os.path.join(place, "__init__.py"), *[f"{place}.py"] * bool(module)):
                if os.path.isfile(path):
                    return path
                self.missed[path] = None
        return next((place for place in places if os.path.isdir(place)), None)

    def code(self, path: str) -> Code | Fault:
        if path not in self._codes:
            try:
                with open(path, "rb") as stream:
                    file = SourceFile(path, stream.read(max(self._room, 0) + 1))
                self._room -= len(file.data)
                self._codes[path] = Code(file, numbered(file)) if self._room >= 0 else too_long()
            except OSError as error:
                message = f"can't read {path}: {error.strerror}"
                self._codes[path] = Fault("unreadable-code", message, "check its permissions")
            except Fault as fault:
                self._codes[path] = fault
        return self._codes[path]
