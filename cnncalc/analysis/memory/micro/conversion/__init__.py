"""What TensorFlow Lite's converter makes of a model: int8 throughout, with its input and output, at batch 1."""

from cnncalc.analysis.memory.micro.conversion.draft import INT8, ProgramDraft, View
from cnncalc.analysis.memory.micro.conversion.keras_layers import check_keras_layer
from cnncalc.analysis.memory.micro.conversion.order import in_converters_order
from cnncalc.analysis.memory.micro.conversion.step import LayerToConvert, cannot_run, runtime_shape
from cnncalc.analysis.memory.micro.conversion.table import CONVERSIONS
from cnncalc.analysis.memory.micro.findings import OTHERWISE, finding
from cnncalc.core.diagnostics import Diagnostic, Fault
from cnncalc.graph import Graph
from cnncalc.graph.keras_details import KerasDetails
from cnncalc.graph.passes import with_dtype


def converted(graph: Graph) -> Graph:
    """A complete graph in int8, with its program, and further diagnostics for what converts badly or not at all."""
    keras = graph.native if isinstance(graph.native, KerasDetails) else KerasDetails()
    draft, findings, views = ProgramDraft(keras, graph.layout), list[Diagnostic](), dict[str, View]()
    starts, outputs = [], set(graph.output_names)

    def bind(name: str, x: View) -> None:
        users = graph.users(name)
        if len(users) + (name in outputs) != 1:
            # With a fixed batch, a layer with a window reads what is behind a reshape.
            others = [user for user in users if not draft.has_fixed_batch or not user.windows]
            x = x._replace(has_one_reader=len(others) + (name in outputs) <= 1, owns_tensor=False)
        views[name] = x

    for name, shape in graph.inputs.items():
        holds_codes = any(user.layer.code_count for user in graph.users(name))
        start, x = draft.add_input(name, runtime_shape(shape), "int32" if holds_codes else INT8)
        starts.append(start)
        bind(name, x)
    for node in in_converters_order(graph, keras):
        draft.layer, shape = node.name, runtime_shape(node.shape)
        inputs = [views[source] for source in node.sources]
        try:
            if inputs and all(map(draft.is_constant, inputs)):
                result = draft.constant(shape)
            else:
                step = LayerToConvert(draft, graph, node, node.layer, inputs, shape, views, findings)
                check_keras_layer(step)
                result = CONVERSIONS[node.layer.type_name](step)
            for value in node.outputs[1:]:
                if value.name not in views and (graph.users(value.name) or value.name in outputs):
                    raise cannot_run(f"a layer that also gives `{value.name}`", OTHERWISE)
        except Fault as fault:
            findings.append(finding(graph, node.name, fault))
            views |= {value.name: draft.tensor(runtime_shape(value.shape)) for value in node.outputs}
        else:
            bind(node.name, result)
    program = draft.finish(starts, [draft.in_own_layout(views[name]) for name in graph.output_names])
    return with_dtype(graph, INT8)._replace(batch=1, native=program, diagnostics=[*graph.diagnostics, *findings])
