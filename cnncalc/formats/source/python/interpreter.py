"""One run through a program's text: its imports, the settings that change it, and the models that it makes."""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault, SourceFile
from cnncalc.formats.source.python.builtins import BUILTINS
from cnncalc.formats.source.python.libraries import (
    BARE_NAMES,
    FRAMEWORKS,
    canonical,
    is_harmless,
    is_library,
    only_uses_a_model,
)
from cnncalc.formats.source.python.methods import plain_attribute
from cnncalc.formats.source.python.siblings import Siblings
from cnncalc.formats.source.python.standard import NAMESPACE, standard_library
from cnncalc.formats.source.python.statements import Statements, last_name
from cnncalc.formats.source.python.values import (
    MISSING,
    Class,
    Function,
    Instance,
    Raised,
    Scope,
    Special,
    Unknown,
    contents,
    within,
)
from cnncalc.formats.source.text.code import Code, Site, numbered

_UNDEFINED, _ELSEWHERE = "is not defined in the file", "comes from"
_MODULE = Class("this module")
_SIGNS_OF_KERAS = r"\bkeras\b|\b(?:Conv(?:olution)?[123]D\w*|Dense|\w*Pool(?:ing)?[123]D|LSTM\(\d+[,)] *[a-z)])\b"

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


class Interpreter(Statements):
    def __init__(self, codes: Sequence[Code], siblings: Siblings, settings: Settings) -> None:
        super().__init__()
        self.codes, self.siblings, self.settings = codes, siblings, settings
        self.replaced = dict(settings.replaced)
        self.top = self.scope = Scope(codes[0])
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
        self._known: dict[str, Any] = {}
        self._modules: dict[str, Any] = {}
        self._starred: dict[Scope, list[Unknown]] = {}
        self._importing = 0

    def run(self) -> None:
        self.top.names["__name__"] = "__main__" if self.settings.as_main else "model"
        for code in self.codes:
            self.top.code = code
            if not self._run_top_level(code) and not code.cell:
                return

    def _run_top_level(self, code: Code) -> bool:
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
        if instance.cls.find("__model__") is not MISSING or (
            instance.cls.unknown_base is not None and is_model_class(instance.cls)
        ):
            self.progress += 1
            self.spend(10)
            if not self.strict:
                (self.derived.add if self._importing else self.models.append)(instance)

    def store(self, name: str, value: Any) -> None:
        if self.scope is self.top and name not in self.settable and self.doubt is None:
            value = self.setting(name, value)
        model = value.parts[0] if isinstance(value, Unknown) and len(value.parts) == 1 else value
        if isinstance(model, Instance) and not (self.strict or self._importing):
            if model in self.derived and model not in self.labels:
                self.models.append(model)
                self.fitted_in.update(
                    each for each in self.models[:-1] if each.calls is model.calls and each not in self.labels
                )
            self.labels.setdefault(model, []).append(name if self.scope is self.top else f"<{name}")
        super().store(name, value)

    def setting(self, name: str, value: Any) -> Any:
        """A value that `--set` may replace."""
        if name in self.settings.variables:
            value = self.new(self.settings.variables[name])
        if isinstance(value, int | float | str | list | tuple | None) or (
            isinstance(value, Unknown) and not value.parts
        ):
            self.settable[name] = value
        return value

    @property
    def may_define_more(self) -> bool:
        """Whether an `import *` was of something unknown."""
        return any(not each.trusted for each in self._starred.get(self.top, ()))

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
        if (
            isinstance(model, Instance)
            and model.calls[len(self.calls) :][:1]
            and model.calls[len(self.calls)].site.node is node
        ):
            given = {**function.defaults, **dict(zip(positional, args, strict=False)), **kwargs}
            self.makers.setdefault(model, []).append(Maker(route, function, given))
        return result

    def _judged_by_name(self, node: ast.Call, callee: Unknown, given: list[Any]) -> Unknown:
        """A script's `train(model)` is seldom pasted with it. Its settings may still change, but its model does not."""
        models = [each for each in given if isinstance(each, Instance) and is_model_class(each.cls)]
        is_missing = callee.why.startswith((_UNDEFINED, _ELSEWHERE)) and not (callee.trusted or callee.parts)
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
            has_own_methods = (
                isinstance(holder, Instance) and holder.cls.unknown_base is not None and not callee.trusted
            )
            if classes or has_own_methods or callee.path == "eval":
                self.unseen = self.unknown("may make a model, and is not followed")
        return result

    def evaluate_name(self, name: str) -> Any:
        return self.evaluate(ast.copy_location(ast.Name(name), self.node))

    def plain_attribute(self, value: Any, name: str) -> Any:
        return plain_attribute(self, value, name)

    def undefined(self, name: str) -> Any:
        """A paste often leaves out its imports, so the usual names have their usual meaning."""
        if name in BUILTINS:
            return BUILTINS[name]
        if name == "self" and self.scope is self.top:  # lines out of an `__init__`
            return self.top.names.setdefault(name, Instance(NAMESPACE))
        if hasattr(builtins, name):
            return self.unknown("is not followed").but(trusted=name != "eval", path="eval" * (name == "eval"))
        starred = self._starred.get(self.scope.top, [])
        usual = [BARE_NAMES[name]] if name in BARE_NAMES else []
        if self._is_keras:
            usual += (
                ["keras.models"]
                if name == "models"
                else [f"keras.layers.{name}", f"keras.{name}"]
                * (name[0].isupper() or name in ("concatenate", "add", "multiply"))
            )
        else:
            usual += ["torchvision.models"] if name == "models" else [f"torch.nn.{name}"] * name[0].isupper()
        for path in [*(f"{each.path}.{name}" for each in reversed(starred)), *usual]:
            found = self.library(path)
            if not isinstance(found, Unknown) or path in (BARE_NAMES.get(name), "keras.models", "torchvision.models"):
                return found
        return self.unknown(_UNDEFINED).but(trusted=bool(starred) and all(each.trusted for each in starred))

    @property
    def _is_keras(self) -> bool:
        if "is_keras" not in self._known:
            self._known["is_keras"] = any(
                re.search(_SIGNS_OF_KERAS, code.text) and "nn.Module" not in code.text for code in self.codes
            )
        return bool(self._known["is_keras"])

    def library(self, path: str) -> Any:
        """What a dotted name stands for."""
        if path not in self._known:
            full = canonical(path)
            package, last = full.partition(".")[0], full.rpartition(".")[2]
            found = standard_library().get(full, standard_library().get(last, MISSING))
            if found is MISSING and "." in full and (framework := FRAMEWORKS.get(package or "torchvision")):
                found = import_module(f"cnncalc.formats.source.{framework}.library").look_up(self, full)
            self._known[path] = found
        return self._unknown_part(path) if self._known[path] is MISSING else self._known[path]

    def _unknown_part(self, path: str) -> Unknown:
        path = canonical(path)
        package = path.lstrip(".").partition(".")[0]
        why = (
            "is not followed"
            if is_library(package) and path[0] != "."
            else f"{_ELSEWHERE} `{package}`, which is not beside this file"
        )
        return self.unknown(why).but(path=path, trusted=is_harmless(path))

    def run_import(self, node: ast.Import | ast.ImportFrom) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                parts = alias.name.split(".")
                modules = [self._module(".".join(parts[:end])) for end in range(1, len(parts) + 1)]
                for outer, name, inner in zip(modules, parts[1:], modules[1:], strict=False):
                    if isinstance(outer, Instance):
                        outer.names.setdefault(name, inner)
                super().store(alias.asname or parts[0], modules[-1 if alias.asname else 0])
            return
        module = self._module(node.module or "", node.level)
        for alias in node.names:
            self.node = node
            if alias.name != "*":
                self.store(alias.asname or alias.name, self._imported(module, node, alias.name))
            elif isinstance(module, Unknown):
                self._starred.setdefault(self.scope.top, []).append(module)
                plain = [
                    name for name, each in self.scope.names.items() if isinstance(each, int | float | list | tuple)
                ]
                for name in [] if module.trusted else plain:
                    super().store(name, module.but(path=""))
            else:
                names = module.names.get("__all__")
                public = names if isinstance(names, list | tuple) else [name for name in module.names if name[0] != "_"]
                for name in [each for each in public if isinstance(each, str)]:
                    super().store(name, self._imported(module, node, name))
                self._starred.setdefault(self.scope.top, []).extend(self._starred.get(module.state, []))

    def _imported(self, module: Any, node: ast.ImportFrom, name: str) -> Any:
        found = standard_library().get(name) or self.find_attribute(module, name)
        return self._module(f"{node.module}.{name}" if node.module else name, node.level) if found is MISSING else found

    def _module(self, name: str, level: int = 0) -> Any:
        package = canonical(name).partition(".")[0]
        path = (
            None
            if not level and package in (*FRAMEWORKS, "numpy")
            else self.siblings.find(name, self.scope.code.file.path, level)
        )
        if path is None or (not level and is_library(package) and os.path.isdir(path)):
            self.unknown_calls += bool(level) or not (
                package in (*FRAMEWORKS, "numpy") or package in sys.stdlib_module_names
            )
            return self._unknown_part("." * level + name)
        if path not in self._modules:
            self._load(path)
        return self._modules[path]

    def _load(self, path: str) -> None:
        module = self._modules[path] = Instance(_MODULE)
        code = None if os.path.isdir(path) else self.siblings.code(path)
        if isinstance(code, Fault):
            self._modules[path] = self.unknown("fails").but(fault=code)
        elif code:
            outer = self.scope, self.node, self.strict, self.catching
            self.scope = module.state = Scope(code)
            module.names = self.new(self.scope.names)  # type: ignore[assignment]
            module.names["__name__"] = os.path.basename(path)
            self._importing, self.strict, self.catching = self._importing + 1, 0, 0
            try:
                self._run_top_level(code)
            finally:
                self._importing -= 1
                self.scope, self.node, self.strict, self.catching = outer

    def prelude(self, text: str) -> Scope:
        """The names in a piece of cnncalc's own Python, which stands in for a framework's."""
        if text not in self._known:
            outer = self.scope, self.node, self.unknown_calls
            self.scope = self._known[text] = Scope(_parsed(text))
            self.new(self.scope.names)
            self.block(self.scope.code.tree.body)
            self.scope, self.node, self.unknown_calls = outer
        return self._known[text]  # type: ignore[no-any-return]


@cache
def _parsed(text: str) -> Code:
    """Once, so that a `Route` through it is the same in every run."""
    file = SourceFile("", text.encode())
    return Code(file, numbered(file))


def own_function(callee: Any) -> Function | None:
    """The program's own function that a call runs first."""
    function = callee.find("__init__") if isinstance(callee, Class) else callee
    return function if isinstance(function, Function) else None


def is_model_class(cls: Class) -> bool:
    """One with an unknown base is taken for a model if it has a model's method."""
    is_unknown = cls.unknown_base is not None and any(cls.find(name) is not MISSING for name in ("forward", "call"))
    return is_unknown or cls.find("__model__") is not MISSING
