"""A module's `forward`, followed on shapes → a graph."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import Any, NoReturn

from cnncalc.core.diagnostics import Fault, Position
from cnncalc.core.limits import MAX_CODE_LAYERS
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Operand, Tensor
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass, built
from cnncalc.formats.pytorch.read.operation import Recorded, mapped, within
from cnncalc.formats.source.choice import Chosen
from cnncalc.formats.source.python.values import Class, Function, Instance, Needed, Refusal, Unknown, contents
from cnncalc.formats.source.pytorch.containers import SEQUENTIAL
from cnncalc.formats.source.pytorch.layers import base_class
from cnncalc.formats.source.pytorch.modules import forward, is_module, likely_dtype, named_arrays, named_modules
from cnncalc.formats.source.pytorch.tensors import Value
from cnncalc.formats.source.written import Written, as_predicate, origin_of, refusal
from cnncalc.formats.spellings.pytorch import FUNCTIONS, MODULES
from cnncalc.graph import Array, Graph, Origin

FRAMEWORK = "PyTorch"
_PROBE_SIZE = 64
_NARROWED = r"conv|linear|matmul|b?mm|addmm|baddbmm|einsum|prelu|scaled_dot_product"
_WIDENED = r"lstm|gru|rnn|bilinear|prod|cdist|grid_sampler|max_unpool|.*pool3d"


def is_whole(cls: Class) -> bool:
    """Whether its objects are models, and not layers or mere holders of modules."""
    return isinstance(cls.find("forward"), Function) or SEQUENTIAL in cls.order


def has_weights(module: Instance) -> bool:
    return "_unbuilt" in module.names or any(isinstance(each, Value) for each in module.names.values())


class _Over(BaseException):
    """The pass can't go on, and the reason has been reported."""


