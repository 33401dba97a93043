"""`nn.Module` and its containers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cnncalc.formats.importer import Const
from cnncalc.formats.source.python.builtins import TYPES, first, nothing, untracked
from cnncalc.formats.source.python.methods import METHODS
from cnncalc.formats.source.python.standard import ATTRIBUTE_DICT
from cnncalc.formats.source.python.values import (
    MISSING,
    Bound,
    Class,
    Instance,
    Native,
    Needed,
    Stream,
    Unknown,
    is_property,
)
from cnncalc.formats.source.pytorch.tensors import DTYPES, Value, dtype_among

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def is_module(value: Any) -> bool:
    return type(value) is Instance and MODULE in value.cls.order


def members(module: Instance) -> list[tuple[str, Any]]:
    """Its submodules, and the unknown values that may be some."""
    return [(name, each) for name, each in module.names.items() if type(each) is Unknown or is_module(each)]


def named_modules(
    module: Instance, path: str = "", seen: set[Instance] | None = None
) -> Iterator[tuple[str, Instance]]:
    seen = set() if seen is None else seen
    if module not in seen:
        seen.add(module)
        yield path, module
        for name, each in module.names.items():
            if is_module(each):
                yield from named_modules(each, f"{path}.{name}" if path else name, seen)


def named_arrays(module: Instance, role: str = "", prefix: str = "") -> list[tuple[str, Value]]:
    found: dict[Value, str] = {}
    for path, each in named_modules(module, prefix):
        for name, value in each.names.items():
            if type(value) is Value and value.role and role in ("", value.role):
                found.setdefault(value, f"{path}.{name}" if path else name)
    return [(path, value) for value, path in found.items()]


def _children(module: Instance) -> list[tuple[str, Any]]:
    """An unknown attribute leaves their number in doubt, unless it can't be a module."""
    found = {id(each): (name, each) for name, each in members(module)[::-1]}
    for _, each in found.values():
        if isinstance(each, Unknown) and not each.trusted:
            raise Needed(each.but(parts=(module,)))
    return [pair for pair in members(module) if found[id(pair[1])][0] == pair[0] and is_module(pair[1])]


def _listing(find: Any, is_named: bool) -> Native:
    def listed(py: Interpreter, module: Instance, recurse: bool = True) -> Stream:
        pairs = [(name, each) for name, each in find(module) if recurse or "." not in name]
        py.spend(len(pairs))
        return py.new(Stream(pairs if is_named else [each for _, each in pairs]))

    return listed


def initialise(py: Interpreter, module: Instance) -> None:
    py.changing(module.names)["training"] = True


def _set(py: Interpreter, module: Instance, name: str, value: Any) -> Any:
    if "training" not in module.names and (is_module(value) or (isinstance(value, Value) and value.role)):
        return py.fail(
            "AttributeError",
            "a layer is assigned before `Module.__init__` is called",
            "call `super().__init__()` first",
        )
    if isinstance(name, Unknown):
        return py.spoil(module, name)
    old, names = module.names.get(name), py.changing(module.names)
    if is_module(value) and not is_module(old) and not isinstance(old, Unknown):
        names.pop(name, None)  # it takes its place among the submodules now
    elif (
        isinstance(old, Value)
        and isinstance(value, Value)
        and old.role == "buffer"
        and isinstance(value.operand, Const)
    ):
        value = (
            Value(py, Const(value.dims(py), None, value.operand.dtype), "buffer")
            if "pass" not in py.frameworks
            else old
        )
    names[str.__str__(name)] = value
    return None


def _register_buffer(py: Interpreter, module: Instance, name: str, tensor: Any, persistent: bool = True) -> None:
    if isinstance(tensor, Value):
        tensor = Value(py, Const(tensor.dims(py), None, tensor.operand.dtype), "buffer")
    py.changing(module.names)[str.__str__(py.known(name))] = tensor


def _call(py: Interpreter, module: Instance, /, *args: Any, **kwargs: Any) -> Any:
    if run := py.frameworks.get("pass"):
        return run.visit(module, args, kwargs)
    if not all(isinstance(each, Value) for each in args[:1]) or py.doubt is not None:
        return untracked(py)
    if args and not py.strict:
        note_example(py, module, [each.dims(py)[1:] for each in args if isinstance(each, Value)])
    return forward(py, module, args, kwargs)


