"""A forward pass, one operation at a time → a graph. It needs no PyTorch, and serves traced modules and source text.

cnncalc works out each shape itself. Where PyTorch's is at hand, it is checked against that.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.diagnostics import Diagnostic, Fault
from cnncalc.core.dtypes import DEFAULT_DTYPE
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape
from cnncalc.core.wording import abridged, called
from cnncalc.formats.importer import Const, Importer, MixesSamples, Operand, Tensor, unsupported
from cnncalc.formats.importer.tensors import spoken
from cnncalc.formats.pytorch.read.dtypes import wrong_dtype
from cnncalc.formats.pytorch.read.naming import Names, Row, Visit
from cnncalc.formats.pytorch.read.operation import Operation, Recorded, mapped, operands_in
from cnncalc.formats.pytorch.read.operators import OPERATORS
from cnncalc.graph import NO_ORIGIN, Array, Graph, Origin

# A batch of one would hide which axis is the batch. This prime is unlike any size that a network chooses.
TELLING_BATCH = 83
_TYPED_BY_WEIGHTS = ("convolution", "dense", "recurrent")
# These take the samples in turn or in another order, which costs each the same.
_PICK_SAMPLES = ("unbind", "select", "getitem", "index", "sort", "topk")
_ALIASES = {"axis": "dim", "keepdims": "keepdim"}
_NO_EFFECT = {"inplace", "out", "device", "layout", "pin_memory", "memory_format", "non_blocking", "_stacklevel"}

Run = Callable[["ForwardPass"], tuple[Sequence[Operand], Iterable[Array]]]


class ForwardPass(Importer):
    framework = "PyTorch"
    operators = OPERATORS
    misfit_help = (
        "check that `--input` is a size that the module was written for; it is channels first, without the batch"
    )

    class Stop(BaseException):
        """The model does not keep the samples apart, so the pass is made again for one."""

    class Retyped(Stop):
        """An input needs another type than it was taken to have, so the pass is made again with that."""

    def __init__(self, name: str, path: str, batch: int, modules: Container[str] = (), training: bool = False) -> None:
        super().__init__(name, path, batch=batch)
        self.training, self.names, self.visits = training, Names(modules), [Visit("", 0)]
        self.input_dtypes: dict[str, str] = {}  # those that are settled, by an example or by the layer that reads one
        self.without_gradients = False  # inside the module's own `torch.no_grad()`
        self.minds_the_batch = False  # whether a batch of one might do better, or give a plainer message
        self.mixing: Operation | None = None  # the one that did not keep the samples apart
        self.has_batch = True  # false once an input is an example as it was given
        self.misfolded: Callable[[], object] | None = None  # reports a `view` that made several rows of a sample
        self.constant_work: list[tuple[str, int, int]] = []  # a place, its MACs, and how many names came before
        self.read_apart: list[Const] = []  # arrays that were read as numbers; they count with the next operation
        self.overwritten: set[str] = set()  # parts of tensors that may have been taken only to be assigned to
        self._held: dict[str, float] = {}  # value → how many names there were when Python let go of it
        self._copies: set[str] = set()
        self.assumed: dict[str, Diagnostic] = {}
        self._last_done = "LAYER"
        self._later: dict[str, Callable[[], Tensor] | Tensor] = {}

    def enter(self, path: str) -> None:
        self.visits.append(Visit(path, len(self.builder)))

    def leave(self) -> None:
        visit = self.visits.pop()
        if len(self.builder) > visit.start and visit.path:
            self._last_done = visit.path

    def assume(self, what: str, help: str, origin: Origin = NO_ORIGIN) -> None:
        """Note, once, what is taken for something that can't be known. `what` follows the module's name."""
        message = f"{self.visits[-1].path or self.builder.name} {what}"
        self.assumed.setdefault(
            what, origin.diagnostic(self.builder.path, "assumed-value", message, help, None, "note")
        )

    def detach(self, x: Tensor, origin: Origin = NO_ORIGIN) -> Tensor:
        return self._passed_on("detach", x, origin)

    def copy(self, x: Tensor, origin: Origin) -> Tensor:
        if (made := self._passed_on("clone", x, origin)).node != x.node:
            self._copies.add(made.node)
        return made

    def _passed_on(self, kind: str, x: Tensor, origin: Origin) -> Tensor:
        """Only training needs a node for it."""
        if not self.training or not self.known(x := self.made(x)):
            return x
        op = Operation(self, kind, [x], origin)
        op.detached |= kind == "detach"
        return self.run(op, lambda op: op.apply(layers.Identity(), x, role="copy" * (kind == "clone")))[0]

    def hold(self, x: object, until: float) -> None:
        """A variable holds this tensor until there are so many names; `inf` is beyond the pass."""
        if isinstance(x, Tensor):
            self._held[x.node] = max(until, self._held.get(x.node, 0))

    def later(self, make: Callable[[], Tensor], like: Tensor) -> Tensor:
        """A result that is seldom used, such as the positions of maxima. It gets its nodes only if it is."""
        name = f"\0later {len(self._later)}"
        self._later[name] = make
        return like._replace(node=name)

    def made(self, x: Tensor) -> Tensor:
        found = self._later.get(x.node, x)
        if not isinstance(found, Tensor):
            found = self._later[x.node] = found()
        return found

    def known(self, operand: Operand) -> bool:
        return super().known(operand) or (isinstance(operand, Tensor) and operand.node in self._later)

    def add_input(self, name: str, dims: Shape, dtype: str = DEFAULT_DTYPE, batch: int | None = 0) -> Tensor:
        self.has_batch &= batch is not None
        return super().add_input(name, dims, self.input_dtypes.get(name, dtype), batch)

    def _retype_inputs(self, x: Operand, wanted: str) -> None:
        """Start again, if `x` has its type from inputs that were free to have another."""
        waiting, behind = [x.node] if isinstance(x, Tensor) else [], set()
        for name in waiting:
            if name not in behind and (value := self.builder.value(name)) and value.dtype == x.dtype:
                behind.add(name)
                node = self.builder.node(name)
                waiting += node.sources if node and node.layer.family not in _TYPED_BY_WEIGHTS else ()
        if free := [name for name in behind if not (self.builder.node(name) or name in self.input_dtypes)]:
            self.input_dtypes |= dict.fromkeys(free, wanted)
            raise self.Retyped

    def call(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        origin: Origin = NO_ORIGIN,
        recorded: Recorded = (),
        called_as: str = "",
    ) -> list[Tensor]:
        """The results of an operator. If it can't be worked out, that is reported, and they are not `known`."""
        options = {_ALIASES.get(key, key): value for key, value in (kwargs or {}).items()}
        in_place = name.endswith("_") and not name.endswith("__")
        name, in_place = name.removesuffix("_") if in_place else name, in_place or bool(options.get("inplace"))
        dtype = options.pop("dtype", None)
        options = {key: value for key, value in options.items() if key not in _NO_EFFECT}
        if self._later:
            args, options = mapped(self.made, Tensor, [list(args), options])
        operands = operands_in([*args, options])
        # An operator that states its dtype, as a quantised one does, converts what it gets.
        if operands[1:] and not dtype and (wrong := wrong_dtype(name, [each.dtype for each in operands])):
            self._retype_inputs(operands[wrong[0]], wrong[1])
        for visit in self.visits[:-1]:
            visit.is_leaf = False
        op = Operation(self, called_as or name, operands, origin, recorded)
        op.dtype, op.overwrites = recorded[0][1] if recorded else dtype, in_place
        if name not in OPERATORS:
            return self.unknown(op, f"`{op.kind}`", recorded=recorded)
        results = self.run(op, lambda op: self._translated(op, name, args, options))
        if op.added and self.known(results[0]):
            self._count_read(op)
        return results

    def _count_read(self, op: Operation) -> None:
        """A buffer that was read as a number, such as a quantiser's scale, takes no row of its own."""
        consts, self.read_apart, node = self.read_apart, [], op.added[-1]
        buffers = [array for each in consts for array in each.arrays if array.role == "buffer"]
        self.builder.carry(node, buffers)
        self.builder.keep_with(node, op.count_apart(consts, but=buffers))

    def _translated(self, op: Operation, name: str, args: Sequence[Any], options: Mapping[str, Any]) -> list[Tensor]:
        try:
            result = OPERATORS[name](op, *args, **options)
        except (TypeError, ValueError, LookupError, AttributeError, ZeroDivisionError) as error:
            self.minds_the_batch = True
            reason = str(error).rpartition("() ")[2]
            raise unsupported(f"calls `{op.kind}` with arguments that cnncalc can't read: {reason}") from None
        results: list[Any] = [result] if isinstance(result, Tensor | Const) else result
        outputs = [each if op.recorded and 0 in each.dims else op.tensor_of(each) for each in results]
        for x, (dims, _) in zip(outputs, op.recorded, strict=False):
            if self.full_dims(x) != dims:
                self.minds_the_batch = True
                raise unsupported(f"gives {spoken(dims)} in PyTorch, but its layer gives {spoken(self.full_dims(x))}")
        return outputs

    def refuse(self, call: Any, fault: Fault) -> Tensor:
        if isinstance(fault, MixesSamples) and self.batch > 1:
            self.mixing = call
            raise self.Stop
        return super().refuse(call, fault)

    def fail(self, fault: Fault, origin: Origin = NO_ORIGIN) -> None:
        """The pass can't go on. The message follows the name of the module that it is in."""
        visit = self.visits[-1]
        name = self.names.provisional(Row(visit, "", name=visit.path or self.builder.name))
        self.builder.add_unknown(name, tuple(self.builder.names_since(len(self.builder) - 1)))
        help = fault.help.replace("--until LAYER", f"--until {self._last_done}")
        origin = origin._replace(position=fault.position or origin.position)
        message = f"{called(visit.path or self.builder.name)} {fault.message}"
        self.builder.report(fault.rule, message, help, name, origin)
        self.minds_the_batch = fault.rule != "limit-exceeded"

    def graph(self, returned: Sequence[Operand], arrays: Iterable[Array], overrides: Overrides) -> Graph:
        del self.visits[1:]
        self.read_apart += [each for each in returned if isinstance(each, Const)]
        outputs = [self._output(x) for x in returned if isinstance(x, Tensor)]
        if not outputs and not self.builder.diagnostics:
            help = "return tensors, alone or in tuples, lists, dicts or dataclasses"
            self.builder.report("invalid-model", "`forward` returns no tensor that depends on its input", help)
        if self.misfolded and not self.builder.diagnostics and any(x.folded for x in outputs):
            self.misfolded()
        graph = self.builder.finish([x.node for x in outputs])
        order, graph = list(graph.needs), self._without_overwritten(graph)
        named = self.names.given_to(graph)
        names = dict(zip(graph.needs, named.needs, strict=True))
        named = self._with_details(named, [names.get(name) for name in order], names)
        graph = self.completed(named, overrides, arrays)
        if not graph.complete:
            return graph._replace(diagnostics=[_in_own_words(each, graph) for each in graph.diagnostics])
        work = [
            (place, macs)
            for place, macs, step in self.constant_work
            if overrides.until is None or (step < len(order) and names.get(order[step]) in graph.needs)
        ]
        notes = [*self.assumed.values(), *_left_out(graph, work, overrides)]
        return graph._replace(diagnostics=[*graph.diagnostics, *notes])

    def _with_details(self, graph: Graph, order: Sequence[str | None], names: Mapping[str, str]) -> Graph:
        latest: list[str | None] = [None]
        for name in order:
            latest.append(name or latest[-1])
        held = {
            names[node] + colon + part: latest[int(count)] if count <= len(order) else None
            for value, count in self._held.items()
            for node, colon, part in [value.partition(":")]
            if node in names
        }
        copies, simplified = (
            frozenset(map(names.__getitem__, each & names.keys())) for each in (self._copies, self.simplified)
        )
        return graph._replace(held_until=held, copies=copies, computed=self.computed, simplified=simplified)

    def _output(self, x: Tensor) -> Tensor:
        x = self.made(x)
        if not self.known(x):
            return x
        op = Operation(self, "output", [x, *self.read_apart], NO_ORIGIN)
        if x.hidden is None and x.dims[1:] and x.dims[0] == self.batch == 1:
            return self.run(op, lambda op: op.recast(x, x.in_form(x.dims)))[0]
        if x.swapped or x.stretched or self.builder.node(x.node):
            return self.run(op, lambda op: op.settled(x))[0]
        return self.run(op, lambda op: op.apply(layers.Identity(), x))[0]

    def _without_overwritten(self, graph: Graph) -> Graph:
        """`y[:, :4] = z` takes a slice of `y` that nothing reads."""
        if not self.overwritten:
            return graph
        needs, needed, doubtful = {}, set(graph.output_names), set(self.overwritten)
        for name, sources in reversed(list(graph.needs.items())):
            node = graph.node(name)
            if name in doubtful and name not in needed and node and node.layer.family == "rearrange":
                doubtful.update(sources)
            else:
                needs[name] = sources
                needed.update(sources)
        nodes = [node for node in graph.nodes if node.name in needs]
        return graph._replace(nodes=nodes, needs=dict(reversed(needs.items())))


