"""Which of a project's models a commit can affect."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Sequence

from cnncalc.graph import Graph, Source
from cnncalc.linting.paths import is_within, repository_of
from cnncalc.linting.rules import rule_named
from cnncalc.linting.settings import SETTINGS_FILE, ProjectModel


class Changes:
    """The files that a hook is given, and those whose deletion is staged, which pre-commit leaves out.

    Given none, as under `pass_filenames: false`, it takes all to have changed.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        repository = repository_of(os.curdir)
        self.root = os.path.relpath(repository or os.curdir)
        given = [*(paths or [self.root]), *(_deleted(repository) if repository else ())]
        self._files = set(map(os.path.realpath, given))
        self._folders = list(filter(os.path.isdir, self._files))  # as a submodule is
        self._configured = [os.path.dirname(path) for path in given if os.path.basename(path) == SETTINGS_FILE]

    def touch(self, model: ProjectModel) -> bool:
        """Its own file, or its settings."""
        own = (model.path, model.declaration[0]) if model.declaration else (model.path,)
        return self._include(own) or any(is_within(model.path, folder) for folder in self._configured)

    def reach(self, source: Source, graph: Graph) -> bool:
        """A file that it reads. Of a model that can't be read to its end, nobody knows which those are."""
        is_cut_short = any(rule_named(each.rule).hides_files for each in graph.diagnostics)
        return is_cut_short or self._include(getattr(source, "files", ()))

    def _include(self, paths: Iterable[str]) -> bool:
        return any(
            path in self._files or any(is_within(path, folder) for folder in self._folders)
            for path in map(os.path.realpath, paths)
        )


def _deleted(repository: str) -> list[str]:
    command = ["git", "diff", "--cached", "--name-only", "--no-renames", "--diff-filter=D", "-z"]
    names = subprocess.run(command, cwd=repository, stdout=subprocess.PIPE).stdout.split(b"\0")[:-1]
    return [os.path.join(repository, os.fsdecode(name)) for name in names]
