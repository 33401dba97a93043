"""Configs as Keras writes them, with only the fields that matter."""

import json

from cnncalc.analysis import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.keras.read.reader import read_json


def layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, "trainable": True, **config}}


def conv(name, filters=4, kernel_size=3, **config):
    return layer("Conv2D", name, filters=filters, kernel_size=kernel_size, **config)


def start(shape, name="image", key="batch_shape"):
    return {"class_name": "InputLayer", "config": {"name": name, key: [None, *shape]}}


def sequential(shape, *layers, name="net"):
    return {"class_name": "Sequential", "config": {"name": name, "layers": [start(shape), *layers]}}


def tensor(name, call=0, output=0, shape=None):
    return {"class_name": "__keras_tensor__", "config": {"shape": shape, "keras_history": [name, call, output]}}


def called(entry, *calls):
    """Keras 3: each call is a list of arguments."""
    return entry | {"inbound_nodes": [{"args": arguments, "kwargs": {}} for arguments in calls]}


def operation(kind, name, *arguments, **config):
    return called({"module": "keras.src.ops.numpy", "class_name": kind, "config": {"name": name, **config}}, arguments)


def wrapped(function, name, first, **keywords):
    """A TensorFlow function as Keras 2 records it."""
    return layer("TFOpLambda", name, function=function) | {"inbound_nodes": [[*first, keywords]]}


def functional(layers, *outputs, name="net"):
    inputs = [[each["config"]["name"], 0, 0] for each in layers if each["class_name"] == "InputLayer"]
    outputs = [[each, 0, 0] if isinstance(each, str) else each for each in outputs or [layers[-1]["config"]["name"]]]
    config = {"name": name, "layers": layers, "input_layers": inputs, "output_layers": outputs}
    return {"class_name": "Functional", "config": config}


def build(config, **overrides):
    return read_json(json.dumps(config).encode(), "net.json").build(Overrides(**overrides))


def figures(config, **overrides):
    """The output shapes, channels first, and then params, buffers and MACs."""
    graph = build(config, **overrides)
    assert not graph.diagnostics
    return (list(graph.outputs.values()), *Analysis(graph).totals[:3])
