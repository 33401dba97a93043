"""The paths that findings name: normalised, and relative to the repository, as CI systems need them."""

from __future__ import annotations

import os
from collections.abc import Callable

from cnncalc.core.diagnostics import Diagnostic, Position


def real_path(path: str) -> str:
    """Absolute, and through links to folders. A link to a file keeps its own name."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def is_within(path: str, folder: str) -> bool:
    return real_path(path).startswith(os.path.join(os.path.realpath(folder), ""))


def repository_of(folder: str) -> str | None:
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def shown_folder(folder: str) -> str:
    """Relative to the first of these that holds it: the current repository, the current folder, its own repository.

    It ends in a slash, unless it is empty.
    """
    real = os.path.join(os.path.realpath(folder), "")
    root = repository_of(os.curdir) or os.getcwd()
    if not real.startswith(os.path.join(root, "")):
        root = repository_of(real) or ""
    shown = real.removeprefix(os.path.join(root, "")) if root else os.path.join(os.path.normpath(folder), "")
    return shown.replace(os.sep, "/")


def shown_path(path: str, of_folder: Callable[[str], str] = shown_folder) -> str:
    if path.startswith("<") and not os.path.exists(path):
        return path  # standard input, or an object in memory
    folder, name = os.path.split(path)
    return of_folder(folder) + name


def with_shown_paths(diagnostic: Diagnostic, shown: Callable[[str], str] = shown_path) -> Diagnostic:
    def moved(position: Position) -> Position:
        file = position.file
        return position if shown(file.path) == file.path else position._replace(file=file.renamed(shown(file.path)))

    fixes = [
        fix._replace(
            changes=tuple(each._replace(position=each.position and moved(each.position)) for each in fix.changes)
        )
        for fix in diagnostic.fixes
    ]
    return diagnostic._replace(
        path=shown(diagnostic.path),
        position=diagnostic.position and moved(diagnostic.position),
        calls=tuple(map(moved, diagnostic.calls)),
        fixes=tuple(fixes),
    )
