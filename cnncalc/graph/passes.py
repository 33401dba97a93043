"""Changes to a whole graph, each a function from graph to graph."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping

from cnncalc.core.diagnostics import UsageError, suggest
from cnncalc.core.overrides import Overrides
from cnncalc.graph.graph import Graph
from cnncalc.graph.node import Array, Node, Value


def with_overrides(graph: Graph, overrides: Overrides) -> Graph:
    """Every source ends its build with this. The inputs and variables are the source's own to apply."""
    if overrides.freeze:
        graph = frozen(graph, overrides.freeze)
    if overrides.until is not None:
        graph = until(graph, overrides.until)
    if overrides.dtype:
        graph = with_dtype(graph, overrides.dtype)
    return graph._replace(batch=overrides.batch) if overrides.batch else graph


def until(graph: Graph, name: str) -> Graph:
    """Only what a layer needs, or the last layers under a path. Faults in the rest go with it."""
    under = [known for known in graph.needs if known == name or known.startswith(f"{name}.")]
    last = next(iter(graph.spec.item_outputs.get(name) or under[::-1]), None)
    if last is None:
        if graph.unbuilt or not graph.complete:  # the layer may be in the part that could not be read
            return graph
        raise UsageError(f"--until: there is no layer `{name}`; {_suggestion(name, graph)}")
    # An imported module may have several branches, as a detector's head does.
    built = [] if graph.spec.item_outputs or name in graph.needs else list(filter(graph.node, under))
    read = {source for known in built for source in graph.needs[known]}
    ends = [known for known in built if known not in read]
    writer = graph.node(last)
    needs = {**graph.needs, "": (writer.name if writer else last, *ends)}
    removed = not_needed("", needs.keys() - graph.inputs.keys(), needs)
    nodes = [node for node in graph.nodes if node.name not in removed]
    held = {array.key for node in nodes for array in node.arrays.values()}
    lost = {array.key: array for node in graph.nodes for array in node.arrays.values() if array.key not in held}
    return graph._replace(
        nodes=nodes,
        output_names=ends if ends[1:] else [last] if last in graph.values else [],
        needs={known: needs for known, needs in graph.needs.items() if known not in removed},
        diagnostics=[each for each in graph.diagnostics if each.layer not in removed],
        failed=[node for node in graph.failed if node.name not in removed],
        unused_arrays=[*graph.unused_arrays, *lost.values()],
    )


def not_needed(last: str, candidates: Iterable[str], needs: Mapping[str, tuple[str, ...]]) -> set[str]:
    left, waiting = set(candidates), [last]
    while waiting:
        if (name := waiting.pop()) in left:
            left.remove(name)
            waiting += needs[name]
    return left


def reaching_outputs(graph: Graph) -> list[Node]:
    """The nodes whose values go into an output."""
    needed, read = [], set(graph.output_names)
    for node in reversed(graph.nodes):
        if any(value.name in read for value in node.outputs):
            needed.append(node)
            read.update(node.sources)
    return needed[::-1]


def paths(graph: Graph) -> list[str]:
    """The name of every layer, and every path that leads to one, the outermost first."""
    split = [name.split(".") for name in graph.needs]
    depths = {".".join(parts[:depth]): depth for parts in split for depth in range(1, len(parts) + 1)}
    return sorted(depths, key=depths.__getitem__)


def _suggestion(word: str, graph: Graph) -> str:
    return suggest(word, paths(graph)[:500], "layers")


def with_dtype(graph: Graph, dtype: str) -> Graph:
    """Every value and array has this type."""

    def retyped(values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple([Value(name, shape, dtype) for name, shape, _ in values])

    def cast(array: Array) -> Array:
        return array._replace(dtype=dtype)

    nodes = [_with_arrays(node, cast)._replace(outputs=retyped(node.outputs)) for node in graph.nodes]
    unused = [*map(cast, graph.unused_arrays)]
    return graph._replace(input_values=retyped(graph.input_values), nodes=nodes, unused_arrays=unused)


def frozen(graph: Graph, patterns: Iterable[str]) -> Graph:
    """A pattern is for a layer, a path, or one array, as `conv1.bias` or by the model's own name for it."""
    from fnmatch import fnmatchcase

    def is_under(name: object, pattern: str) -> bool:
        return isinstance(name, str) and (fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*"))

    keys: set[Hashable] = set()
    for pattern in patterns:
        matching = {
            array.key
            for node in graph.nodes
            for name, array in node.arrays.items()
            if is_under(f"{node.name}.{name}", pattern) or is_under(array.key, pattern)
        }
        if not matching and graph.complete:
            if any(is_under(name, pattern) for name in graph.needs):
                raise UsageError(f"--freeze: `{pattern}` matches no layer that has weights")
            raise UsageError(
                f"--freeze: `{pattern}` matches no layer; {suggest(pattern, paths(graph)[:500], 'layers')}"
            )
        keys |= matching
    return with_frozen_arrays(graph, keys)


def with_frozen_arrays(graph: Graph, keys: Collection[Hashable]) -> Graph:
    def freeze(array: Array) -> Array:
        return array._replace(trainable=False) if array.key in keys else array

    return graph._replace(nodes=[_with_arrays(node, freeze) for node in graph.nodes]) if keys else graph


def _with_arrays(node: Node, change: Callable[[Array], Array]) -> Node:
    return node._replace(arrays={name: change(array) for name, array in node.arrays.items()}) if node.arrays else node