class Pass:
    def __init__(self, model: Model, importer: ForwardPass, stop: Instance | None = None) -> None:
        self.model, self.importer, self.stop = model, importer, stop
        self.chosen, self.py = model.chosen, model.chosen.py
        self.paths = dict(model.arrays)
        self.layer: Instance | None = None  # the one of PyTorch's own whose `forward` is under way
        self.modules = [model.root]
        self.arrived: Shape = ()  # at `stop`
        self._has_begun = False
        self._called: set[Instance] = set()
        self._lists: dict[int, tuple[Any, int]] = {}  # each list or dict in a variable, and until when it was there

    def array(self, value: Value) -> Array | None:
        """The weights of a layer in a plain list count too, as in a trace."""
        if value not in self.paths:
            if value.role != "param":
                return None
            self.paths[value] = f"parameter{len(self.paths)}"
        operand, role = value.operand, value.role
        trainable = role == "param" and bool(value.names["requires_grad"])
        return Array(
            self.paths[value], operand.dims, operand.dtype, "param" if role == "param" else "buffer", trainable
        )

    def visit(self, module: Instance, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not self._has_begun and module is self.model.root:  # the importer starts inside it
            self._has_begun = True
            return forward(self.py, module, args, kwargs)
        for each in args[:1] or kwargs.values():
            if isinstance(each, Unknown):
                self.refuse(each)
        if module is self.stop:
            self.arrived = args[0].dims(self.py)
            raise _Over
        self.py.spend(5)
        path = self.model.paths.get(module)
        if path is not None:
            self.importer.enter(path)
        self.modules.append(module)
        try:
            result = forward(self.py, module, args, kwargs)
        except Fault as fault:
            if self.py.catching and fault.rule == "invalid-model":
                raise
            self._stop(as_predicate(fault))
        else:
            if isinstance(result, Unknown):
                self.refuse(result)
            self._note_held(*args, *kwargs.values())
        finally:
            self._called.add(self.modules.pop())
            if path is not None:
                self.importer.leave()
        return result

    def _origin(self, written: Written) -> Origin:
        """With the calls that made the module that it is in, as a spec has those of its blocks."""
        root = self.model.root.calls
        inner = written.calls[len(root) :] if written.calls[: len(root)] == root else ()
        origin = origin_of(written.site, [each for each in inner if each.site != root[-1].site])
        origin = origin if origin.position else origin_of(written.site, root)  # all of it is ready-made
        if self.layer in self._called and self.py.scope.code.file.path:  # a fault may then lie in this call of it
            origin = origin._replace(calls=(self.py.site.position, *origin.calls))
        if origin.position:
            self.chosen.written[origin.position, origin.calls] = written
        return origin

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], recorded: Recorded = ()) -> list[Tensor]:
        py = self.py
        if py.doubt is not None:
            self.refuse(py.doubt)
        if len(self.importer.builder) > MAX_CODE_LAYERS:
            raise py.over_limit(f"{MAX_CODE_LAYERS:,} layers")
        if elsewhere := py.modes.get("autocast_elsewhere"):
            what = f"asks for autocast on {elsewhere[0]}, which is taken to be off, so values keep their width"
            self.importer.assume(what, "`--dtype float16` narrows all of them", origin_of(elsewhere[1], ()))
        if name != "to" and py.modes.get("autocast"):
            args, kwargs = self._autocast(name, args, kwargs)
        py.progress += 1
        py.spend(10)
        self.importer.without_gradients = not py.modes.get("gradients", True)
        known = () if self.layer else _parameters(name)
        written = self.layer.state if self.layer else Written(py.site, name, known, known, self.modules[-1].calls)
        count = len(self.importer.builder)
        results = self.importer.call(name, args, kwargs, self._origin(written), recorded)
        if not all(map(self.importer.known, results)):
            if py.modes.get("recovers"):
                self.importer.builder.cut(self.importer.builder.names_since(count - 1)[0], count)
                self.refuse(py.unknown("fails inside a `try`, whose handler is not followed"))
            raise _Over
        self._note_held()
        return results

    def _autocast(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """The arguments as autocast on a CPU hands them on."""
        if re.match(_WIDENED, name) or {"reflect", "replicate"} & {*within(str, [args, kwargs])}:
            self.refuse(self.py.unknown("runs under autocast, whose effect on it is not followed"))
        if not re.match(_NARROWED, name):
            return args, kwargs
        dtype = self.py.modes["autocast"]

        def narrowed(x: Tensor) -> Tensor:
            return self.call("to", [x], {"dtype": dtype})[0] if x.dtype == "float32" else x

        return mapped(narrowed, Tensor, [list(args), {**kwargs, "dtype": dtype}])

    def _note_held(self, *arguments: Any) -> None:
        """What the running function's variables hold is still alive. A list is looked into once, after the pass."""
        for each in (*arguments, *self.py.scope.names.values()) if self.importer.training else ():
            if isinstance(each, Value):
                self.importer.hold(each.names["operand"], len(self.importer.builder))
            elif isinstance(each, list | tuple | dict):
                self._lists[id(each)] = each, len(self.importer.builder)

    def _note_held_in_lists(self) -> None:
        attributes = [(module.names, inf) for module in self.model.paths if self.importer.training]
        for container, until in [*self._lists.values(), *attributes]:
            for each in contents(container):
                if isinstance(each, Value):
                    self.importer.hold(each.names["operand"], until)

    def detach(self, x: Tensor) -> Tensor:
        return self.importer.detach(x, origin_of(self.py.site, ()))

    def copy(self, x: Tensor) -> Tensor:
        return self.importer.copy(x, origin_of(self.py.site, ()))

    def spend_on_constants(self, kind: str, macs: int) -> None:
        if macs:
            place = self.importer.visits[-1].path or kind
            self.importer.constant_work.append((place, macs, len(self.importer.builder)))

    def refuse(self, unknown: Unknown, position: Position | None = None) -> NoReturn:
        self._stop(refusal(unknown, position, self.chosen.settable))

    def _stop(self, fault: Fault) -> NoReturn:
        if fault.rule == "limit-exceeded":  # another pass would only take as long again
            message = fault.message.removeprefix("this ")
            raise Refusal(fault.rule, f"this {message}", fault.help, fault.position)
        if not (fault.position and fault.position.file.path):
            fault.position = origin_of(self.py.site, self.modules[-1].calls).position
        self.importer.fail(fault)
        raise _Over

    def _input(self, name: str, shape: Shape) -> Value:
        return Value(self.py, self.importer.add_input(name, (1, *shape), self.model.input_dtype), order=())

    def run(self, inputs: Mapping[str, Shape]) -> tuple[list[Operand], list[Array]]:
        py, root, importer = self.py, self.model.root, self.importer
        returned: list[Operand] = []
        arrays: list[Array] = []
        py.frameworks["pass"] = self
        try:
            with py.undone(), suppress(_Over):
                py.strict = 1
                py.node, py.scope = root.calls[-1].site.node, self.chosen.scope
                given = {name: self._input(name, shape) for name, shape in inputs.items()}
                try:
                    py.call(py.attribute(py.known(root), "train" if importer.training else "eval"))
                    if prefix := self.model.paths[root]:
                        importer.enter(prefix)
                    returned = [each.operand for each in _tensors_in(self, self.model.called(given))]
                    self._note_held_in_lists()
                    kept = [value for value in self.model.arrays if id(value) not in py.spoiled]
                    arrays = [*filter(None, map(self.array, kept))]
                except Needed as needed:
                    self.refuse(needed.unknown)
                except Fault as fault:
                    self._stop(as_predicate(fault))
                except RecursionError:
                    self._stop(as_predicate(py.too_deep()))
        finally:
            del py.frameworks["pass"]
        return returned, arrays


def _parameters(name: str) -> Sequence[str]:
    """Of a function, for a fix. One that PyTorch writes in C++ has those of its module."""
    module = name.title().replace("_", "").removesuffix("D") + "d"
    if name in FUNCTIONS:
        return FUNCTIONS[name].positional
    return ("input", *MODULES[module].positional) if "pool" in name and module in MODULES else ()


def _tensors_in(run: Pass, returned: Any) -> list[Value]:
    waiting, found, seen = [returned], [], set()
    while waiting:
        each = run.py.current(waiting.pop())
        if isinstance(each, Unknown):
            raise Needed(each)
        if isinstance(each, Value):
            found.append(each)
        elif id(each) not in seen and not is_module(each):
            seen.add(id(each))
            waiting += reversed(contents(each))
    return found


class Model:
    def __init__(self, chosen: Chosen) -> None:
        self.chosen, self.root = chosen, chosen.root
        arrays = named_arrays(modules := named_modules(self.root, self._prefix))
        self.paths = {module: path for path, module in modules}
        self.arrays, self.input_dtype = {value: path for path, value in arrays}, likely_dtype(arrays)
        method = self.root.cls.find("forward")
        self._function = method if isinstance(method, Function) else None
        self._seen: dict[str, DeclaredShape] = {}  # the first shapes that worked

    @property
    def _prefix(self) -> str:
        """Where the name that was typed is that of a `DataParallel`, the rows have its attribute, as in tracing."""
        py, name = self.chosen.py, self.chosen.program.name
        prefix, count = py.frameworks.get("wrapped", {}).get(self.root, ("", 0))
        labels = py.labels.get(self.root, [])
        return prefix if name and (name in labels[count:] or name not in labels) else ""

    def called(self, given: dict[str, Value]) -> Any:
        """By position as far as possible, since that is all that hooks see."""
        names = self._function.positional[1:] if self._function else []
        if not given.keys() <= {*(self._function.parameters if self._function else ())}:
            return self.chosen.py.call(self.root, [*given.values()])
        count = next((at for at, name in enumerate(names) if name not in given), len(names))
        rest = {name: value for name, value in given.items() if name not in names[:count]}
        return self.chosen.py.call(self.root, [given[name] for name in names[:count]], rest)

    def build(self, overrides: Overrides) -> Graph:
        names, chosen = self._input_names(overrides), self.chosen
        examples = chosen.py.frameworks.get("examples", {}).get(self.root, ())
        declared = dict(zip(names, examples, strict=False)) | self._seen
        if len(names) == 1 and not declared:
            declared = {names[0]: self._evident(names[0])}
        inputs = resolve_inputs({name: declared.get(name, ()) for name in names}, overrides.inputs, "channels_first")
        paths = {*self.paths.values()}
        graph = built(chosen.name, chosen.path, lambda importer: Pass(self, importer).run(inputs), overrides, paths)
        if graph.complete:
            self._seen = {**inputs, **self._seen}
        return graph

    def _input_names(self, overrides: Overrides) -> list[str]:
        """The parameters of `forward` that have no default, and any others that were given a shape."""
        plain = self._function.parameters[1:] if self._function else ["input"]
        needed = {*(self._function.required if self._function else plain), *overrides.inputs}
        names = [name for name in plain if name in needed]
        return names or plain[:1] or [name for name in overrides.inputs if name] or ["input"]

    def _evident(self, name: str) -> DeclaredShape:
        """The channels and rank of a lone input, if it reaches the first convolution with those unchanged."""
        first = next((each for each in self.paths if each.is_a(base_class("_ConvNd"))), None)
        if first is None or type(first.names.get("in_channels")) is not int or "_unbuilt" in first.names:
            return ()
        shape = (first.names["in_channels"], *(_PROBE_SIZE for _ in first.names["kernel_size"]))
        probe = Pass(self, ForwardPass("", "", 2), first)
        with suppress(ForwardPass.Stop):
            probe.run({name: shape})
        fits = probe.arrived[:2] == (2, shape[0]) and len(probe.arrived) == len(shape) + 1
        return (shape[0], *(None for _ in shape[1:])) if fits else ()
