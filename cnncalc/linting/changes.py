"""Which of a project's models a commit can affect."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Sequence

from cnncalc.graph import Graph, Source, files_read
from cnncalc.linting.declared import ProjectModel
from cnncalc.linting.paths import is_within, real_path, repository_of
from cnncalc.linting.rules import rule_named
from cnncalc.linting.settings import SETTINGS_FILE

_DELETED = ("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=D")


class Changes:
    """The files that a hook is given, and those whose deletion is staged, which pre-commit leaves out.

    Given none, as under `pass_filenames: false`, it takes all to have changed.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        repository = repository_of(os.curdir)
        self.root = os.path.relpath(repository or os.curdir)
        given = [*(paths or [self.root]), *(_listed(repository, *_DELETED) or ())]
        self._tracked = _listed(repository, "ls-files", "--recurse-submodules")
        self._files = set(map(os.path.realpath, given))
        self._folders = list(filter(os.path.isdir, self._files))  # as a submodule is
        self._configured = [os.path.dirname(path) for path in given if os.path.basename(path) == SETTINGS_FILE]

    def pass_over(self, model: ProjectModel) -> bool:
        """Is it a spec that git does not track, such as a draft or a run's copy, and that was not given?"""
        is_untracked = self._tracked is not None and real_path(model.path) not in self._tracked
        return is_untracked and not model.declaration and not self._include([model.path])

    def touch(self, model: ProjectModel) -> bool:
        """Its own file, or its settings."""
        own = (model.path, model.declaration[0]) if model.declaration else (model.path,)
        return self._include(own) or any(is_within(model.path, folder) for folder in self._configured)

    def reach(self, source: Source, graph: Graph) -> bool:
        """A file that it reads. Of a model that can't be read to its end, nobody knows which those are."""
        is_cut_short = any(rule_named(each.rule).hides_files for each in graph.diagnostics)
        return is_cut_short or self._include(files_read(source))

    def _include(self, paths: Iterable[str]) -> bool:
        return any(
            path in self._files or any(is_within(path, folder) for folder in self._folders)
            for path in map(os.path.realpath, paths)
        )


def _listed(repository: str | None, *command: str) -> set[str] | None:
    """The files that a git command names. None outside a repository, or if git fails."""
    done = subprocess.run(["git", *command, "-z"], cwd=repository, stdout=subprocess.PIPE) if repository else None
    if not (repository and done and done.returncode == 0):
        return None
    return {os.path.normpath(os.path.join(repository, os.fsdecode(name))) for name in done.stdout.split(b"\0")[:-1]}
