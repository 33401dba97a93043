"""`lint`: what is broken, suspicious or over budget."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import TYPE_CHECKING, cast

from cnncalc.api.models import ModelLike, Options, load, when_to_run, with_options
from cnncalc.api.results import Block, Record, Result
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import MODEL_SUFFIXES, Run, open_source
from cnncalc.graph import Source
from cnncalc.linting.choices import read_settings
from cnncalc.linting.declared import ProjectModel
from cnncalc.linting.discovery import SPEC_SUFFIXES
from cnncalc.linting.paths import shown_folder, shown_path, with_shown_paths
from cnncalc.linting.project import Project
from cnncalc.linting.runner import Linted, lint_source
from cnncalc.linting.settings import Settings, SettingsFinder
from cnncalc.report.findings import LINT_FORMATS, findings_as, findings_grid, findings_text
from cnncalc.report.records import diagnostic_record

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from cnncalc.linting.changes import Changes

__all__ = ["LINT_FORMATS", "Findings", "Linted", "Linter", "findings_as", "lint"]

_MODELS_WORTH_WORKERS = 100


class Findings(Result, list[Diagnostic]):
    """A list of diagnostics, which prints as `cnncalc lint` does."""

    @property
    def passed(self) -> bool:
        """Whether none is an error."""
        return all(each.severity != "error" for each in self)

    def records(self) -> list[Record]:
        return [diagnostic_record(each) for each in self]

    record = records

    def _blocks(self, format: str, width: int | None) -> Iterable[Block]:
        return ["[]"] if not self else findings_text(self) if format == "text" else [findings_grid(self)]


@seldom_collected()
def lint(
    models: ModelLike | list[ModelLike],
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    budget: Mapping[str, int | str] | None = None,
    verify: bool | None = None,
    exclude: Iterable[str] = (),
    **options: Unpack[Options],
) -> Findings:
    """The errors, warnings and notes for a model, a folder or a list of them, as `cnncalc lint` reports them.

    `select` and `ignore` are rules' names, `budget` maps figures to limits (with `optimizer` and `amp` beside
    them), `verify` adds a forward pass, and `exclude` has globs to pass over in folders. A fault in a model is a
    diagnostic; a bad setting or path raises `UsageError`.

    >>> [each.rule for each in lint("lenet5", budget={"params": "50k"})]
    ['over-budget']
    """
    choices = {"select": select, "ignore": ignore, "budget": budget, "verify": verify, "exclude": exclude}
    linter, diagnostics = Linter(choices, options), Findings()
    for model in models if isinstance(models, list) or type(models) is tuple else [models]:
        is_path = isinstance(model, str | os.PathLike)
        for linted in linter.paths([str(os.fspath(model))]) if is_path else [linter.loaded(model)]:  # type: ignore[arg-type]
            if linted.refusal:
                raise UsageError(linted.refusal)
            diagnostics += linted.diagnostics
    return diagnostics


class Linter:
    """One run. That of a command names choices as options, and may fork, which a caller's program might not bear."""

    def __init__(self, choices: Mapping[str, object], options: Options, is_command: bool = False) -> None:
        self._settings, self._options = SettingsFinder(read_settings(choices, "--" * is_command)), options
        self._may_fork = is_command and sys.platform == "linux"
        self._project = Project(self._settings, as_written=True)
        self._said: set[tuple[object, ...]] = set()
        self._shown_path = cache(partial(shown_path, of_folder=cache(shown_folder)))
        with_options(Overrides(), options)  # a bad one is the run's fault, and not each model's

    def paths(self, paths: Sequence[str], only_specs: bool = False) -> Iterator[Linted]:
        """With `only_specs`, named files are sifted as a folder's are, and none need be left."""
        models = self._project.models(paths, only_specs)
        if not (models or only_specs):
            help = "a spec is a .yaml, .yml or .json file with `input` and `layers`; name or declare any other model"
            raise UsageError(f"there is no spec in {', '.join(paths)}; {help}")
        return self._each(self._linted, models)

    def affected_by(self, changed: Sequence[str]) -> Iterator[Linted]:
        """The models of the repository that these files, or a staged deletion, can affect."""
        from cnncalc.linting.changes import Changes

        changes = Changes(changed)
        models = self._project.models([changes.root, *filter(os.path.exists, changed)], sifted=True)
        return self._each(lambda each: self._linted(each) if self._is_affected(each, changes) else None, models)

    def loaded(self, model: ModelLike) -> Linted:
        source, overrides = load(model, **self._options)
        return self._without_repeats(self._shown(lint_source(source, overrides, self._settings.of(source.path))))

    def _each(self, lint: Callable[[ProjectModel], Linted | None], models: list[ProjectModel]) -> Iterator[Linted]:
        results: Iterator[Linted | None] = map(lint, models)
        # Model files and forward passes need too much memory to run side by side.
        light = (each.path.endswith(SPEC_SUFFIXES) and not self._settings_of(each).verify for each in models)
        if self._may_fork and len(models) >= _MODELS_WORTH_WORKERS and all(light):
            from cnncalc.linting.workers import mapped

            results = mapped(lint, models)
        return map(self._without_repeats, filter(None, results))

    def _settings_of(self, model: ProjectModel) -> Settings:
        return self._settings.of(model.path, model.settings)

    def _linted(self, model: ProjectModel) -> Linted:
        run = when_to_run(self._options, model.is_typed)
        try:
            with _in_folder_of(model.declaration[0]) if model.declaration and run != "never" else nullcontext():
                source, overrides = self._opened(model, run)
                linted = lint_source(source, overrides, self._settings.of(source.path, model.settings))
                if model.declaration:  # a path may be relative to the folder that it ran in
                    linted.diagnostics[:] = [with_shown_paths(each, os.path.abspath) for each in linted.diagnostics]
        except UsageError as error:
            return _refused(model, str(error))
        if model.options:
            note = f"as declared, with {', '.join(f'{name} = {value}' for name, value in model.options.items())}"
            linted.diagnostics[:] = [each._replace(notes=(*each.notes, note)) for each in linted.diagnostics]
        return self._shown(linted)

    def _opened(self, model: ProjectModel, run: Run) -> tuple[Source, Overrides]:
        overrides = with_options(with_options(Overrides(), cast(Options, model.options)), self._options)
        return open_source(model.model, run), overrides

    def _is_affected(self, model: ProjectModel, changes: Changes) -> bool:
        if changes.pass_over(model):
            return False
        if changes.touch(model) or not os.path.exists(model.path):
            return True
        if model.path.lower().endswith(MODEL_SUFFIXES):
            return False  # it reads no other file
        try:
            source, overrides = self._opened(model, "never")
            return changes.reach(source, source.build(overrides))
        except UsageError:
            return True

    def _shown(self, linted: Linted) -> Linted:
        found = [with_shown_paths(each, self._shown_path) for each in linted.diagnostics]
        return linted._replace(path=self._shown_path(linted.path), diagnostics=found)

    def _without_repeats(self, linted: Linted) -> Linted:
        return linted._replace(diagnostics=[each for each in linted.diagnostics if self._is_news(each, linted.strict)])

    def _is_news(self, diagnostic: Diagnostic, strict: bool) -> bool:
        """A warning in a file that several models read is given once. An error is each model's own."""
        if diagnostic.severity == "error" or diagnostic.position is None:
            return True
        count = len(self._said)
        self._said.add((diagnostic.location, diagnostic.rule, diagnostic.severity, strict))
        return len(self._said) > count


def _refused(model: ProjectModel, reason: str) -> Linted:
    path = shown_path(model.path)
    if model.declaration:
        table, number = model.declaration
        reason = f"{shown_path(table)}, model {number} ({path}): {reason.replace(model.path, path)}"
    return Linted(path, [], refusal=reason if model.path in reason or path in reason else f"{path}: {reason}")


@contextmanager
def _in_folder_of(table: str) -> Iterator[None]:
    """A declared model's code finds its packages and its configuration from where it is declared."""
    before = os.getcwd()
    os.chdir(os.path.dirname(table))
    try:
        yield
    finally:
        os.chdir(before)
