"""Two copies of a project, and what keeps each side of a comparison to its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from filecmp import cmp
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import NamedTuple


class Tree(NamedTuple):
    """The copy that a model belongs to, and the one that it is compared with. Both are real paths."""

    root: str
    other: str
    label: str  # stands for `root` in what is shown

    def own(self, path: str) -> str:
        """A path in the other copy, as this one has it. Any other path stays as it is."""
        roots = sorted((self.root, self.other), key=len, reverse=True)  # one may lie inside the other
        holder = next((root for root in roots if os.path.join(path, "").startswith(os.path.join(root, ""))), None)
        return self.root + path[len(self.other) :] if holder == self.other else path

    @property
    def current_folder(self) -> str:
        folder = self.own(os.getcwd())
        return folder if os.path.isdir(folder) and Path(folder).is_relative_to(self.root) else self.root

    def redirect_imports(self) -> None:
        """PYTHONPATH and editable installs name the other copy, the latter also through finders of their own."""
        sys.path[:] = map(self._own_if_there, sys.path)
        sys.meta_path.insert(sys.meta_path.index(PathFinder) + 1, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later)), None)
        own = spec and spec.origin and self._own_if_there(spec.origin)
        return spec_from_file_location(name, own) if spec and own and own != spec.origin else spec

    def _own_if_there(self, path: str) -> str:
        own = self.own(real := os.path.realpath(path))
        return own if own != real and os.path.exists(own) else path

    def shown(self, text: str) -> str:
        return text.replace(os.path.join(self.root, ""), self.label)

    def strays(self, files: Iterable[str]) -> list[str]:
        """Those of the other copy that differ from this one's, which an absolute path or link leads to."""
        pairs = [(path, self.own(path)) for path in map(os.path.realpath, files)]
        return [path for path, own in pairs if own != path and os.path.isfile(own) and not are_equal(path, own)]


def are_equal(first: str, second: str) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and cmp(first, second, shallow=False)


def trees_of(old: str, new: str) -> tuple[Tree, Tree] | tuple[None, None]:
    """Of two files: their git work trees, or else the folders below which their paths are the same."""
    paths = [Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path)) for path in (old, new)]
    first, second = (next((each for each in path.parents if (each / ".git").exists()), None) for path in paths)
    if not (first and second and first != second):
        is_one_repository, (first, second), shared = first and first == second, paths, 0
        while first.name == second.name and first != second and first.name:
            first, second, shared = first.parent, second.parent, shared + 1
        is_inside = Path.cwd().is_relative_to(first) or Path.cwd().is_relative_to(second)
        if not shared or not (is_inside or (shared > 1 and not is_one_repository)):
            return None, None  # such as v1/net.py and v2/net.py, which share the current folder
    return _tree(first, second), _tree(second, first)


def _tree(root: Path, other: Path) -> Tree:
    label = os.path.relpath(root) if root.drive == Path.cwd().drive else str(root)
    return Tree(str(root), str(other), os.path.join(label, "").removeprefix(os.curdir + os.sep))
