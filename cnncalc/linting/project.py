"""The models of a project: the specs in its folders, and those that its `pyproject.toml` files declare."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cnncalc.formats.loading import split_name
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.linting.declared import ProjectModel
from cnncalc.linting.discovery import folders_under, is_spec_file
from cnncalc.linting.paths import is_within
from cnncalc.linting.settings import SettingsFinder


def project_models(root: str, named: Sequence[str] = ()) -> list[ProjectModel]:
    """Every model below `root`, or only the `named` files and folders, each with a `name` of its own relative to it."""
    models = Project(SettingsFinder()).models(named or [root])
    counts: Counter[str] = Counter()
    for index, each in enumerate(models):
        name = each.model if each.model in bundled_specs() else os.path.relpath(each.model, root).replace(os.sep, "/")
        counts[name] += 1
        models[index] = each._replace(name=name if counts[name] == 1 else f"{name} ({counts[name]})")
    return models


class Project:
    """`as_written` keeps a spec beside its declarations with other options, under which its `expect` is suspended."""

    def __init__(self, settings: SettingsFinder, as_written: bool = False) -> None:
        self._settings, self._as_written = settings, as_written

    def models(self, paths: Iterable[str], sifted: bool = False) -> list[ProjectModel]:
        """In the order given, each once. If `sifted`, named files must be specs or declared, as a folder's must."""
        found: dict[object, ProjectModel] = {}
        for path in paths:
            for each in self._in_folder(path) if os.path.isdir(path) else self._named(path, sifted):
                found.setdefault(each.declaration or os.path.abspath(each.model), each)
        return list(found.values())

    def _in_folder(self, root: str) -> Iterator[ProjectModel]:
        declared = [each for each in self._settings.declared_above(root) if is_within(each.path, root)]
        specs = []
        for folder, files in folders_under(root, self._is_excluded):
            declared += self._settings.declared_in(folder)
            specs += [path for path in files if self._is_spec(path)]
        replaced = {os.path.abspath(each.model) for each in declared if not (each.options and self._as_written)}
        yield from (ProjectModel(path, path) for path in specs if os.path.abspath(path) not in replaced)
        yield from declared

    def _named(self, model: str, sifted: bool) -> list[ProjectModel]:
        """A file stands for each declaration of it, and `FILE.py:NAME` for those of that name."""
        path, name = split_name(model)
        declared = [
            each._replace(is_typed=bool(name))
            for each in self._settings.declared_above(os.path.dirname(path)) + self._settings.declared_above(os.curdir)
            if os.path.abspath(model) in (os.path.abspath(each.model), os.path.abspath(each.path))
        ]
        if declared:
            is_kept = self._as_written and all(each.options for each in declared) and is_spec_file(path)
        else:
            is_kept = not (sifted and os.path.exists(path)) or self._is_spec(path)
        return [ProjectModel(model, path, is_typed=True)] * is_kept + declared

    def _is_spec(self, path: str) -> bool:
        return is_spec_file(path) and not self._is_excluded(path)

    def _is_excluded(self, path: str) -> bool:
        patterns = self._settings.of(path).exclude
        return any(pattern.match(os.path.abspath(path).replace(os.sep, "/") + "/") for pattern in patterns)
