"""The parts of the standard library, and of NumPy, that go into a model's sizes."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache, partial, reduce
from itertools import accumulate, islice, pairwise, product
from numbers import Integral, Number, Real
from typing import TYPE_CHECKING, Any

from cnncalc.formats.source.python.builtins import BUILTINS, PARTIAL, TYPES, first, leave, nothing, over, pure
from cnncalc.formats.source.python.methods import METHODS
from cnncalc.formats.source.python.values import (
    MISSING,
    Bound,
    Class,
    Descriptor,
    Function,
    Instance,
    Native,
    Special,
    Stream,
    Unknown,
    words,
)

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

# A change to `sys.argv`, other than one that only empties it.
_SETS_OPTIONS = r"sys\.argv\S* *(\+?= *(?![ =]|\[['\"][\w.]*['\"]\]|sys\.argv\[:1\])|(append|extend|insert)\()"
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_LIKE_BUILTINS = words("int int32 int64 sum abs max min maximum minimum power")  # of NumPy, on plain numbers
_MATH = words("ceil floor trunc sqrt log log2 log10 exp pow gcd fabs isqrt sin cos tan tanh isclose isnan isinf")


def _namespace(py: Interpreter, instance: Instance, source: Any = (), /, **names: Any) -> None:
    py.changing(instance.names).update(py.call(TYPES["dict"], (source,), names))


def _on_names(name: str) -> Native:
    return lambda py, instance, *args, **kwargs: METHODS[dict][name](py, instance.names, *args, **kwargs)


NAMESPACE = Class("Namespace", (), {"__init__": _namespace, "__contains__": lambda py, own, name: name in own.names})
ATTRIBUTE_DICT = Class(
    "EasyDict",
    [NAMESPACE],
    {
        **{name: _on_names(name) for name in METHODS[dict] if name != "copy"},
        "__getitem__": lambda py, instance, key: py.item(instance.names, key),
        "__setitem__": lambda py, instance, key, value: py.set_item(instance.names, key, value),
    },
)


def _add_argument(py: Interpreter, parser: Instance, *flags: str, action: Any = "store", **options: Any) -> None:
    """What an option is when the program is started without arguments."""
    long = next((flag for flag in py.known(flags) if flag.startswith("--")), flags[0])
    name = py.known(options.get("dest")) or long.lstrip("-").replace("-", "_")
    value = options.get("default", {"store_true": False, "store_false": True}.get(action))
    if isinstance(value, str) and "type" in options:
        value = py.call(options["type"], (value,))
    if options.get("required") or not (long.startswith("-") or "default" in options):
        value = py.unknown("has no default")
    if name not in parser.names or "default" in options:
        py.changing(parser.names)[name] = value


def _parse_args(py: Interpreter, parser: Instance, args: Any = None, namespace: Any = None) -> Any:
    if args is None or isinstance(args, Unknown):  # they are the command line's, which a notebook may have set
        args = [each for each in py.codes if re.search(_SETS_OPTIONS, each.text)]
    if len(args) or namespace is not None:
        return py.unknown("parses arguments, which is not followed")
    options = py.construct(NAMESPACE, (), {})
    options.names.update({name: py.setting(name, value) for name, value in parser.names.items()})
    return options


_PARSER = Class(
    "ArgumentParser",
    (),
    {
        **dict.fromkeys(("add_argument_group", "add_mutually_exclusive_group"), first),
        **dict.fromkeys(("print_help", "print_usage"), nothing),
        **dict.fromkeys(("error", "exit"), leave),
        "__init__": lambda py, parser, *_, parents=(), **__: [parser.names.update(each.names) for each in parents],
        "add_argument": _add_argument,
        "set_defaults": _namespace,
        "parse_args": _parse_args,
        "parse_known_args": lambda py, *args, **kwargs: (_parse_args(py, *args, **kwargs), []),
        "add_subparsers": lambda py, parser, **_: py.call_unknown(py.unknown("is not followed"), [parser]),
    },
)


class _Field(Special):
    def __init__(self, default: Any, factory: Any) -> None:
        self.default, self.factory = default, factory


def _fields(cls: Class) -> list[str]:
    return list(dict.fromkeys(name for each in reversed(cls.order) for name in each.fields))


def _fill_fields(py: Interpreter, record: Instance, *args: Any, **kwargs: Any) -> Any:
    fields = _fields(record.cls)
    given = dict(zip(fields, args, strict=False)) | kwargs
    if len(args) > len(fields) or given.keys() - set(fields):
        return py.fail("TypeError", f"{record.cls.name} has the fields {', '.join(fields)}")
    for name in fields:
        value = given.get(name, record.cls.find(name))
        if isinstance(value, _Field):
            value = py.call(value.factory) if value.factory else value.default
        if value is MISSING:
            return py.fail("TypeError", f"{record.cls.name} needs `{name}`")
        record.names[name] = value
    after = record.cls.find("__post_init__")
    return None if after is MISSING else py.call(after, (record,))


def _dataclass(py: Interpreter, cls: Class | None = None, **_: Any) -> Any:
    if cls:
        cls.names.setdefault("__init__", _fill_fields)
    return cls or _dataclass


def _values(record: Instance) -> tuple[Any, ...]:
    return tuple(record.names[name] for name in _fields(record.cls))


def _replaced(py: Interpreter, record: Instance, **changes: Any) -> Any:
    return py.call(record.cls, (), _as_dict(py, record) | changes)


def _as_dict(py: Interpreter, record: Instance) -> dict[str, Any]:
    return py.new(dict(zip(_fields(record.cls), _values(record), strict=True)))


_NAMED_TUPLE = Class(
    "NamedTuple",
    [TYPES["tuple"]],
    {
        "__new__": lambda py, cls, *args, **kwargs: py.construct(cls, args, kwargs),
        "__init_subclass__": lambda py, cls: cls.names.update(_fields=tuple(_fields(cls))),
        "__init__": _fill_fields,
        "__iter__": lambda py, record: _values(record),
        "__len__": lambda py, record: len(_values(record)),
        "__getitem__": lambda py, record, key: py.item(_values(record), key),
        "__eq__": lambda py, record, other: py.unknown("is not followed"),
        "_replace": _replaced,
        "_asdict": _as_dict,
    },
)


class _TupleMaker(Special):
    """A named tuple's `__new__`, on which older code sets the defaults."""

    def __init__(self, cls: Class) -> None:
        self.cls = cls

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        (cls, *args), kwargs = operands
        return py.construct(cls, args, kwargs)

    def set_attribute(self, py: Interpreter, name: str, value: Any) -> None:
        if name == "__defaults__":
            py.changing(self.cls.names).update(zip(self.cls.fields[::-1], py.listed(value)[::-1], strict=False))


