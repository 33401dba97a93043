"""Lints files, folders and standard input, one model at a time."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.graph import Graph, Source
from cnncalc.linting.discovery import SPEC_SUFFIXES, files_under, is_spec_file
from cnncalc.linting.engine import check
from cnncalc.linting.settings import Settings, SettingsFinder

_FILES_WORTH_WORKERS = 100


class Linted(NamedTuple):
    path: str
    diagnostics: list[Diagnostic]
    strict: bool = False
    refusal: str | None = None  # why it could not be checked, or not fully

    def fails_on(self, diagnostic: Diagnostic) -> bool:
        return diagnostic.severity == "error" or (self.strict and diagnostic.severity == "warning")


class _File(NamedTuple):
    path: str
    sifted: bool  # passed over unless it is meant as a spec


class Linter:
    def __init__(self, chosen: Settings, parallel: bool = False) -> None:
        """`parallel` allows worker processes, which only a program of our own should fork."""
        self._settings, self._parallel = SettingsFinder(chosen), parallel and sys.platform == "linux"
        self._said: set[tuple[object, ...]] = set()

    def paths(self, paths: Iterable[str], overrides: Overrides, only_specs: bool = False) -> Iterator[Linted]:
        """In the order given. With `only_specs`, named files are sifted as a folder's are, and none need be left."""
        given = list(dict.fromkeys(paths))
        errors: list[OSError] = []
        files = [file for path in given for file in self._files(path, only_specs, errors)]
        found = False
        for linted in filter(None, self._each(files, overrides)):
            found = True
            yield linted._replace(diagnostics=[each for each in linted.diagnostics if self._is_news(each, linted)])
        for error in errors:
            yield Linted(error.filename, [], refusal=f"can't read {error.filename}: {error.strerror}")
        if not (found or errors or only_specs):
            help = "a spec is a .yaml, .yml or .json file with `input` and `layers`; name any other model's file"
            raise UsageError(f"there is no spec in {', '.join(given)}; {help}")

    def source(self, source: Source, overrides: Overrides) -> Linted:
        """Raises `UsageError` only for a fault in the settings, which no other file would escape."""
        settings = self._settings.of(source.path)
        linted = Linted(source.path, [], bool(settings.strict))
        try:
            analysis, diagnostics = check(source, overrides, settings)
            linted.diagnostics.extend(diagnostics)
            if settings.verify and analysis.graph.complete:
                linted.diagnostics.extend(_verified(analysis.graph, source, overrides))
        except UsageError as error:
            return linted._replace(refusal=f"{source.path}: {error}")
        return linted

    def _files(self, path: str, only_specs: bool, errors: list[OSError]) -> list[_File]:
        if os.path.isdir(path):
            return [_File(file, True) for file in files_under(path, self._is_excluded, errors.append)]
        sifted = only_specs and os.path.exists(path)
        return [] if sifted and self._is_excluded(path) else [_File(path, sifted)]

    def _is_excluded(self, path: str) -> bool:
        patterns = self._settings.of(path).exclude
        return any(pattern.match(os.path.abspath(path).replace(os.sep, "/") + "/") for pattern in patterns)

    def _each(self, files: list[_File], overrides: Overrides) -> Iterator[Linted | None]:
        lint = partial(self._file, overrides)
        # Model files and forward passes need too much memory to run side by side.
        light = (file.path.endswith(SPEC_SUFFIXES) and not self._settings.of(file.path).verify for file in files)
        if self._parallel and len(files) >= _FILES_WORTH_WORKERS and all(light):
            from cnncalc.linting.workers import mapped

            return mapped(lint, files)
        return map(lint, files)

    def _file(self, overrides: Overrides, file: _File) -> Linted | None:
        if file.sifted and not is_spec_file(file.path):
            return None
        try:
            source = open_source(file.path)
        except UsageError as error:
            return Linted(file.path, [], refusal=str(error))
        return self.source(source, overrides)

    def _is_news(self, diagnostic: Diagnostic, linted: Linted) -> bool:
        """A warning in a spec that others include is given once. An error is each model's own."""
        if diagnostic.severity == "error" or diagnostic.position is None:
            return True
        key = os.path.abspath(diagnostic.path), diagnostic.line, diagnostic.column, diagnostic.rule, linted.strict
        count = len(self._said)
        self._said.add(key)
        return len(self._said) > count


def _verified(graph: Graph, source: Source, overrides: Overrides) -> Iterator[Diagnostic]:
    """The first layer on which a forward pass disagrees, since those after it may only inherit the difference."""
    from cnncalc.analysis.resizing import Resizer
    from cnncalc.verification import verify_graph

    result = verify_graph(graph, resizer=Resizer(source, overrides, graph))
    for node, layer in zip(graph.nodes, result.layers, strict=True):
        if not layer.ok:
            differences = [f"{each.figure} is {each.measured}, not {each.calculated}" for each in layer.mismatches]
            message = f"a forward pass disagrees on {node.name}: {'; '.join(differences) or result.failure}"
            help = "this is a fault in cnncalc: report it with the model; `cnncalc verify` shows every layer"
            yield node.origin.diagnostic(graph.path, "failed-verification", message, help, node.name)
            return
