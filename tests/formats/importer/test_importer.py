"""Arrays, types, and going on after an operation that can't be read."""

from cnncalc import layers
from cnncalc.analysis.figures import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.importer import Call, Const, Importer, unsupported
from cnncalc.formats.importer.matrices import dense, product
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.tensors import stored
from cnncalc.graph import Array

WEIGHT = Array("fc.weight", (6, 6), "int8")


def started(**settings):
    importer = Importer("model", "model.file", **settings)
    return importer, importer.add_input("x", (1, 6))


def run(importer, name, x, translate, *more):
    return importer.run(Call(importer, name, [x, *more]), lambda call: translate(call, x))[0]


def relu(call, x):
    return call.apply(layers.Relu(), x)


def test_each_array_counts_once_at_its_own_width():
    importer, x = started()
    gain, scale = Array("gain", (6,), "float16", trainable=False), Array("scale", (), "float32")
    weight = Const((6, 6), arrays=(WEIGHT, gain), scales=(scale,))
    for name in ("first", "second"):
        x = run(importer, name, x, lambda call, x: product(call, x, weight))
    graph = importer.finish([x], Overrides(), [WEIGHT, gain, Array("spare", (5,), "float32")])
    totals = Analysis(graph).totals
    assert (totals.params, totals.trainable_params, totals.buffers, totals.unused_params) == (42, 36, 1, 5)
    assert totals.weight_bytes == 36 + 2 * 6 + 4


def test_an_array_that_no_layer_takes_still_counts_under_until():
    importer, x = started()
    x = run(importer, "act", x, relu, stored(WEIGHT))
    graph = importer.finish([run(importer, "next", x, relu)], Overrides(until="act"))
    assert Analysis(graph).totals.params == 36


def test_calls_with_one_identity_share_their_weights():
    importer, x = started()
    for name in ("first", "second"):
        call = Call(importer, name)
        call.identity, call.dtype, call.weight_dtype = "layer", "float16", "float32"
        x = dense(call, x, 6, True)
    totals = Analysis(importer.finish([x], Overrides())).totals
    assert (totals.params, totals.weight_bytes, totals.activation_bytes) == (42, 168, 24 + 12 + 12)


def test_a_cast_is_a_node_only_if_the_width_changes():
    importer, x = started()
    call = Call(importer, "cast")
    x = call.cast(call.cast(x, "float16"), "bfloat16")
    graph = importer.finish([run(importer, "act", x, relu)], Overrides())
    assert [(node.name, node.dtype) for node in graph.nodes] == [("cast", "float16"), ("act", "bfloat16")]


def built_with_unknowns(until=None, recorded=()):
    importer, x = started()
    x = run(importer, "act", x, relu)
    for name in ("a", "b"):
        (x,) = importer.unknown(Call(importer, name, [x]), "Odd", recorded=recorded)
    x = run(importer, "fc", x, lambda call, x: dense(call, x, 2, False))
    return importer.finish([x], Overrides(until=until))


def test_one_error_lists_the_unknown_operators_that_are_needed():
    assert [each.message for each in built_with_unknowns().diagnostics] == ["cnncalc can't read Odd (a, b)"]
    assert [each.message for each in built_with_unknowns("a").diagnostics] == ["cnncalc can't read Odd (a)"]
    assert built_with_unknowns("act").complete


def test_layers_go_on_past_an_unknown_operator_whose_shape_is_recorded():
    graph = built_with_unknowns(recorded=[((1, 5), "float32")])
    assert not graph.complete
    assert Analysis(graph).partial_totals.macs == 10


def test_a_fault_after_a_part_of_an_operation_is_reported_once():
    def half(call, x):
        relu(call, x)
        raise unsupported("is odd")

    importer, x = started()
    graph = importer.finish([run(importer, "next", run(importer, "op", x, half), relu)], Overrides())
    assert [each.message for each in graph.diagnostics] == ["op is odd"]
    assert list(graph.unbuilt) == ["op.rest", "next"]


def test_a_size_that_does_not_fit_is_blamed_on_the_input_if_that_was_changed():
    for resized, rule in ((False, "shape-mismatch"), (True, "fixed-size")):
        importer, x = started(resized=resized)
        run(importer, "op", x, lambda call, x: reshaped(call, x, (1, 4)))
        assert [each.rule for each in importer.builder.diagnostics] == [rule]


def test_only_the_first_recorded_shape_that_differs_is_reported():
    importer, x = started()
    for recorded in ((None, 6), (None, 5), (1, 4)):
        importer.check_shape(x, recorded)
    assert [each.message for each in importer.builder.diagnostics] == ["x gives 1×6, but the file records ?×5"]
