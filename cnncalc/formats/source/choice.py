"""Which of a program's models is meant, and what `--set` changes about it."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault, Position, UsageError, suggest
from cnncalc.core.overrides import Overrides
from cnncalc.core.wording import listed
from cnncalc.formats.pytorch.read.settings import argument_value
from cnncalc.formats.source.candidates import (
    Definition,
    built_models,
    call,
    defined_models,
    definition_of,
    framework_of,
    model_in,
)
from cnncalc.formats.source.python.interpreter import Interpreter, Route, Settings, own_function
from cnncalc.formats.source.python.siblings import Siblings
from cnncalc.formats.source.python.values import MISSING, Instance, Unknown, within
from cnncalc.formats.source.text.code import Code
from cnncalc.formats.source.written import UNREADABLE, Written, about, refusal
from cnncalc.graph import Graph, Origin, default_name

_MOST_LISTED = 12


class Program(NamedTuple):
    codes: Sequence[Code]
    siblings: Siblings
    path: str
    name: str  # as typed after the colon

    def run(self, settings: Settings) -> Interpreter:
        py = Interpreter(self.codes, self.siblings, settings)
        py.run()
        return py


class Chosen:
    """A model at the end of a run."""

    def __init__(
        self, program: Program, py: Interpreter, root: Instance, values: Mapping[str, Any], name: str = ""
    ) -> None:
        self.program, self.py, self.root, self.values = program, py, root, values
        self.path, self.scope = program.path, py.top
        given = root.names.get("name") if "_trainable" in root.names else None
        is_given = isinstance(given, str) and not given.startswith(("sequential", "functional"))
        name = root.cls.name.lstrip("_") if root.cls.site else str(given) if is_given else name
        self.name: str = program.name or name or default_name(program.path)
        self.written: dict[tuple[Position, tuple[Position, ...]], Written] = {}  # by the origins of its nodes
        self.routes: dict[str, Route] = {}  # for each argument that `--set` can give, the call that takes it
        self.settable = dict(py.settable)
        for maker in reversed(py.makers.get(root, [])):
            names = maker.function.parameters[maker.function.name == "__init__" :]
            for each in [*names, *(maker.arguments.keys() - {*names})]:
                self.routes[each], self.settable[each] = maker.route, maker.arguments.get(each)

    def again(self, **changes: Any) -> Chosen:
        return _chosen(self.program, self.py.settings._replace(**changes), self.values)

    def refused(self, fault: Fault) -> Graph:
        """Its message follows the model's name."""
        return refused(self.path, about(self.name, fault).at(self.root.calls[-1].site.position))

    def taking(self, features: int) -> list[Written]:
        """The layers that were made for this many."""
        layers = [each for each in within(self.root) if isinstance(each, Instance) and each.state]
        return [each.state for each in layers if each.names.get("in_features") == features]

    def model(self) -> Any:
        return framework_of(self.root.cls).Model(self)


def refused(path: str, fault: Fault) -> Graph:
    position = fault.position if fault.position and fault.position.file.path else None
    diagnostic = Origin(position).diagnostic(path, fault.rule, fault.message, fault.help)
    return Graph(default_name(path), path, diagnostics=[diagnostic])


def choose(program: Program, settings: Settings, typed: Mapping[str, str]) -> Chosen:
    """Raises a Fault if there is no one model, and a UsageError for a name that the program does not have."""
    values = {name: argument_value(text) for name, text in typed.items()}
    chosen = _chosen(program, settings, values)
    arguments: dict[Route, dict[str, Any]] = {}
    variables = {}
    open_ended = [each.route for each in chosen.py.makers.get(chosen.root, []) if each.function.node.args.kwarg]
    for name, value in values.items():
        if name in chosen.routes:
            arguments.setdefault(chosen.routes[name], {})[name] = value
        elif name in chosen.settable:
            variables[name] = value
        elif open_ended:
            arguments.setdefault(open_ended[-1], {})[name] = value
        else:
            help = suggest(name, chosen.routes or chosen.settable, "arguments" if chosen.routes else "variables")
            raise UsageError(f"--set: {chosen.name} has no argument `{name}`; {help}")
    return chosen.again(arguments=arguments, variables=variables) if values else chosen


