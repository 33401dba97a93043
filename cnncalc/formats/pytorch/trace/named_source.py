"""`FILE.py:NAME` or `package.module:NAME` as a `Source`. Its variables are the arguments that NAME is called with."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import Parameter, signature
from types import ModuleType
from typing import Any

import torch

from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError, suggest
from cnncalc.core.overrides import Overrides
from cnncalc.formats.extras import is_keras_object
from cnncalc.formats.pytorch.read.settings import argument_value
from cnncalc.formats.pytorch.trace.module_source import ModuleSource, as_module
from cnncalc.formats.pytorch.trace.user_code import UserCode
from cnncalc.graph import Graph, Source
from cnncalc.graph.graph import SpecDetails


class NamedSource:
    builds_slowly = True

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path if path.lower().endswith(".py") else f"{path}:{name}", name
        self._code = UserCode(path)
        self._target = self._find(self._code.imported(name))
        self._last: tuple[Mapping[str, str], Source] | None = None  # only one is kept, as each has its weights

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(self._code.files)

    def build(self, overrides: Overrides) -> Graph:
        variables = dict(overrides.variables)
        arguments = {key: argument_value(text) for key, text in variables.items()}
        if self._last is None or self._last[0] != variables:
            try:
                self._last = variables, self._made(arguments)
            except ModelError as error:
                return Graph(self.name, self.path, diagnostics=error.diagnostics)
        with self._code.importing():
            graph = self._last[1].build(overrides._replace(variables={}))
        return graph._replace(spec=SpecDetails(variables=arguments))

    def _find(self, code: ModuleType) -> Any:
        target: Any = code
        for part in self.name.split("."):
            if not part or not hasattr(target, part):
                choices = _candidates(code) if target is code and self._code.is_file else dir(target)
                hint = suggest(part, [each for each in choices if each[0] != "_"], "modules and functions")
                raise UsageError(f"{self._code.path} defines no `{self.name}`; {hint}")
            target = getattr(target, part)
        return target

    def _made(self, arguments: Mapping[str, object]) -> Source:
        found = self._target
        if callable(found) and not (isinstance(found, torch.nn.Module) or is_keras_object(found)):
            self._check(arguments)
            with self._code.running(f"`{self.name}()`", "fix that, or give it other arguments with `--set NAME=VALUE`"):
                found = self._run_users_constructor(arguments)
        elif arguments:
            raise UsageError(f"--set: `{self.name}` is a module that is already made; name its class or a function")
        if is_keras_object(found):
            from cnncalc.formats.keras.read.reader import read_model

            return read_model(found, self.path)
        if (parts := as_module(found)) is None:
            help = "name an `nn.Module`, its class, or a function that returns one or `(module, args)`"
            raise self._invalid(f"`{self.name}` gives a {type(found).__name__}, not a PyTorch module", help)
        return ModuleSource(*parts, self.name, self.path, self._code.places)

    def _run_users_constructor(self, arguments: Mapping[str, object]) -> object:
        try:
            return self._target(**arguments)
        except TypeError as error:  # one that takes `**kwargs` has passed them on
            if wrong := [key for key in arguments if f"unexpected keyword argument '{key}'" in str(error)]:
                raise UsageError(f"--set: `{self.name}` has no argument `{wrong[0]}`") from None
            raise

    def _check(self, arguments: Mapping[str, object]) -> None:
        try:
            parameters = signature(self._target).parameters.values()
        except ValueError:  # it has no signature to check
            return
        named = {each.name: each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
        unknown = [key for key in arguments if key not in named]
        if unknown and all(each.kind != each.VAR_KEYWORD for each in parameters):
            hint = suggest(unknown[0], named, "arguments")
            raise UsageError(f"--set: `{self.name}` has no argument `{unknown[0]}`; {hint}")
        if missing := [key for key, each in named.items() if each.default is Parameter.empty and key not in arguments]:
            wanted, options = " and ".join(f"`{key}`" for key in missing), (f"`--set {key}=VALUE`" for key in missing)
            help = f"give {' '.join(options)}, or name a function that makes the module"
            raise self._invalid(f"`{self.name}` can't be called without {wanted}", help)

    def _invalid(self, message: str, help: str) -> ModelError:
        return ModelError([Diagnostic("invalid-model", message, help, self.path)])


def _candidates(code: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(code).items()
        if isinstance(value, torch.nn.Module) or (callable(value) and getattr(value, "__module__", "") == code.__name__)
    ]