def _namedtuple(py: Interpreter, name: str, fields: Any, defaults: Sequence[Any] = ()) -> Class:
    cls = Class(name, [_NAMED_TUPLE], {}, py.site)
    cls.fields = fields.replace(",", " ").split() if isinstance(fields, str) else py.known(py.listed(fields))
    cls.names.update(_fields=tuple(cls.fields), __new__=(maker := _TupleMaker(cls)))
    maker.set_attribute(py, "__defaults__", defaults)
    return cls


def _make_members(py: Interpreter, cls: Class) -> None:
    plain = {name: value for name, value in cls.names.items() if isinstance(value, int | float | str | tuple | Unknown)}
    members = {key: Instance(cls, (), {"name": key, "value": value}) for key, value in plain.items() if key[0] != "_"}
    cls.names.update(members, __members__=members)


def _member(py: Interpreter, cls: Class, value: Any) -> Any:
    members = cls.names["__members__"].values()
    return [each for each in members if value is each or py.known(each.names["value"]) == py.known(value)][0]  # noqa: RUF015


_ENUM = Class("Enum", (), {"__init_subclass__": _make_members, "__new__": _member})
# torchvision's lists of trained weights, which bear on a model only if some are asked for.
_WEIGHTS = Class(
    "WeightsEnum",
    (),
    {"verify": Descriptor("staticmethod", lambda py, weights: weights and py.unknown("asks for trained weights"))},
)


