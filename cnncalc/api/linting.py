"""`lint`: what is broken, suspicious or over budget."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from cnncalc.api.models import ModelLike, Options, load, with_options
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.linting.choices import read_settings
from cnncalc.linting.runner import Linter

if TYPE_CHECKING:
    from typing_extensions import Unpack


def lint(
    models: ModelLike | list[ModelLike],
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    budget: Mapping[str, int | str] | None = None,
    verify: bool | None = None,
    exclude: Iterable[str] = (),
    **options: Unpack[Options],
) -> list[Diagnostic]:
    """The errors, warnings and notes for a model, a folder or a list of them, as `cnncalc lint` reports them.

    A fault in a model is a diagnostic. Raises `UsageError` for a bad setting or a path that can't be read.
    """
    choices = {"select": select, "ignore": ignore, "budget": budget, "verify": verify, "exclude": exclude}
    linter, diagnostics = Linter(read_settings(choices, "")), []
    for model in models if isinstance(models, list) or type(models) is tuple else [models]:
        if isinstance(model, str | os.PathLike):
            results = linter.paths([os.fspath(model)], with_options(Overrides(), options))
        else:
            results = iter([linter.source(*load(model, **options))])
        for linted in results:
            if linted.refusal:
                raise UsageError(linted.refusal)
            diagnostics += linted.diagnostics
    return diagnostics