def built(name: str, path: str, run: Run, overrides: Overrides, modules: Container[str] = ()) -> Graph:
    """`run` makes the calls of one pass, and gives what `forward` returns and all the arrays of the model."""
    input_dtypes: dict[str, str] = {}

    def attempt(batch: int) -> tuple[ForwardPass, Graph | None]:
        forward = ForwardPass(name, path, batch, modules, overrides.training)
        forward.input_dtypes = input_dtypes
        try:
            return forward, forward.graph(*run(forward), overrides)
        except ForwardPass.Stop as stop:
            return attempt(batch) if isinstance(stop, ForwardPass.Retyped) else (forward, None)

    several, graph = attempt(TELLING_BATCH)
    if graph and (graph.complete or not several.minds_the_batch):
        return graph
    one, single = attempt(1)
    assert single
    if not single.complete:
        return single if graph is None or len(single.nodes) >= len(graph.nodes) else graph
    found = _only_for_one(several, graph if one.has_batch else None, single.batch)
    return single._replace(diagnostics=[*single.diagnostics, *found])


def _only_for_one(several: ForwardPass, failed: Graph | None, batch: int) -> Iterator[Diagnostic]:
    """The figures are those of one sample, since a pass on several mixed them or `failed`."""
    path, help, op = several.builder.path, several.batch_help, several.mixing
    if op:
        place = op.visit.path or several.builder.name
        what, origin = f"`{op.kind}` in {place} does not keep the samples apart", op.origin
    elif failed:
        fault = failed.errors[0]
        what, origin = f"{called(fault.layer or failed.name)} fails on several samples", Origin(fault.position)
    else:
        return
    if batch > 1 and op:
        message = f"{what}, so the figures are {batch:,} × those of one"
        yield origin.diagnostic(path, "fixed-size", message, help, None, "warning")
    elif batch > 1:
        yield origin.diagnostic(path, "fixed-size", f"{what}, so there are no figures for {batch:,}", help)
    elif not op or not op.kind.startswith(_PICK_SAMPLES):
        yield origin.diagnostic(path, "assumed-value", f"{what}, so the figures are only for one", help, None, "note")


