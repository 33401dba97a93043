"""Small ONNX files, written in ONNX's own text form."""

from math import prod

import numpy as np
import onnx
import onnxruntime

from cnncalc.analysis import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.onnx.read.reader import read

onnxruntime.set_default_logger_severity(4)


def model_of(inputs, body, opset=17, outputs="y", functions="", **constants):
    """A tuple in `constants` is the shape of a weight; anything else is the values of a setting."""
    imports = f'"" : {opset}, "local" : 1, "com.microsoft" : 1'
    text = f"<ir_version: 10, opset_import: [{imports}]> net ({inputs}) => ({outputs}) {{ {body} }} {functions}"
    model = onnx.parser.parse_model(text)
    for name, value in constants.items():
        array = np.random.default_rng(0).random(value) if isinstance(value, tuple) else np.array(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def source_of(model, folder):
    path = folder / "net.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return read(str(path))


def graph_of(model, folder, size=None, **overrides):
    return source_of(model, folder).build(Overrides(inputs={None: size} if size else {}, **overrides))


def totals_of(graph):
    return Analysis(graph).totals


def types_of(graph):
    return [node.layer.type_name for node in graph.nodes]


def faults_of(graph):
    return [(each.severity, each.rule) for each in graph.diagnostics]


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model if isinstance(model, bytes) else model.SerializeToString(), options)


def runtime_shape(model, *dims):
    session = session_of(model)
    return session.run(None, {session.get_inputs()[0].name: np.ones(dims, np.float32)})[0].shape


def per_sample(dims, batch):
    """The shapes that stand for a tensor of `dims`, whichever axis holds the batch."""
    shapes = {tuple(dims) or (1,)} if batch == 1 else set()
    for axis, size in enumerate(dims):
        if size % batch == 0:
            shapes.add((*dims[:axis], *[size // batch] * (size > batch), *dims[axis + 1 :]) or (1,))
    return shapes


def stored_values(model):
    return sum(prod(each.dims) for each in model.graph.initializer if each.data_type == onnx.TensorProto.FLOAT)
