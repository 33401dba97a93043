"""Adds the nodes for one layer item: the layer, what comes with it, and whose weights it uses."""

from __future__ import annotations

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.spec.declarations import ACTIVATIONS, Fc, NamedActivation, item_layer
from cnncalc.formats.spec.expressions import values
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.items.instantiate import make_layer
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.items.place import Place, Share
from cnncalc.formats.spec.state import BuildState, Sources
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.tree import Tree
from cnncalc.layers import Layer
from cnncalc.layers.base import Unweighted
from cnncalc.layers.dense import Dense


def add_layer(item: Item, scope: Scope, place: Place, path: str) -> Sources:
    build, sources = scope.build, scope.arriving
    takes_input = item_layer(item.spelling.type).input_count[1] != 0

    def report(fault: Fault) -> None:
        build.report(fault, place.origin, path)

    if not takes_input and "from" not in item.keys:
        sources = ()
    if lacks_input := takes_input and not sources:
        message = "the model has several inputs, so its first layer must say which it reads"
        report(Fault("missing-argument", message, f"add `from:` with one of {', '.join(scope.inputs)}"))
    shape = arriving.shape if sources and (arriving := build.builder.value(sources[0])) else ()
    layer, activation = make_layer(item, scope, shape, report)
    if lacks_input:
        raise Unknown
    like = _like(item.arguments["like"], scope) if "like" in item.arguments else None
    if isinstance(layer, NamedActivation):
        function, activation = (layer.function, activation) if layer.function in ACTIVATIONS else (activation, None)
        if function not in ACTIVATIONS:
            return sources
        layer = ACTIVATIONS[function]()
    elif isinstance(layer, Fc):
        if len(shape) != 1:
            flatten = item_layer("flatten")(layout=scope.file.value_order)
            sources = add_node(f"{path}.flatten", flatten, sources, scope, place)
        layer = Dense(**layer.given())
    owner = _owner(layer, path, place.share, build) if place.share else None
    sources = add_node(path, layer, sources, scope, place, like, owner)
    if item.spelling.dialect.refuses_strided_same:
        _note_strided_same(layer, path, scope, place)
    if activation in ACTIVATIONS:
        sources = add_node(f"{path}.{activation}", ACTIVATIONS[activation](), sources, scope, place)
    return sources


def _note_strided_same(layer: Layer, path: str, scope: Scope, place: Place) -> None:
    given = layer.given()
    if (
        given.get("padding") == "same"
        and max(given.get("stride", (1,))) > 1
        and "framework-refuses" not in place.origin.ignore
    ):
        scope.build.depends_on_size = True  # a build that reused these nodes would lack the note
        message = f"PyTorch refuses `same` together with a stride; {path} is counted as Keras pads it"
        help = "give the padding as a number, or write `conv` if the network is not meant for PyTorch"
        scope.build.builder.report("framework-refuses", message, help, path, place.origin, "note")


def add_node(
    name: str,
    layer: Layer,
    sources: Sources,
    scope: Scope,
    place: Place,
    like: str | None = None,
    owner: str | None = None,
) -> Sources:
    build = scope.build
    if name in build.builder:
        raise Fault("duplicate-name", f"two layers come to be named `{name}`", "rename one of them")
    build.outputs[name] = added = (
        build.builder.add(name, layer, sources, place.origin, like=like, share=owner, trainable=place.trainable),
    )
    return added


def _like(tree: Tree, scope: Scope) -> str | None:
    named = values.sources(tree, scope)
    if len(named) > 1:
        raise tree.fault("invalid-value", "`like` takes one name", "name one earlier layer")
    return named[0] if named else None


def read_share(tree: Tree, scope: Scope, path: str, suffix: str) -> Share | None:
    """Rounds pair up with the owner's as far as it has loops; the rounds of further loops all use the same weights."""
    owners = values.targets(tree, scope)
    if len(owners) > 1:
        raise tree.fault("invalid-value", "`share` takes one name", "name one earlier layer or block call")
    if not owners:
        return None
    paired = suffix
    while paired and owners[0].path + paired not in scope.build.outputs:
        paired = paired.rpartition(".")[0]
    return Share(path + suffix, owners[0].path + paired)


def _owner(layer: Layer, path: str, share: Share, build: BuildState) -> str | None:
    """The node whose weights the layer at `path` uses. Inside a shared block, one without weights needs none."""
    builder = build.builder
    if type(layer).arrays is Unweighted.arrays and path != share.path:
        return None
    owner = share.owner + path.removeprefix(share.path)
    if owner in builder and (builder.node(owner) or not builder.value(owner)):  # and so is no input
        return owner
    if share.owner in builder and not builder.value(share.owner):
        raise Unknown
    help = "share with an earlier layer of this type, or an earlier call of this block with the same arguments"
    if f"{share.owner}.0" in build.outputs:
        help = f"{share.owner} is a loop: loop alike here, or name one round, as in `share: {share.owner}.0`"
    raise Fault("share-mismatch", f"{path} can't share weights, since there is no layer {owner}", help)
