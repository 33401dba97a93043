"""How much of a script has to run for one of its classes or functions. Its training loop does not."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator, Mapping

_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_TRAINING = ("backward", "fit", "save")
# How the methods start that change a list, a dict, a registry or a configuration.
_CHANGING = (
    "add",
    "append",
    "clear",
    "extend",
    "insert",
    "merge",
    "pop",
    "register",
    "remove",
    "reverse",
    "set",
    "sort",
    "update",
)


def up_to_last_needed(tree: ast.Module, name: str) -> ast.Module:
    """All up to the last statement that `name` needs, but from the first that trains or saves, only what it needs.

    A name that is assigned to may be changed by anything after it, so it needs the whole file.
    """
    statements = [each for each in tree.body if not (isinstance(each, ast.If) and "__name__" in _read(each.test))]
    binding = [each for each in statements if name in _bound(each)]
    if not binding or not isinstance(binding[-1], _Definition | ast.ImportFrom):
        return tree
    definitions = {each.name: each for each in statements if isinstance(each, _Definition)}
    training = [each for each in statements if not isinstance(each, _Definition) and _trains(each, definitions)]
    modules = {name for each in statements if isinstance(each, ast.Import) for name in _bound(each)}
    givers: dict[str, list[ast.stmt]] = {}
    for statement in statements:
        given = _bound(statement) | (_changed(statement, definitions) - modules)
        if statement in training:  # it matters only where nothing else gives the name
            given -= {*givers, *dir(builtins)}
        for each in given:
            givers.setdefault(each, []).append(statement)
    needed = {each for wanted in _reached([name, "*"], givers) for each in givers.get(wanted, ())}
    end = min([tree.body.index(each) for each in training[:1]] + [max(map(tree.body.index, needed))])
    return ast.Module([each for place, each in enumerate(tree.body) if place < end or each in needed], [])


def _reached(names: Iterable[str], givers: Mapping[str, Iterable[ast.stmt]]) -> set[str]:
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += [each for statement in givers.get(name, ()) for each in _read(statement)]
    return seen


def _trains(statement: ast.stmt, definitions: Mapping[str, _Definition]) -> bool:
    functions = {name: [each] for name, each in definitions.items() if not isinstance(each, ast.ClassDef)}
    code = [statement, *(each for name in _reached(_read(statement), functions) for each in functions.get(name, ()))]
    return any(isinstance(node, ast.Attribute) and node.attr in _TRAINING for each in code for node in ast.walk(each))


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """It and all inside it, but not what has a scope of its own."""
    yield node
    if not isinstance(node, _Definition | _Comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _in_scope(child)


def _bound(statement: ast.AST) -> set[str]:
    names = set()
    for node in _in_scope(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, _Definition):
            names.add(node.name)
    return names


def _read(node: ast.AST) -> set[str]:
    """The global names that it may read."""
    if isinstance(node, ast.Name):
        return {node.id}
    names = {name for child in ast.iter_child_nodes(node) for name in _read(child)}
    if isinstance(node, _Comprehension):
        return names.difference(*(_bound(each.target) for each in node.generators)) | _read(node.generators[0].iter)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        own = own.union(*map(_bound, ast.iter_child_nodes(node))) - _declared_global(node)
        return names - own | _read(node.args)
    return names


def _declared_global(node: ast.AST) -> set[str]:
    return {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}


def _changed(statement: ast.AST, definitions: Mapping[str, _Definition]) -> set[str]:
    """As by `config["width"] = 8`, `sizes.append(8)` or `@registry.add`, also in a function that it calls."""
    nodes = list(_in_scope(statement))
    calls = [each.value.func for each in nodes if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call)]
    calls += [getattr(each, "func", each) for each in getattr(statement, "decorator_list", ())]
    parts = [
        each for each in nodes if isinstance(each, ast.Attribute | ast.Subscript) and isinstance(each.ctx, ast.Store)
    ]
    parts += [each for each in calls if isinstance(each, ast.Attribute) and each.attr.startswith(_CHANGING)]
    names = set(map(_root, parts))
    for called in [definitions[each.id] for each in calls if isinstance(each, ast.Name) and each.id in definitions]:
        bodies = [each for inner in ast.walk(called) if isinstance(inner, _Definition) for each in inner.body]
        names |= _declared_global(called) | (_read(called) & {name for each in bodies for name in _changed(each, {})})
    return names


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