def _chosen(program: Program, settings: Settings, values: Mapping[str, Any]) -> Chosen:
    if program.name:
        return _named(program, settings, values)
    py = program.run(settings)
    models = built_models(py) or _pasted_layers(py)
    if len(models) == 1:
        return Chosen(program, py, models[0], values)
    if models:
        options = [(_label(py, each), Chosen(program, py, each, values)) for each in models[:_MOST_LISTED]]
        raise _several(program, options, len(models))
    stop, unseen, definitions = py.stop, py.unseen, defined_models(py, set(values))
    if stop and not (definitions and _only_defines(py, definitions)):
        raise _stopped(stop)
    if definitions and unseen is not None:
        fault = about("the model", refusal(unseen, None, {}))
        raise Fault(fault.rule, fault.message, "make it in plain code", fault.position)
    if not definitions:
        raise _no_model(py)
    if len(definitions) == 1:
        py, name = program.run(settings), definitions[0].name
        return _made(program, py, definition_of(name, py.top.names[name]) or definitions[0], values)
    made = [(each, None if each.required else model_in(call(py, each, {}))) for each in definitions[:_MOST_LISTED]]
    choices = [(each.name, Chosen(program, py, model, {}) if model else each.required) for each, model in made]
    raise _several(program, choices, len(definitions))


def _stopped(error: Fault) -> Fault:
    return about("the program stops before it has its model:", error)


