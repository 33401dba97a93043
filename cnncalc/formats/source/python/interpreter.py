"""One run through a program's text: the settings that change it, and the models that it makes."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cnncalc.formats.source.python.imports import ELSEWHERE, UNDEFINED, Imports
from cnncalc.formats.source.python.libraries import only_uses_a_model
from cnncalc.formats.source.python.siblings import Siblings
from cnncalc.formats.source.python.values import (
    MISSING,
    Class,
    Function,
    Instance,
    Raised,
    Special,
    Unknown,
    contents,
    last_name,
    within,
)
from cnncalc.formats.source.text.code import Code, Site

Route = tuple[ast.AST, ...]  # the calls that lead to one, outermost first, and that call


class Maker(NamedTuple):
    """A call of the program's own class or function that gave a model."""

    route: Route
    function: Function
    arguments: dict[str, Any]  # with the defaults


class Settings(NamedTuple):
    """What makes one run differ from another."""

    as_main: bool = True
    variables: Mapping[str, Any] = {}  # top-level ones, and options of `argparse`
    arguments: Mapping[Route, Mapping[str, Any]] = {}
    replaced: Mapping[ast.AST, ast.expr] = {}
    inputs: Mapping[Route, tuple[int, ...]] = {}  # the shapes of Keras's
    training: bool = False


class Interpreter(Imports):
    def __init__(self, codes: Sequence[Code], siblings: Siblings, settings: Settings) -> None:
        super().__init__(codes, siblings)
        self.settings, self.replaced = settings, settings.replaced
        self.node = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)
        self.models: list[Instance] = []  # every layer and model that the file itself made
        self.labels: dict[Instance, list[str]] = {}  # the variables that each was assigned to
        self.makers: dict[Instance, list[Maker]] = {}  # innermost first
        self.settable: dict[str, Any] = {}  # what `Settings.variables` can name
        self.applied_models: set[Instance] = set()  # those of Keras that have become a part of another
        self.derived: set[Instance] = set()  # copies, slices and imported models, which count once they have a name
        self.unseen: Unknown | None = None  # unknown code that may have made a model of the file's classes
        self.stop: Raised | None = None  # the first error that ended a top-level statement
        self.assumed: dict[Site, tuple[str, str]] = {}  # how code that allows two readings was read, and what to do
        self.frameworks: dict[str, Any] = {}  # what each keeps for the length of a run

    def run(self) -> None:
        self.top.names["__name__"] = "__main__" if self.settings.as_main else "model"
        for code in self.codes:
            self.top.code = code
            if not self.run_top_level(code) and not code.cell:
                return

    def run_top_level(self, code: Code) -> bool:
        """A statement that fails leaves unknown what it would have set. Returns false if the program ends itself."""
        for statement in code.tree.body:
            made = len(self.models)
            try:
                self.block([statement])
            except Raised as error:
                self.stop = self.stop or error
                if error.kind == "SystemExit":
                    return False
                self.node = statement
                self.forget(statement, cause := self.unknown("fails").but(fault=error))
                # They may be only half built, unless a class of the program's has made them.
                self.spoil(cause.but(parts=[each for each in self.models[made:] if not each.cls.site]), cause)
        return True

    def announce(self, instance: Instance) -> None:
        if is_model_class(instance.cls):
            self.progress += 1
            self.spend(10)
            if not self.strict:
                (self.derived.add if self.importing else self.models.append)(instance)

    def store(self, name: str, value: Any) -> None:
        if self.scope is self.top and name not in self.settable and self.doubt is None:
            value = self.setting(name, value)
        model = value.parts[0] if isinstance(value, Unknown) and len(value.parts) == 1 else value
        if isinstance(model, Instance) and not (self.strict or self.importing):
            if model in self.derived and model not in self.labels:
                self.models.append(model)
                alike = [each for each in self.models[:-1] if each.calls is model.calls]
                self.fitted_in.update(each for each in alike if each not in self.labels)
            self.labels.setdefault(model, []).append(name if self.scope is self.top else f"<{name}")
        super().store(name, value)

    def setting(self, name: str, value: Any) -> Any:
        """A value that `--set` may replace."""
        if name in self.settings.variables:
            value = self.new(self.settings.variables[name])
        is_open = isinstance(value, Unknown) and not value.parts
        if is_open or isinstance(value, int | float | str | list | tuple | None):
            self.settable[name] = value
        return value

    @property
    def route(self) -> Route:
        return (*(each.site.node for each in self.calls), self.node)

    def apply(self, node: ast.Call, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if isinstance(callee, Unknown) and not self.strict:
            callee = self._judged_by_name(node, callee, [*args, *kwargs.values()])
        if self.strict or not (function := own_function(callee)):
            return self.call(callee, args, kwargs)
        route, positional = self.route, function.positional[isinstance(callee, Class) :]
        for name, value in self.settings.arguments.get(route, {}).items():
            if name in positional[: len(args)]:
                args[positional.index(name)] = value
            else:
                kwargs[name] = value
        result = self.call(callee, args, kwargs)
        model = result.parts[0] if isinstance(result, Unknown) and result.parts else result
        depth = len(self.calls)
        if isinstance(model, Instance) and model.calls[depth:] and model.calls[depth].site.node is node:
            given = {**function.defaults, **dict(zip(positional, args, strict=False)), **kwargs}
            self.makers.setdefault(model, []).append(Maker(route, function, given))
        return result

    def _judged_by_name(self, node: ast.Call, callee: Unknown, given: list[Any]) -> Unknown:
        """A script's `train(model)` is seldom pasted with it. Its settings may still change, but its model does not."""
        models = [each for each in given if isinstance(each, Instance) and is_model_class(each.cls)]
        is_missing = callee.why.startswith((UNDEFINED, ELSEWHERE)) and not (callee.trusted or callee.parts)
        if not (models and is_missing and only_uses_a_model(last_name(node))):
            return callee
        self.call_unknown(callee, [each for each in given if not any(each is model for model in models)])
        message = f"`{last_name(node)}` {callee.why}, and is taken by its name to leave the model as it is"
        self.assumed[self.site] = message, "if it changes the model, put its code beside this file"
        return callee.but(trusted=True)

    def call_unknown(self, callee: Unknown, arguments: Sequence[Any]) -> Unknown:
        if any(isinstance(each, Special) for each in arguments):
            self.applied_models.update(each for each in callee.parts if isinstance(each, Instance))
        result = super().call_unknown(callee, arguments)
        for holder in within([arguments, callee]) if self.unseen is None and not self.strict else ():
            classes = [each for each in contents(holder) if isinstance(each, Class) and is_model_class(each)]
            has_own_methods = isinstance(holder, Instance) and holder.cls.unknown_base is not None
            if classes or (has_own_methods and not callee.trusted) or callee.path == "eval":
                self.unseen = self.unknown("may make a model, and is not followed")
        return result


def own_function(callee: Any) -> Function | None:
    """The program's own function that a call runs first."""
    function = callee.find("__init__") if isinstance(callee, Class) else callee
    return function if isinstance(function, Function) else None


def is_model_class(cls: Class) -> bool:
    """One with an unknown base is taken for a model if it has a model's method."""
    if cls.framework or cls.unknown_base is None:
        return bool(cls.framework)
    return any(cls.find(name) is not MISSING for name in ("forward", "call"))
