"""A graph holds numbers where its model may have worked sizes out. Builds at other input sizes show which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cnncalc.analysis.resizing import Resizer
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node
from cnncalc.layers import Crop, Reshape, Slice
from cnncalc.layers.resize import Border

Counterparts = Sequence[tuple[Graph, Node]]  # one node in each build that has it, the model's own first


def with_following_sizes(resizer: Resizer) -> tuple[Graph, list[str]]:
    """The graph with `like` and `-1` where they say what the model does, and the layers for which neither does."""
    graph = resizer.graph
    # Doubling keeps what divides evenly, and an odd size tells rounding up from rounding down.
    sizes = [tuple(2 * size + odd for size in resizer.own_size) for odd in (0, 1)]
    others = [other for size in sizes if (other := resizer.at(size))]
    nodes: list[Node] = []
    frozen: list[str] = []
    for node in graph.nodes:
        twins = [(other, twin) for other in others if (twin := _counterpart(node, other)) and _is_twin(node, twin)]
        if all(twin.layer == node.layer for _, twin in twins):
            nodes.append(node)
        elif following := _following([(graph, node), *twins]):
            nodes.append(following)
        elif crop := _following_crop(node, graph, others):
            replaced = {each.name for each in _slices_up_to(node, graph)}
            nodes = [*(each for each in nodes if each.name not in replaced), crop]
            frozen = [name for name in frozen if name not in replaced]
        else:
            nodes.append(node)
            frozen += [node.name] * any(other.complete and twin.layer != node.layer for other, twin in twins)
    # A reader leaves out what does nothing at this size, such as padding by 0.
    frozen += [
        node.name for other in others if not other.diagnostics for node in other.nodes if not graph.node(node.name)
    ]
    return graph._replace(nodes=nodes), list(dict.fromkeys(frozen))


def _counterpart(node: Node, other: Graph) -> Node | None:
    """A border that is left out at another size has a width of 0 there."""
    if twin := other.node(node.name):
        return twin
    if not isinstance(node.layer, Border) or other.diagnostics or not (source := other.values.get(node.sources[0])):
        return None
    layer = node.layer.replace(amount=((0, 0),))
    return node._replace(layer=layer, input_shapes=(source.shape,), outputs=(source,), like=None)


def _is_twin(node: Node, other: Node) -> bool:
    return type(node.layer) is type(other.layer) and len(node.shape) == len(other.shape)


def _following(builds: Counterparts) -> Node | None:
    graph, node = builds[0]
    if isinstance(node.layer, Reshape):
        sizes = zip(*(twin.shape for _, twin in builds), strict=True)
        shape = tuple(each[0] if len(set(each)) == 1 else -1 for each in sizes)
        return node._replace(layer=node.layer.replace(shape=shape)) if shape.count(-1) <= 1 else None
    if not node.layer.takes_like:
        return None
    layer = node.layer.replace(**dict.fromkeys(node.layer.arguments.keys() & {"size", "scale", "amount", "axes"}))

    def gives(twin: Node, like: Shape) -> bool:
        if (twin.input_shapes[0][0], *like[1:]) != twin.shape:
            return False
        old, shapes = twin.layer, (twin.input_shapes[0], like)
        return not isinstance(old, Border) or old.replace(amount=None).amounts(shapes) == old.amounts(twin.input_shapes)

    for name in _earlier_values(graph, node):
        if all(name in build.values and gives(twin, build.values[name].shape) for build, twin in builds):
            return node._replace(layer=layer, like=name, input_shapes=(node.input_shapes[0], graph.values[name].shape))
    return None


def _following_crop(node: Node, graph: Graph, others: Sequence[Graph]) -> Node | None:
    """Slices of one spatial axis after another, as a U-Net's `skip[:, :, top:bottom, left:right]`, are one crop."""
    builds = []
    for build in (graph, *others):
        if twin := build.node(node.name):
            if len(twin.shape) > 4 or not (slices := _slices_up_to(twin, build)):  # a crop has 3 axes at most
                return None
            taken = list(map(range, slices[0].input_shapes[0]))
            for each in slices:
                given = each.layer.given()
                taken[given["axis"]] = taken[given["axis"]][given.get("start") : given.get("stop")]
            sizes = slices[0].input_shapes[0]
            amount = tuple((part.start, size - part.stop) for part, size in zip(taken[1:], sizes[1:], strict=True))
            crop = twin._replace(layer=Crop(amount=amount), sources=slices[0].sources, input_shapes=(sizes,))
            builds.append((build, crop))
    return _following(builds)


def _slices_up_to(node: Node, graph: Graph) -> list[Node]:
    slices: list[Node] = []
    last: Node | None = node
    while last and isinstance(last.layer, Slice) and last.layer.axis > 0 and last.layer.step == 1:
        if slices and not graph.only_user(last.name):
            break
        slices.insert(0, last)
        last = graph.node(last.sources[0])
    return slices


def _earlier_values(graph: Graph, node: Node) -> Iterator[str]:
    """What it is joined to comes first."""
    names = list(graph.values)
    earlier = names[: names.index(node.name)]
    yield from (source for user in graph.users(node.name) for source in user.sources if source in earlier)
    yield from earlier
