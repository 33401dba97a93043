"""What imports, and the names that a paste leaves undefined, stand for."""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from cnncalc.core.diagnostics import Fault, SourceFile
from cnncalc.formats.source.python.builtins import BUILTINS
from cnncalc.formats.source.python.libraries import BARE_NAMES, FRAMEWORKS, canonical, is_harmless, is_library
from cnncalc.formats.source.python.siblings import Siblings
from cnncalc.formats.source.python.standard import NAMESPACE, standard_library
from cnncalc.formats.source.python.statements import Statements
from cnncalc.formats.source.python.values import MISSING, Class, Instance, Scope, Unknown
from cnncalc.formats.source.text.code import Code, numbered

UNDEFINED, ELSEWHERE = "is not defined in the file", "comes from"
_MODULE = Class("this module")
_SIGNS_OF_KERAS = r"\bkeras\b|\b(?:Conv(?:olution)?[123]D\w*|Dense|\w*Pool(?:ing)?[123]D|LSTM\(\d+[,)] *[a-z)])\b"


class Imports(Statements):
    def __init__(self, codes: Sequence[Code], siblings: Siblings) -> None:
        super().__init__()
        self.codes, self.siblings = codes, siblings
        self.top = self.scope = Scope(codes[0])
        self.importing = 0  # above 0, a sibling's top level is being followed
        self._known: dict[str, Any] = {}
        self._modules: dict[str, Any] = {}
        self._starred: dict[Scope, list[Unknown]] = {}

    def run_top_level(self, code: Code) -> bool:
        raise NotImplementedError

    @property
    def may_define_more(self) -> bool:
        """Whether an `import *` was of something unknown."""
        return any(not each.trusted for each in self._starred.get(self.top, ()))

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
        if name == "models":
            usual += ["keras.models" if self._is_keras else "torchvision.models"]
        elif name[0].isupper() or name in ("concatenate", "add", "multiply"):
            usual += [f"keras.layers.{name}", f"keras.{name}"] if self._is_keras else [f"torch.nn.{name}"]
        for path in [*(f"{each.path}.{name}" for each in reversed(starred)), *usual]:
            found = self.library(path)
            if not isinstance(found, Unknown) or path in (BARE_NAMES.get(name), "keras.models", "torchvision.models"):
                return found
        return self.unknown(UNDEFINED).but(trusted=bool(starred) and all(each.trusted for each in starred))

    @cached_property
    def _is_keras(self) -> bool:
        return any(re.search(_SIGNS_OF_KERAS, code.text) and "nn.Module" not in code.text for code in self.codes)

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
        is_known = is_library(package) and path[0] != "."
        why = "is not followed" if is_known else f"{ELSEWHERE} `{package}`, which is not beside this file"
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
                for name, value in [] if module.trusted else [*self.scope.names.items()]:
                    if isinstance(value, int | float | list | tuple):  # it may have been overwritten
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
        is_followed = not level and package in (*FRAMEWORKS, "numpy")
        path = None if is_followed else self.siblings.find(name, self.scope.code.file.path, level)
        if path is None or (not level and is_library(package) and os.path.isdir(path)):
            self.unknown_calls += bool(level) or not (is_followed or package in sys.stdlib_module_names)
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
            self.importing, self.strict, self.catching = self.importing + 1, 0, 0
            try:
                self.run_top_level(code)
            finally:
                self.importing -= 1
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