def _copy(py: Interpreter, value: Any, deep: bool = False) -> Any:
    copies: dict[int, Any] = {}

    def copied(old: Any, is_outermost: bool = False) -> Any:
        old = py.current(old)
        if id(old) in copies or not (deep or is_outermost):
            return copies.get(id(old), old)
        py.spend(1)
        if isinstance(old, Instance):
            new: Any = Instance(old.cls, old.calls)
            copies[id(old)], new.state = new, old.state
            py.new(new.names).update({name: copied(each) for name, each in old.names.items()})
            py.progress += 1
        elif isinstance(old, dict):
            new = copies[id(old)] = py.new({})
            new.update({key: copied(each) for key, each in old.items()})
        elif isinstance(old, list | set | tuple):
            new = copies[id(old)] = py.new(type(old)(map(copied, old)))
        elif type(old) is Bound:
            new = Bound(old.function, copied(old.args), old.kwargs)
        else:
            new = copies[id(old)] = old.operate(py, "copy") if isinstance(old, Special) else old
        return new

    result = value.but(parts=()) if isinstance(value, Unknown) else copied(value, True)
    if isinstance(result, Instance) and result.cls.framework:
        py.derived.add(result)
    return result


def _reduce(py: Interpreter, function: Any, values: Any, *start: Any) -> Any:
    return reduce(lambda left, right: py.call(function, (left, right)), py.listed(values), *start)


def _product(py: Interpreter, values: Any, start: Any = 1) -> Any:
    return reduce(partial(py.binary, "mul"), py.listed(values), start)


def _combinations(py: Interpreter, *sources: Any) -> Stream:
    lists = [py.listed(each) for each in sources]
    py.allow(math.prod(map(len, lists)) * max(len(lists), 1))
    return py.new(Stream(product(*lists)))


def _repeat(py: Interpreter, value: Any, times: int) -> Stream:
    return py.new(Stream(py.binary("mul", [value], times)))


def _accumulate(py: Interpreter, values: Any) -> Stream:
    return py.new(Stream(accumulate(py.listed(values), partial(py.binary, "add"))))


def _chain(py: Interpreter, sources: Any) -> Stream:
    return py.new(Stream([entry for source in py.listed(sources) for entry in py.listed(source)]))


def _binary(name: str) -> Native:
    return lambda py, left, right: py.binary(name, left, right)


def _as_float(function: Any) -> Native:
    return pure(lambda number: float(function(number)))


def _managed(py: Interpreter, function: Any, /, *args: Any, **kwargs: Any) -> Instance:
    step = Bound(lambda py, steps, *_: next(py.iterate(steps), None), (py.call(function, args, kwargs),))
    return Instance(Class("context", (), {"__enter__": step, "__exit__": step}))


def _with_pattern(function: Any) -> Native:
    """Only short texts, and patterns with so few choices that they can't take long."""

    def search(py: Interpreter, pattern: str, text: str) -> Any:
        is_quick = len(py.known(text)) <= 100 and len(re.findall(r"[*+?]", py.known(pattern))) <= 2
        if not is_quick or len(pattern) > 100 or re.search(r"[|{]|\)[*+?]", pattern):
            return py.unknown("is not followed")
        py.spend(100)
        try:
            return py.new(function(pattern, text))
        except re.error as error:
            return py.fail("ValueError", error.msg)

    return search


def _numpy(name: str) -> Native:
    def call(py: Interpreter, *args: Any, **kwargs: Any) -> Any:
        from cnncalc.formats.source.python.vectors import FUNCTIONS

        return FUNCTIONS[name](py, *args, **kwargs)

    return call


