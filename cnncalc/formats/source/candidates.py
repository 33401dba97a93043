"""The models in a program: those that it builds, and the classes and functions that would give one."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from cnncalc.formats.source.python.interpreter import Interpreter, is_model_class, own_function
from cnncalc.formats.source.python.values import (
    MISSING,
    Class,
    Function,
    Instance,
    Raised,
    Special,
    Unknown,
    contents,
    within,
)
from cnncalc.formats.source.text.code import Site

_LOSS = r"(?i)loss|criterion"


class Definition(NamedTuple):
    name: str
    value: Any  # a `Class` or a `Function`
    site: Site
    required: Sequence[str]  # the arguments that have no default


def framework_of(cls: Class) -> Any:
    """The module that follows its objects' calls."""
    name = cls.framework or ("keras" if cls.find("forward") is MISSING else "pytorch")
    return import_module(f"cnncalc.formats.source.{name}.forward")


def model_in(value: Any) -> Instance | None:
    """The model that a value is, even if it can no longer be relied on."""
    found = value.parts[0] if isinstance(value, Unknown) and value.parts else value
    return found if isinstance(found, Instance) and is_model_class(found.cls) else None


def _is_whole(cls: Class) -> bool:
    return cls.unknown_base is not None or cls.name == "Module" or bool(framework_of(cls).is_whole(cls))


def _is_model(instance: Instance) -> bool:
    return "_depth" in instance.names or _is_whole(instance.cls)


def _is_loss(cls: Class) -> bool:
    return bool(cls.site and re.search(_LOSS, cls.name))


def built_models(py: Interpreter) -> list[Instance]:
    """Less those that are a part of another, a loss, or an earlier value of a variable."""
    made = [each for each in py.models if not _is_loss(each.cls) and each not in py.fitted_in]
    # One that lacks its `forward` is the model only where there is no other, so that it is told so.
    models = [*filter(_is_model, made)] or [each for each in made if each.cls.site]
    held = {each: within([each, py.current(each)]) for each in models}
    inner = {id(part) for each in models for part in held[each] if part is not each}
    models = [each for each in models if id(each) not in inner]
    if len(models) < 2:
        return models
    current = {id(part) for value in py.top.names.values() for part in (value, *getattr(value, "parts", ()))}
    layers = {each: {part for part in held[each] if isinstance(part, Instance) and part.state} for each in models}
    bases = [each for each in models if _is_a_base(py, each, layers)]
    for is_preferred in (
        lambda each: any(map(_may_have_weights, held[each])),
        lambda each: each not in py.applied_models or each.cls.framework != "keras",
        lambda each: each not in bases,
        lambda each: id(each) in current or not any(label[0] != "<" for label in py.labels.get(each, ())),
    ):
        models = [*filter(is_preferred, models)] or models
    models = _without_views(py, models, layers)
    return [*{_outline(py, each): each for each in reversed(models)}.values()][::-1]


def _is_a_base(py: Interpreter, model: Instance, layers: dict[Instance, set[Instance]]) -> bool:
    """Whether it is a ready-made network from which another model takes layers, or on which that depends."""
    site, others = model.calls[-1].site, [each for each in layers if each is not model]
    if id(model) in py.spoiled:
        return any(getattr(py.current(each), "site", None) == site for each in others)
    is_ready_made = not (model.cls.site or site).code.file.path
    own = layers[model]
    return is_ready_made and any(own & layers[each] and layers[each] - own for each in others)


def _may_have_weights(part: Any) -> bool:
    if isinstance(part, Unknown):
        return not part.trusted
    return isinstance(part, Instance) and is_model_class(part.cls) and bool(framework_of(part.cls).has_weights(part))


def _without_views(py: Interpreter, models: list[Instance], layers: dict[Instance, set[Instance]]) -> list[Instance]:
    """What is made of another model's layers only looks into it, unless it is given a name as a model of its own."""
    known = [each for each in models if id(each) not in py.spoiled]
    theirs = [layers[each] for each in known]
    views = [
        each
        for at, (each, own) in enumerate(zip(known, theirs, strict=True))
        if own and (own in theirs[:at] or any(own < other for other in theirs))
    ]
    return [each for each in models if each not in views or _is_named(py, each)]


def _is_named(py: Interpreter, view: Instance) -> bool:
    labels = set(py.labels.get(view, ()))
    return view not in py.derived and bool(labels & {"model", "<model"} if "_layers" in view.names else labels)


