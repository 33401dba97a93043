"""The files of a git revision, in a temporary folder. The repository's work tree, index and stash are not touched."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from tempfile import TemporaryDirectory

from cnncalc.core.diagnostics import UsageError

_SUBMODULE, _LINK = "160000", "120000"
# What would make git write to the repository, or leave files out, while it works on an index of ours.
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=", f"core.hooksPath={os.devnull}")
# What installing a package leaves among its sources, and it can't be imported without.
_BUILT = ("version.py", ".so", ".pyd")
_SET_IN_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Checkout:
    """`root` mirrors `repository` as it was at `commit`. It starts with only the links, since data may be large."""

    def __init__(self, repository: str, commit: str, root: str, scratch: str) -> None:
        self.repository, self.root = repository, root
        self._index = os.path.join(scratch, os.urandom(8).hex())
        os.makedirs(os.path.join(root, ".git"), exist_ok=True)  # empty: imports are looked for up to such a folder
        _git(repository, "read-tree", commit, GIT_INDEX_FILE=self._index)
        listing = _git(repository, "ls-files", "--stage", "-z", GIT_INDEX_FILE=self._index).split("\0")[:-1]
        entries = {path: fields.split() for fields, _, path in (entry.partition("\t") for entry in listing)}
        self._waiting = {path for path, (mode, *_) in entries.items() if mode != _SUBMODULE}
        self._submodules = [
            Checkout(folder, _commit(folder, pinned, f"submodule {path}: "), os.path.join(root, path), scratch)
            for path, (mode, pinned, _) in entries.items()
            if mode == _SUBMODULE and os.path.exists(os.path.join(folder := os.path.join(repository, path), ".git"))
        ]
        self._write([path for path, (mode, *_) in entries.items() if mode == _LINK])

    def add(self, is_wanted: Callable[[str], bool], from_lfs: bool = False) -> bool:
        """Writes the files whose full paths are wanted, and says whether any of them is new."""
        paths = [path for path in self._waiting if is_wanted(os.path.join(self.root, path.replace("/", os.sep)))]
        self._write(paths, from_lfs)
        return any([paths, *(each.add(is_wanted, from_lfs) for each in self._submodules)])

    def add_all(self) -> bool:
        """Code may look for any file. Says whether any is new."""
        if is_new := self.add(bool):
            for path in (path for path in self.ignored if path.endswith(_BUILT)):
                own = os.path.join(self.root, os.path.relpath(path, self.repository))
                if os.path.isdir(os.path.dirname(own)) and not os.path.lexists(own):
                    shutil.copy(path, own)
        return is_new

    @cached_property
    def ignored(self) -> set[str]:
        """The work tree's files and folders that git ignores, which belong to no revision."""
        listing = _git(self.repository, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return {os.path.normpath(os.path.join(self.repository, path)) for path in listing.split("\0")[:-1]}

    def _write(self, paths: list[str], from_lfs: bool = False) -> None:
        if paths:
            self._waiting.difference_update(paths)
            command = "checkout-index", "-z", "--stdin", f"--prefix={self.root}/"
            variables = {"GIT_INDEX_FILE": self._index, "GIT_LFS_SKIP_SMUDGE": "0" if from_lfs else "1"}
            _git(self.repository, *command, input="\0".join(paths), **variables)


@contextmanager
def checked_out(revision: str) -> Iterator[Checkout]:
    """Of the repository that the current folder is in. `REV...` is where the current branch left REV."""
    try:
        repository = os.path.realpath(_git(os.curdir, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except UsageError as error:
        raise UsageError(f"--base needs a git work tree to run in; {error}") from None
    commit = _commit(repository, revision.replace("...HEAD", "..."))
    with TemporaryDirectory(prefix="cnncalc-", ignore_cleanup_errors=True) as scratch:
        root = os.path.join(os.path.realpath(scratch), os.path.basename(repository))  # its name may be a package's
        yield Checkout(repository, commit, root, scratch)


def _commit(repository: str, revision: str, where: str = "") -> str:
    try:
        named = _git(repository, "rev-parse", "--verify", "--end-of-options", revision.removesuffix("...")).strip()
        commit = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{named}^{{commit}}").strip()
        return _git(repository, "merge-base", commit, "HEAD").strip() if revision.endswith("...") else commit
    except UsageError:
        help = "name a branch, tag or commit that has been fetched, such as `origin/main`"
        if _git(repository, "rev-parse", "--is-shallow-repository").strip() == "true":
            help = "it is a shallow clone, so run `git fetch --unshallow`, or in CI check out with `fetch-depth: 0`"
        raise UsageError(f"--base: {where}the repository has no revision `{revision}`; {help}") from None


def _git(folder: str, *arguments: str, input: str = "", **variables: str) -> str:
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in _SET_IN_HOOKS} | variables
    try:
        run = subprocess.run(command, cwd=folder, env=environment, input=os.fsencode(input), capture_output=True)
    except OSError as error:
        raise UsageError(f"git can't be run: {error.strerror}") from None
    if run.returncode:
        raise UsageError(f"git says: {' '.join(os.fsdecode(run.stderr).split())}")
    return os.fsdecode(run.stdout)