def note_example(py: Interpreter, module: Instance, shapes: list[Any]) -> None:
    """The sizes that the program itself tries its model on are its default input."""
    py.frameworks.setdefault("examples", {}).setdefault(module, shapes)


def forward(py: Interpreter, module: Instance, args: Any, kwargs: Any) -> Any:
    for hook in py.listed(module.names["_forward_pre_hooks"]) if "_forward_pre_hooks" in module.names else ():
        if (changed := py.call(hook, (module, tuple(args)))) is not None:
            args = changed if isinstance(changed, tuple) else (changed,)
    result = py.call(py.attribute(module, "forward"), args, kwargs)
    for hook in py.listed(module.names["_forward_hooks"]) if "_forward_hooks" in module.names else ():
        result = result if (changed := py.call(hook, (module, tuple(args), result))) is None else changed
    return result


def _hook(kind: str) -> Native:
    def register(py: Interpreter, module: Instance, hook: Any) -> Any:
        hooks = py.changing(module.names).setdefault(kind, py.new([]))
        py.changing(py.known(hooks)).append(hook)
        return Instance(ATTRIBUTE_DICT, (), {"remove": lambda py: py.changing(hooks).remove(hook)})

    return register


def _train(py: Interpreter, module: Instance, mode: Any = True) -> Instance:
    """Only a pass has a mode, which its `Overrides` set."""
    if "pass" in py.frameworks:
        py.spend(3)
        py.changing(module.names)["training"] = mode
        for _, child in members(module):
            if is_module(child):
                method = child.cls.find("train")
                _train(py, child, mode) if method is _train else py.call(method, (child, mode))
    return module


def _to(py: Interpreter, module: Instance, *args: Any, **kwargs: Any) -> Instance:
    if dtype := dtype_among([*args, *kwargs.values()]):
        for _, value in named_arrays(module):
            if "float" in value.operand.dtype:
                value.become(py, value.operand._replace(dtype=dtype))
    return module


def _set_gradients(py: Interpreter, module: Instance, requires_grad: Any = True) -> Instance:
    for _, value in named_arrays(module, "param"):
        value.set_attribute(py, "requires_grad", requires_grad)
    return module


def _apply(py: Interpreter, module: Instance, function: Any) -> Instance:
    py.spend(3)
    for _, child in members(module):
        if is_module(child):
            _apply(py, child, function)
    py.call(function, (module,))
    return module


def _submodule(py: Interpreter, module: Any, target: str) -> Any:
    for name in target.split(".") if target else ():
        module = py.attribute(module, name)
    return module


def _fallback(py: Interpreter, module: Instance, name: str) -> Any:
    """`DataParallel` is read as the module inside it."""
    if name == "module" and module in py.frameworks.get("wrapped", ()):
        return module
    is_theirs = name.startswith(("register_", "_")) and name.endswith(
        ("hook", "hooks", "parameters", "buffers", "_apply", "dict")
    )
    return py.unknown("is not followed").but(parts=(module,), is_method=True) if is_theirs else MISSING


def _no_forward(py: Interpreter, module: Instance, *_: Any, **__: Any) -> Any:
    return py.fail(
        "NotImplementedError", f"{module.cls.name} has no `forward`", "check that method's name and its indenting"
    )


def _check_overrides(py: Interpreter, cls: Class) -> None:
    """PyTorch's own code would call these, and its stand-ins here do not."""
    hooks = {"_call_impl", "_wrapped_call_impl", "__getattribute__", "_output_padding", "permute_hidden"}
    for name in cls.names.keys() & (hooks | ({"__iter__"} if cls.find("forward") is _in_turn else set())):
        cls.names["__call__"] = py.unknown(f"has its own `{name}`, which is not followed")