def _in_own_words(fault: Diagnostic, graph: Graph) -> Diagnostic:
    """A layer speaks of its arguments as a spec has them."""
    from cnncalc.formats.spellings.insertions import argument_name

    node = graph.failed_by_name.get(fault.layer or "")
    if node is None or not node.sources:
        return fault
    given, shape, source = node.layer.given(), node.input_shapes[0], graph.node(node.sources[0])
    whole = source.input_shapes[0] if source and source.layer.type_name == "flatten" else shape
    count = f"{'·'.join(map(str, whole))} = {prod(whole):,}" if whole[1:] else f"{prod(whole):,}"
    if node.layer.reorders and (target := node.layer.stated_sizes):
        message = f"{called(node.name)} makes rows of {prod(target):,} values, but a sample has {count}"
        help = "change the sizes in it to fit"
        if len(target) == 1:
            help = f"write {prod(shape)} for {target[0]}, here and in the layer that follows"
        return fault._replace(message=message, help=help)
    if fault.rule != "wrong-input-size":
        return fault
    what, size = ("features" if "in_features" in given else "channels"), shape[given.get("axis") or 0]
    arriving = f"{count} arrive" if len(shape) == 1 else f"{size:,} arrive in {spoken(shape)}"
    keyword = argument_name(node.layer, f"in_{what}", "PyTorch")
    message = f"{called(node.name)} takes {given[f'in_{what}']:,} {what}, but {arriving} ({called(node.sources[0])})"
    return fault._replace(message=message, help=f"give it `{keyword}={size}`")


def _left_out(graph: Graph, work: Sequence[tuple[str, int]], overrides: Overrides) -> Iterator[Diagnostic]:
    """Otherwise the totals would differ from PyTorch's own counts for no visible reason."""
    unused = [array for array in graph.unused_arrays if array.role == "param" and array.size]
    if unused and overrides.until is None:
        owners = list({str(array.key).rpartition(".")[0] or str(array.key): None for array in unused})
        total, mode = sum(array.size for array in unused), "training" if overrides.training else "evaluation"
        message = (
            f"`forward` does not use {total:,} parameters in {mode} mode, so they are left out: {abridged(owners)}"
        )
        help = "remove them, unless they are for training only, like an auxiliary head"
        yield NO_ORIGIN.diagnostic(graph.path, "unused-layer", message, help, owners[0], "note")
    if work:
        total, places = sum(macs for _, macs in work), list(dict(work))
        message = f"the totals leave out {total:,} MACs that `forward` spends on constants alone, in {abridged(places)}"
        help = "add them once for each pass, whatever the batch; or compute those tensors once and keep them as buffers"
        yield NO_ORIGIN.diagnostic(graph.path, "uncounted-macs", message, help, places[0], "note")
