"""How much of a script has to run for one of its classes or functions. Its training loop does not."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Mapping

_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_TRAINING = ("backward", "fit", "save")
# How the methods start that change a list, a dict, a registry or a configuration.
_CHANGING = re.compile("add|append|clear|extend|insert|merge|pop|register|remove|reverse|set|sort|update")


def up_to_last_needed(tree: ast.Module, name: str) -> tuple[ast.Module, dict[str, int]]:
    """All up to the last statement that `name` needs, but from the first that uses it, trains or saves, only those.

    Also gives the names that it needs and that training code would have changed, each with that code's line.
    A name that is assigned to may be changed by anything after it, so it needs the whole file.
    """
    statements = [each for each in tree.body if not (isinstance(each, ast.If) and "__name__" in _read(each.test))]
    binding = [each for each in statements if name in _bound(each)]
    if not binding or not isinstance(binding[-1], _Definition | ast.ImportFrom):
        return tree, {}
    definitions = {each.name: each for each in statements if isinstance(each, _Definition)}
    steps = [each for each in statements if not isinstance(each, _Definition | ast.Import | ast.ImportFrom)]
    functions = {key: each for key, each in definitions.items() if not isinstance(each, ast.ClassDef)}
    training = [each for each in steps if not _called(each, functions).isdisjoint(_TRAINING)]
    modules = {name for each in statements if isinstance(each, ast.Import) for name in _bound(each)}
    givers: dict[str, list[ast.stmt]] = {}
    passed_over: dict[str, int] = {}
    for statement in statements:
        given = _bound(statement) | (_changed(statement, definitions) - modules)
        if statement in training:  # it matters only where nothing else gives the name
            passed_over |= dict.fromkeys(given & givers.keys(), statement.lineno)
            given -= {*givers, *dir(builtins)}
        for each in given:
            givers.setdefault(each, []).append(statement)
    wanted = _reached([name, "*"], givers)
    needed = {each for key in wanted for each in givers.get(key, ())}
    first_use = next((each for each in steps if _called(each, definitions) & {name, "dump", *_TRAINING}), None)
    end = min(max(map(tree.body.index, needed)), tree.body.index(first_use) if first_use else len(tree.body))
    body = [each for place, each in enumerate(tree.body) if place < end or each in needed]
    lines = {each.lineno for each in body}
    return ast.Module(body, []), {key: line for key, line in passed_over.items() if key in wanted and line not in lines}


def _reached(names: Iterable[str], givers: Mapping[str, Iterable[ast.stmt]]) -> set[str]:
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += [each for statement in givers.get(name, ()) for each in _read(statement)]
    return seen


def _called(statement: ast.stmt, definitions: Mapping[str, _Definition]) -> set[str]:
    """The names of all that it calls, also through these definitions."""
    reached = _reached(_read(statement), {name: [each] for name, each in definitions.items()})
    code = [statement, *(definitions[name] for name in reached & definitions.keys())]
    called = [node.func for each in code for node in ast.walk(each) if isinstance(node, ast.Call)]
    return {getattr(each, "attr", None) or getattr(each, "id", "") for each in called}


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
    parts += [each for each in calls if isinstance(each, ast.Attribute) and _CHANGING.match(each.attr)]
    names = set(map(_root, parts))
    for called in [definitions[each.id] for each in calls if isinstance(each, ast.Name) and each.id in definitions]:
        bodies = [each for inner in ast.walk(called) if isinstance(inner, _Definition) for each in inner.body]
        names |= _declared_global(called) | (_read(called) & {name for each in bodies for name in _changed(each, {})})
    return names


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