_LISTS = {
    "modules": named_modules,
    "children": _children,
    "parameters": lambda module: named_arrays(module, "param"),
    "buffers": lambda module: named_arrays(module, "buffer"),
}
MODULE = Class(
    "Module",
    (),
    {
        "__model__": "pytorch",
        "__init__": initialise,
        "__init_subclass__": _check_overrides,
        "__call__": _call,
        "__getattr__": _fallback,
        "forward": _no_forward,
        "__setattr__": _set,
        **dict.fromkeys(("add_module", "register_module"), lambda py, own, name, module: _set(py, own, name, module)),
        "register_parameter": lambda py, own, name, param: _set(py, own, name, param),
        "register_buffer": _register_buffer,
        "register_forward_hook": _hook("_forward_hooks"),
        "register_forward_pre_hook": _hook("_forward_pre_hooks"),
        **{name: _listing(find, False) for name, find in _LISTS.items()},
        **{f"named_{name}": _listing(find, True) for name, find in _LISTS.items()},
        "_modules": is_property(lambda py, module: _view_of(module)),
        "get_submodule": _submodule,
        "train": _train,
        "eval": lambda py, module: py.call(py.attribute(module, "train"), (False,)),
        **dict.fromkeys(("to", "type"), _to),
        **{
            name: lambda py, module, name=name: _to(py, module, DTYPES[name])
            for name in ("float", "half", "double", "bfloat16")
        },
        **dict.fromkeys(("cuda", "cpu", "share_memory", "compile"), first),
        **dict.fromkeys(("zero_grad", "reset_parameters", "flatten_parameters", "reset_running_stats"), nothing),
        **dict.fromkeys(
            ("state_dict", "load_state_dict", "register_backward_hook", "register_full_backward_hook"), untracked
        ),
        "requires_grad_": _set_gradients,
        "apply": _apply,
    },
)


def _view_of(module: Instance) -> Instance:
    return Instance(_MEMBERS, (), {"owner": module})


def _entries(module: Instance) -> list[Any]:
    return [*_keyed(module).values()]


def _keyed(module: Instance) -> dict[str, Any]:
    return {name: each for name, each in module.names.items() if isinstance(each, Unknown | Value) or is_module(each)}


def _checked(py: Interpreter, module: Instance, entry: Any) -> Any:
    if not (is_module(entry) or isinstance(entry, Unknown | Value)):
        what = "class" if isinstance(entry, Class) else "function" if type(entry) is Bound else type(entry).__name__
        help = {"list": "put a `*` before the list", "class": "add `()` after the class's name"}.get(
            what, "give it layers"
        )
        return py.fail("TypeError", f"{module.cls.name} takes modules, but gets a {what}", help)
    return entry


def _renumber(py: Interpreter, module: Instance, entries: list[Any]) -> Instance:
    for name in _keyed(module):
        del py.changing(module.names)[name]
    return _extend(py, module, entries)


def _extend(py: Interpreter, module: Instance, more: Any) -> Instance:
    entries = py.entries(more)
    if isinstance(entries, Unknown):
        py.spoil(module, entries)
        py.spoiled[id(module)].parts = (module, *entries.parts)
        return module
    last = next(reversed(module.names))
    count = int(last) + 1 if last.isdecimal() and len(module.names) == int(last) + 2 else len(_keyed(module))
    for index, entry in enumerate(entries, count):
        py.changing(module.names)[str(index)] = _checked(py, module, entry)
    return module


def _update(py: Interpreter, module: Instance, source: Any = None) -> None:
    named = py.call(TYPES["dict"], () if source is None else (source,))
    if isinstance(named, Unknown):
        return py.spoil(module, named)
    return py.changing(module.names).update(
        {str.__str__(name): _checked(py, module, each) for name, each in named.items()}
    )


def _make_sequential(py: Interpreter, module: Instance, *entries: Any) -> None:
    initialise(py, module)
    if len(entries) == 1 and isinstance(entries[0], dict):
        _update(py, module, entries[0])
    else:
        _extend(py, module, entries)


def _starting_with(fill: Native) -> Native:
    def make(py: Interpreter, module: Instance, entries: Any = None, *, modules: Any = None) -> None:
        initialise(py, module)
        if entries is not None or modules is not None:
            fill(py, module, modules if entries is None else entries)

    return make