def _outline(py: Interpreter, model: Instance) -> tuple[Any, ...]:
    """Equal for models that were made alike, as in each fold of a cross-validation."""

    def plain(value: Any) -> Any:
        if isinstance(value, Unknown):
            return value.site and value.site.node
        if isinstance(value, Instance):
            own = [(key, plain(each)) for key, each in value.names.items() if not isinstance(each, Instance)]
            return value.cls, id(value) in py.spoiled, *[pair for pair in own if pair[0] != "name"]
        if isinstance(value, list | tuple | dict | set):  # `within` gives the containers and the objects in it
            return tuple(each if isinstance(each, int | float | str) else None for each in contents(value))
        if isinstance(value, Special):
            return value.outline()
        return value if isinstance(value, int | float | str | None) else getattr(value, "node", type(value))

    return tuple(map(plain, within(model)))


def definition_of(name: str, value: Any) -> Definition | None:
    if isinstance(value, Function):
        return Definition(name, value, Site(value.node, value.code), tuple(value.required))
    if not (isinstance(value, Class) and value.site and is_model_class(value)):
        return None
    function = own_function(value)
    return Definition(name, value, value.site, tuple(function.required[1:] if function else ()))


def call(py: Interpreter, definition: Definition, arguments: dict[str, Any]) -> Any:
    py.node, py.scope, py.strict = definition.site.node, py.top, 0
    py.top.code = definition.site.code
    py.restart()
    try:
        return py.apply(definition.site.node, definition.value, [], arguments)
    except Raised as error:
        return py.unknown("fails").but(fault=error)


def defined_models(py: Interpreter, given: set[str]) -> list[Definition]:
    """The file's top-level class if it has one that can be made, and else its classes and functions that give models.

    It calls the functions, so the run is of no further use.
    """
    own = {code.file for code in py.codes}
    found = [definition_of(name, each) for name, each in py.top.names.items() if getattr(each, "name", "") == name]
    definitions = [each for each in found if each and each.site.code.file in own]
    kinds = [each for each in definitions if isinstance(each.value, Class) and not _is_loss(each.value)]
    classes = [each for each in kinds if _is_whole(each.value)] or kinds
    if len(definitions) == 1 and classes:
        return classes
    uses = {each.name: _names_in(each.site.node) for each in definitions}
    parts = {name for each in classes for name in _reached(each.name, uses)}
    parts |= {name for each in definitions for name in _passed_in(each.site.node)}
    made = {}
    for each in definitions:
        if isinstance(each.value, Function) and each.name not in parts and (cls := _class_made_by(py, each)):
            made[each] = cls
    parts |= {name for each, cls in made.items() for name in _reached(each.name, uses) - {cls.name}}
    bases = {base.name for each in classes for base in each.value.order[1:]}
    classes = [each for each in classes if each.name not in parts and not (each.name in bases and each.required)]
    functions = [each for each in made if each.name not in parts]
    ready = [each for each in (*classes, *functions) if set(each.required) <= given]
    if len(classes) == 1 and classes[0] in ready and {made[each] for each in functions} <= {classes[0].value}:
        return classes
    # What needs arguments is left out if a function gives them, or if nothing suggests that it is a whole model.
    served = {made[each] for each in functions if each in ready}
    waiting = [each for each in classes if each not in ready and each.value not in served]
    return [*ready, *waiting] or functions


def _class_made_by(py: Interpreter, function: Definition) -> Class | None:
    if not any(isinstance(node, ast.Return) for node in ast.walk(function.site.node)):
        return None
    model = model_in(call(py, function, dict.fromkeys(function.required, py.unknown("is not given"))))
    return model.cls if model and _is_model(model) else None


def _names_in(node: Any) -> set[str]:
    return {each.id for part in node.body for each in ast.walk(part) if isinstance(each, ast.Name)}


def _passed_in(node: Any) -> set[str]:
    """The names that are given to a call, as a block's class is to a network's."""
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    calls = [each for each in calls if getattr(each.func, "id", "") not in ("super", "isinstance")]
    arguments = [argument for each in calls for argument in (*each.args, *(word.value for word in each.keywords))]
    return {each.id for each in arguments if isinstance(each, ast.Name)}


def _reached(start: str, uses: dict[str, set[str]]) -> set[str]:
    waiting, seen = [start], {start}
    for name in waiting:
        waiting += uses.get(name, set()) - seen
        seen |= uses.get(name, set())
    return seen - {start}
