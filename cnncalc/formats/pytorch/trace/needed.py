"""How much of a script has to run for one of its classes or functions. The training loop after it does not."""

from __future__ import annotations

import ast
from collections.abc import Iterator

_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def up_to_last_needed(tree: ast.Module, name: str) -> ast.Module:
    """A name that is no class or function may be changed by anything after it, so it needs the whole file."""
    statements = [each for each in tree.body if not (isinstance(each, ast.If) and "__name__" in _read(each.test))]
    binding = [each for each in statements if name in _bound(each)]
    if not binding or not isinstance(binding[-1], _Definition):
        return tree
    definitions = {each.name: each for each in statements if isinstance(each, _Definition)}
    modules = {name for each in statements if isinstance(each, ast.Import) for name in _bound(each)}
    givers: dict[str, list[ast.stmt]] = {}
    for statement in statements:
        for given in _bound(statement) | (_changed(statement, definitions) - modules):
            # A loop that reuses a name that is already set does not do so for the model's sake.
            if given not in givers or not isinstance(statement, ast.For | ast.While) or given not in _bound(statement):
                givers.setdefault(given, []).append(statement)
    waiting, seen, last = [name, "*"], set(), 0
    while waiting:
        if (wanted := waiting.pop()) not in seen:
            seen.add(wanted)
            for statement in givers.get(wanted, ()):
                last = max(last, tree.body.index(statement))
                waiting += _read(statement)
    return ast.Module(tree.body[: last + 1], [])


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """It and all inside it, but not what has a scope of its own."""
    yield node
    if not isinstance(node, _Definition | ast.Lambda | ast.comprehension):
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
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        own = own.union(*map(_bound, node.body)) - _declared_global(node)
        return names - own | _read(node.args)
    return names


def _declared_global(node: ast.AST) -> set[str]:
    return {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}


def _changed(statement: ast.AST, definitions: dict[str, _Definition]) -> set[str]:
    """As by `config["width"] = 8`, `sizes.append(8)` or `@registry.add`, also in a function that it calls."""
    calls = [
        each.value.func
        for each in _in_scope(statement)
        if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call)
    ]
    calls += [getattr(each, "func", each) for each in getattr(statement, "decorator_list", ())]
    parts = [
        each
        for each in _in_scope(statement)
        if isinstance(each, ast.Attribute | ast.Subscript) and isinstance(each.ctx, ast.Store)
    ]
    owners = [
        each.value
        for each in calls
        if isinstance(each, ast.Attribute) and isinstance(each.value, ast.Name | ast.Subscript)
    ]
    names = {_root(each) for each in (*parts, *owners)}
    for called in [definitions[each.id] for each in calls if isinstance(each, ast.Name) and each.id in definitions]:
        bodies = [each for inner in ast.walk(called) if isinstance(inner, _Definition) for each in inner.body]
        names |= _declared_global(called) | (_read(called) & {name for each in bodies for name in _changed(each, {})})
    return names


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
