"""Reads a shape in any notation."""

from __future__ import annotations

from functools import partial
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_AXES
from cnncalc.core.notation import named_shape, read_bare_shape
from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.formats.spec.expressions.literals import listed, show
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.expressions.values import evaluate
from cnncalc.formats.spec.syntax import punctuation
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.mappings import fields_of
from cnncalc.formats.spec.syntax.tree import Mapping, Tree
from cnncalc.formats.spellings.table import AXIS_SPELLINGS

_HELP = "write whole numbers from 1, without the batch, as in `224x224x3`"


def read_shape(tree: Tree, scope: Scope, open_sizes: bool = False) -> Shape:
    """The first shape whose order is evident settles the file's layout. With `open_sizes`, a size may be -1."""
    try:
        return _named(tree, scope, open_sizes) if isinstance(tree, Mapping) else _bare(tree, scope, open_sizes)
    except Fault as fault:
        if fault.rule in ("invalid-expression", "unknown-variable") and not (scope.file.variables or scope.local):
            # With no variables, no expression was meant.
            raise Fault(fault.rule, fault.message, _HELP, fault.position or tree.position) from None
        raise fault.at(tree.position) from None


def _named(tree: Mapping, scope: Scope, open_sizes: bool) -> Shape:
    faults = scope.build.faults
    reported = len(faults.diagnostics)
    entries = fields_of(tree, "a shape", AXIS_SPELLINGS, faults)
    if len(entries) < len(tree.entries) or len(faults.diagnostics) > reported:
        raise Unknown
    return named_shape({axis: _size(evaluate(size, scope), scope, open_sizes) for axis, (_, size) in entries.items()})


def _bare(tree: Tree, scope: Scope, open_sizes: bool) -> Shape:
    if fault := punctuation.arithmetic("shape", tree):
        raise fault
    entries = listed(evaluate(tree, scope)) or (None,)
    if len(entries) > 1 and entries[0] is None:  # the batch
        entries = entries[1:]
    if len(entries) > MAX_AXES:
        raise Fault("limit-exceeded", f"this shape has more than the limit of {MAX_AXES} axes", _HELP)
    sizes, file = tuple(_size(entry, scope, open_sizes) for entry in entries), scope.file
    shape, file.layout = read_bare_shape(sizes, file.layout, file.layout_declared, partial(punctuation.rewritten, tree))
    return shape


def _size(value: Any, scope: Scope, may_be_open: bool) -> int:
    if type(value) is int and value > MAX_SIZE:
        raise Fault("limit-exceeded", f"the size {value:,} is over the limit of 2^31", "make it smaller")
    if type(value) is int and (value > 0 or (may_be_open and value == -1)):
        return value
    if isinstance(value, str) and scope.file.variables:
        raise scope.unknown_variable(value, _HELP)
    raise Fault("invalid-value", f"`{show(value)}` can't be a size in a shape", _HELP)