@cache
def standard_library() -> dict[str, Any]:
    listed = (list, tuple, str, range)
    sequences = {"Sequence": listed, "Iterable": (*listed, dict, set), "Mapping": (dict,)}
    numbers = (Number, Real, Integral)
    chain = Class("chain", (), {"__new__": lambda py, cls, *sources: _chain(py, sources), "from_iterable": _chain})
    return {
        **{f"math.{name}": pure(getattr(math, name)) for name in _MATH},
        **{f"{module}.{name}": getattr(math, name) for module in ("math", "numpy") for name in ("pi", "e", "inf")},
        **{f"numpy.{name}": _as_float(getattr(math, name)) for name in words("ceil floor sqrt log log2 log10 exp")},
        **{f"numpy.{name}": BUILTINS[name[:3]] for name in _LIKE_BUILTINS},
        **{f"numpy.{name}": _numpy(name) for name in ("array", "asarray", "arange", "linspace", "cumsum")},
        **dict.fromkeys(("math.prod", "numpy.prod", "numpy.product"), _product),
        "numpy.round": _as_float(round),
        "numpy.newaxis": None,
        "operator.itemgetter": lambda py, key: lambda py, value: py.item(value, key),
        **{f"operator.{name}": _binary(name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")},
        "functools.partial": PARTIAL,
        "functools.reduce": _reduce,
        "functools.cached_property": BUILTINS["property"],
        "itertools.chain": chain,
        "itertools.product": _combinations,
        "itertools.repeat": _repeat,
        "itertools.pairwise": lambda py, values: py.new(Stream(pairwise(py.listed(values)))),
        "itertools.accumulate": _accumulate,
        "itertools.islice": lambda py, values, *bounds: over(py, lambda each: islice(each, *bounds), values),
        "collections.OrderedDict": TYPES["dict"],
        "collections.namedtuple": _namedtuple,
        **{
            f"{module}.{name}": Class(name, (), {"__plain__": kinds})
            for name, kinds in sequences.items()
            for module in ("collections", "collections.abc", "typing")
        },
        **{f"numbers.{kind.__name__}": Class(kind.__name__, (), {"__plain__": kind}) for kind in numbers},
        **{f"typing.{name.title()}": TYPES[name] for name in ("list", "tuple", "dict")},
        "typing.NamedTuple": _NAMED_TUPLE,
        "typing.TYPE_CHECKING": False,
        "typing.cast": lambda py, kind, value: value,
        **dict.fromkeys(
            ("typing.Generic", "typing.Protocol", "abc.ABC", "huggingface_hub.PyTorchModelHubMixin"), Class("mixin")
        ),
        "copy.copy": _copy,
        "copy.deepcopy": Bound(_copy, (), {"deep": True}),
        "dataclasses.dataclass": _dataclass,
        "dataclasses.field": lambda py, default=MISSING, default_factory=None, **_: _Field(default, default_factory),
        "dataclasses.asdict": _as_dict,
        "dataclasses.replace": _replaced,
        "enum.Enum": _ENUM,
        **dict.fromkeys(("types.SimpleNamespace", "argparse.Namespace"), NAMESPACE),
        **dict.fromkeys(("easydict.EasyDict", "ml_collections.ConfigDict"), ATTRIBUTE_DICT),
        "argparse.ArgumentParser": _PARSER,
        "inspect.isfunction": lambda py, value: isinstance(py.known(value), Function),
        "inspect.isclass": lambda py, value: isinstance(py.known(value), Class),
        **{f"re.{each.__name__}": _with_pattern(each) for each in (re.split, re.findall)},
        "string.digits": "0123456789",
        "string.ascii_lowercase": _LETTERS,
        "string.ascii_uppercase": _LETTERS.upper(),
        "string.ascii_letters": _LETTERS + _LETTERS.upper(),
        "contextlib.contextmanager": lambda py, function: Bound(_managed, (function,)),
        "sys.exit": leave,
        "warnings.warn": nothing,
        # Files that were copied out of torchvision import these from beside themselves.
        "_log_api_usage_once": nothing,
        "_ovewrite_named_param": lambda py, options, name, value: py.set_item(options, name, value),
        "WeightsEnum": _WEIGHTS,
    }