def _only_defines(py: Interpreter, definitions: Sequence[Definition]) -> bool:
    """Whether the rest of the program would not have made one of these with arguments of its own."""
    names, inside = {each.name for each in definitions}, {each.site.node for each in definitions}
    statements = [each for code in py.codes for each in code.tree.body if each not in inside]
    calls = [node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return not any(ast.unparse(each.func) in names and (each.args or each.keywords) for each in calls)


def _pasted_layers(py: Interpreter) -> list[Instance]:
    """Layers that stand by themselves, one after another, are the inside of a Sequential. One alone is a model."""
    layers = [each for each in py.models if each.cls.site is None and len(each.calls) == 1]
    body = [each for code in py.codes for each in code.tree.body]
    loose = [node for each in body if isinstance(each, ast.Expr) for node in getattr(each.value, "elts", [each.value])]
    if len(layers) < 2 or not all(each.calls[0].site.node in loose for each in layers):
        has_own = any(isinstance(each, ast.ClassDef | ast.FunctionDef) for each in body)
        return layers if len(layers) == 1 and not has_own else []
    values = [py.evaluate(node) for node in loose]
    py.node = loose[0]
    if layers[0].cls.framework == "keras":
        py.call(py.library("keras.Sequential"), [values])
    else:
        py.call(py.library("torch.nn.Sequential"), values)
    return py.models[-1:]


def _made(program: Program, py: Interpreter, definition: Definition, values: Mapping[str, Any]) -> Chosen:
    if missing := [name for name in definition.required if name not in values]:
        help = f"add `{' '.join(f'--set {name}=VALUE' for name in missing)}`"
        message = f"{definition.name} needs {listed([f'`{name}`' for name in missing])}"
        raise Fault("missing-argument", message, help, definition.site.position)
    function = own_function(definition.value)
    arguments = {name: value for name, value in values.items() if function and name in function.parameters}
    return _as_model(program, py, call(py, definition, arguments), definition.name, values)


def _as_model(program: Program, py: Interpreter, value: Any, name: str, values: Mapping[str, Any]) -> Chosen:
    if isinstance(value, tuple) and value and model_in(value[0]):
        message = f"{name} comes with example arguments, which only a run can use"
        raise Fault(UNREADABLE, message, "name the model itself")
    if (model := model_in(value)) and (value is model or value is py.current(model)):
        return Chosen(program, py, model, values, name)
    if isinstance(value, Unknown):
        raise about(name, refusal(value, None, py.settable))
    kind = value.cls.name if isinstance(value, Instance) else type(value).__name__
    help = "name a model, its class, or a function that returns one"
    raise Fault("invalid-model", f"`{name}` gives a {kind}, not a PyTorch module or a Keras model", help)


def _named(program: Program, settings: Settings, values: Mapping[str, Any]) -> Chosen:
    """As an import would see it, or else as the program's own run does."""
    name, (first, *rest) = program.name, program.name.split(".")
    for as_main in (False, True):
        py = program.run(settings._replace(as_main=as_main or bool(program.codes[0].cell)))
        local = [each for each, labels in py.labels.items() if f"<{first}" in labels and model_in(each)]
        value = py.top.names.get(first, local[-1] if local and as_main else MISSING)
        for part in rest:
            value = value if value is MISSING else py.find_attribute(value, part)
        if definition := definition_of(name, value):
            function = own_function(value)
            own = [each for each in py.models if any(maker.function is function for maker in py.makers.get(each, []))]
            if set(definition.required) <= set(values) or (as_main and len(own) != 1):
                return _made(program, py, definition, values)
            if as_main:
                return Chosen(program, py, own[0], values)
        elif value is not MISSING:
            return _as_model(program, py, py.current(value), name, values)
    if py.stop:
        raise _stopped(py.stop)
    if py.may_define_more:
        raise Fault(UNREADABLE, f"`{name}` may come from a file that is not beside this one", "name it in its own file")
    choices = [key for key, value in py.top.names.items() if model_in(value) or definition_of(key, value)]
    help = suggest(name.rpartition(".")[2], choices, "modules and functions")
    raise UsageError(f"{program.path} defines no `{name}`; {help}")


def _label(py: Interpreter, model: Instance) -> str:
    """A name under which `FILE.py:NAME` finds it, or else its place."""
    labels = py.labels.get(model, [])
    top = [name for name in labels if model_in(py.top.names.get(name)) is model]
    lone = [name for name in labels if sum(name in each for each in py.labels.values()) == 1]
    local = [name[1:] for name in lone if name[0] == "<" and name[1:] not in py.top.names]
    makers = py.makers.get(model)
    maker = (makers[-1].function.owner or makers[-1].function).name if makers else ""
    return next(iter([*top, *local]), f"{maker} (as called on line {model.calls[0].site.position.line})".strip())


def _several(program: Program, options: Sequence[tuple[str, Chosen | Sequence[str]]], count: int) -> Fault:
    def remark(option: Chosen | Sequence[str]) -> str:
        if not isinstance(option, Chosen):
            return f" (with {' '.join(f'--set {name}=…' for name in option)})" * bool(option)
        return " (would have to be run)" * _is_unreadable(option)

    names = [f"{program.path}:{name}{remark(option)}" for name, option in options] + ["…"] * (count > len(options))
    return Fault("several-models", f"there are {count:,} models in this file", f"name one: {', '.join(names)}")


def _is_unreadable(chosen: Chosen) -> bool:
    """As far as a pass with an input of a usual size shows."""
    for inputs in ({}, {None: 64}, {None: (3, 64, 64)}):
        with suppress(UsageError):
            graph = chosen.model().build(Overrides(inputs))  # type: ignore[arg-type]
            return any(each.rule == UNREADABLE for each in graph.diagnostics)
    return False


def _no_model(py: Interpreter) -> Fault:
    for name, value in py.top.names.items():
        if isinstance(value, Unknown) and not value.path and (value.fault or name.lower().endswith(("model", "net"))):
            return about(name, refusal(value, None, py.settable))
    help = "it should make an `nn.Module` or a Keras model, or define a class or a function that does"
    return Fault("invalid-model", "there is no PyTorch or Keras model in this code", help)