def _at(py: Interpreter, module: Instance, index: Any) -> Any:
    if isinstance(index, Unknown):
        return index.but(parts=(module,), path="", trusted=False)
    if not isinstance(index, slice):
        return (
            module.names.get(str(index))
            if str(index) in module.names and len(module.names) > index + 1 and [*module.names][index + 1] == str(index)
            else py.item(_entries(module), index)
        )
    pairs = [*_keyed(module).items()][py.known(index)]
    part = Instance(
        SEQUENTIAL if module.is_a(SEQUENTIAL) else MODULE_LIST, module.calls, {"training": True, **dict(pairs)}
    )
    py.new(part.names)
    py.derived.add(part)
    return part


def _changed(name: str) -> Native:
    """As a list would be, after which the entries are numbered again."""

    def change(py: Interpreter, module: Instance, *args: Any) -> Any:
        entries = py.new(_entries(module))
        result = py.call(METHODS[list][name], (entries, *args))
        _renumber(py, module, entries)
        return result

    return change


def _replace(py: Interpreter, module: Instance, index: Any, entry: Any) -> None:
    _set(py, module, [*_keyed(module)][index], _checked(py, module, entry))


def _in_turn(py: Interpreter, module: Instance, input: Any) -> Any:
    for _, each in members(module):
        input = py.call(each, (input,))
    return input


_LIST_METHODS: dict[str, Any] = {
    "__len__": lambda py, module: len(_entries(module)),
    "__iter__": lambda py, module: _entries(module),
    "__getitem__": _at,
    "__setitem__": _replace,
    "__delitem__": _changed("pop"),
    "__add__": lambda py, module, other: _extend(
        py, _renumber(py, part := _at(py, module, slice(None)), _entries(part)), other
    ),
    **dict.fromkeys(("extend", "__iadd__"), _extend),
    "append": lambda py, module, entry: _extend(py, module, [entry]),
    "insert": _changed("insert"),
    "pop": _changed("pop"),
}
_DICT_METHODS: dict[str, Any] = {
    "__len__": _LIST_METHODS["__len__"],
    "__getitem__": lambda py, module, name: (
        name.but(parts=(module,)) if isinstance(name, Unknown) else py.item(_keyed(module), name)
    ),
    "__setitem__": _set,
    "__contains__": lambda py, module, name: py.known(name) in _keyed(module),
    **dict.fromkeys(("__iter__", "keys"), lambda py, module: [*_keyed(module)]),
    "values": _LIST_METHODS["__iter__"],
    "items": lambda py, module: [*_keyed(module).items()],
    "update": _update,
}
SEQUENTIAL = Class("Sequential", [MODULE], {**_LIST_METHODS, "__init__": _make_sequential, "forward": _in_turn})
MODULE_LIST = Class("ModuleList", [MODULE], {**_LIST_METHODS, "__init__": _starting_with(_extend)})
MODULE_DICT = Class("ModuleDict", [MODULE], {**_DICT_METHODS, "__init__": _starting_with(_update)})
_MEMBERS = Class(
    "_modules",
    (),
    {
        name: lambda py, view, *args, method=method: method(py, view.names["owner"], *args)
        for name, method in _DICT_METHODS.items()
    },
)


def _save_hyperparameters(py: Interpreter, module: Instance, *chosen: Any, ignore: Any = (), **_: Any) -> None:
    function, scope = py.scope.function, py.scope
    assert function
    given = {name: scope.names[name] for name in function.parameters[1:]}
    given |= scope.names[function.node.args.kwarg.arg] if function.node.args.kwarg else {}
    if chosen and not isinstance(chosen[0], str):
        given = chosen[0].names if isinstance(chosen[0], Instance) else chosen[0]
    py.changing(module.names)["hparams"] = py.call(ATTRIBUTE_DICT, (given,))


LIGHTNING = Class(
    "LightningModule",
    [MODULE],
    {
        "save_hyperparameters": _save_hyperparameters,
        **dict.fromkeys(("log", "log_dict", "print"), nothing),
        **dict.fromkeys(
            ("device", "dtype", "logger", "trainer", "current_epoch", "global_step"), is_property(untracked)
        ),
        "freeze": lambda py, module: _set_gradients(py, module, False),
        "unfreeze": _set_gradients,
    },
)
