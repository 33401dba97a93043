"""What a program's names stand for. Numbers, text, tuples, lists, dicts and sets are Python's own."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cnncalc.core.diagnostics import Fault, Position
from cnncalc.formats.source.text.code import Code, Site

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

MISSING: Any = object()
# One of cnncalc's own functions. It takes the interpreter, and then the call's arguments.
Native = Callable[..., Any]


class Unknown:
    """A value that only running the program would give. Any use of it by cnncalc's own code raises `Needed`."""

    path = ""  # its dotted name, if it is a part of a library
    trusted = False  # whether calling it is known to leave its arguments as they are
    parts: Sequence[Any] = ()  # the known things that it may be, or hold
    is_method = False  # of one of `parts`, which calling it may change
    reaches: Sequence[Any] = ()  # what a trusted call made it of, as an optimiser is made of a model's weights
    fault: Fault | None = None  # the error that the program has where it would have been worked out

    def __init__(self, why: str, site: Site | None) -> None:
        self.why, self.site = why, site  # `why` follows the quoted site

    def but(self, **changes: Any) -> Unknown:
        other = Unknown(self.why, self.site)
        vars(other).update(vars(self), **changes)
        return other

    def _needed(self, *_: object) -> NoReturn:
        raise Needed(self)

    __bool__ = __index__ = __float__ = __len__ = __iter__ = __getitem__ = __neg__ = _needed
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _needed
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = __pow__ = _needed


class Needed(Exception):
    def __init__(self, unknown: Unknown) -> None:
        self.unknown = unknown


class Raised(Fault):
    """An exception in the user's program."""

    def __init__(self, kind: str, message: str, position: Position | None = None, help: str = "") -> None:
        said = f"{kind}: {message}" if message else kind
        super().__init__("invalid-model", f"this raises {said}", help or "correct that", position)
        self.kind = kind


class Refusal(Fault):
    """It ends the reading, and no `except` in the program catches it."""


class Variables(dict[str, Any]):
    """Those of a scope."""


class Attributes(dict[str, Any]):
    """Those of an object or a class."""


class Stream(list[Any]):
    """An iterator, with all that it has yet to give."""


class Scope:
    __slots__ = ("code", "function", "kind", "names", "outer_names", "parent", "top")

    def __init__(
        self, code: Code, parent: Scope | None = None, function: Function | None = None, kind: str = ""
    ) -> None:
        self.code, self.parent, self.function, self.names = code, parent, function, Variables()
        self.top: Scope = parent.top if parent else self
        self.outer_names: dict[str, Scope] = {}  # declared `global` or `nonlocal`
        self.kind = kind  # `class` and `comprehension` have rules of their own


class Function:
    def __init__(self, node: ast.FunctionDef | ast.Lambda, scope: Scope, defaults: dict[str, Any]) -> None:
        self.node, self.scope, self.code, self.defaults = node, scope, scope.code, defaults
        self.name: str = getattr(node, "name", "<lambda>")
        self.positional = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
        self.parameters = [*self.positional, *(each.arg for each in node.args.kwonlyargs)]
        self.owner: Class | None = None  # for `super()`
        self.modes: dict[str, Any] = {}  # from decorators
        self.names = Attributes()

    @property
    def required(self) -> list[str]:
        return [name for name in self.parameters if name not in self.defaults]


class Class:
    """Either the program's, or one of cnncalc's, whose methods are `Native`s."""

    def __init__(
        self, name: str, bases: Sequence[Class] = (), names: dict[str, Any] | None = None, site: Site | None = None
    ) -> None:
        self.name, self.names, self.site = name, Attributes(names or {}), site
        # Keeping each class's last place gives Python's order for all but contrived hierarchies.
        inherited = [each for base in bases for each in base.order]
        self.order: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        unknown_bases = (base.unknown_base for base in bases if base.unknown_base is not None)
        self.unknown_base: Unknown | None = next(unknown_bases, None)
        self.fields: list[str] = []  # the annotated names
        self.framework: str = next((base.framework for base in bases if base.framework), "")  # of layers and models

    def find(self, name: str, after: Class | None = None) -> Any:
        for each in self.order[self.order.index(after) + 1 :] if after and after in self.order else self.order:
            if name in each.names:
                return each.names[name]
        return MISSING


class Made(NamedTuple):
    """A call that is under way."""

    site: Site
    callee: Any


class Instance:
    __slots__ = ("calls", "cls", "names", "state")

    def __init__(self, cls: Class, calls: tuple[Made, ...] = (), names: dict[str, Any] | None = None) -> None:
        self.cls, self.names = cls, Attributes(names or {})
        self.calls = calls  # those that led to it, its class's last
        self.state: Any = None  # what its framework keeps out of the program's sight

    def is_a(self, cls: Class) -> bool:
        return cls in self.cls.order


class Bound:
    """A function with its first arguments, as a method or from `partial`."""

    __slots__ = ("args", "function", "kwargs")

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs


class Descriptor:
    """`kind` is `property`, `staticmethod` or `classmethod`."""

    def __init__(self, kind: str, function: Any, setter: Any = None) -> None:
        self.kind, self.function, self.setter = kind, function, setter


class Special:
    """A value that says itself what the program's operations on it do, such as a tensor."""

    def attribute(self, py: Interpreter, name: str) -> Any:
        return py.unknown("is not followed")

    def set_attribute(self, py: Interpreter, name: str, value: Any) -> None:
        py.spoil(self, py.unknown("is not followed"))

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        """`name` is that of the special method, without its underscores."""
        return py.unknown("is not followed")

    def is_instance(self, of: Any) -> bool:
        return False

    def kind(self) -> Class | None:
        """What `type` gives."""
        return None

    def given_away(self, py: Interpreter, result: Unknown) -> None:
        """Unknown code has been called with it."""

    def outline(self) -> object:
        """Equal for two that were made alike."""
        return type(self)


class Context(Special):
    """For a `with`, or as a decorator: the interpreter's `modes` have these values inside."""

    def __init__(self, **modes: Any) -> None:
        self.modes = modes

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        if name != "call" or not (operands[0] and isinstance(operands[0][0], Function)):
            return self
        operands[0][0].modes = self.modes | operands[0][0].modes
        return operands[0][0]


class Size(tuple[Any, ...]):
    """A tensor's shape."""


_HOLDERS = (list, tuple, set, dict, Instance, Unknown)  # a union would be made anew at each use


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def last_name(node: Any) -> str:
    """`script` for `torch.jit.script`, with or without a call."""
    named = node.func if isinstance(node, ast.Call) else node
    return str(getattr(named, "attr", getattr(named, "id", "")))


def is_property(function: Native) -> Descriptor:
    return Descriptor("property", function)


def contents(value: Any) -> Sequence[Any]:
    """What a value holds directly."""
    if isinstance(value, (Instance, dict)):
        return [*(value if isinstance(value, dict) else value.names).values()]
    if isinstance(value, (list, tuple, set)):
        return [*value]
    return value.parts if isinstance(value, Unknown) else ()


def within(value: Any, held_by: Callable[[Any], Sequence[Any]] = contents) -> list[Any]:
    """A value and all the objects and containers in it, each once."""
    found, seen = [value], {id(value)}
    for each in found:
        for inner in held_by(each):
            if isinstance(inner, _HOLDERS) and id(inner) not in seen:
                seen.add(id(inner))
                found.append(inner)
    return found
