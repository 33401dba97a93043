"""The node test cases that ship with `onnx`, for every operator that is translated. `pytest -s` shows the counts."""

import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from cnncalc.core.diagnostics import ModelError
from cnncalc.formats.onnx.read.equivalents import EQUIVALENTS
from cnncalc.formats.onnx.read.folding import FOLDED
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.parsing import parse
from cnncalc.formats.onnx.read.preparation import prepared
from cnncalc.formats.onnx.read.quantisation import QUANTISING
from tests.frameworks.onnx_files.models import graph_of, per_sample

TRANSLATED = {*OPERATORS, *QUANTISING, *EQUIVALENTS}


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@pytest.fixture(scope="module")
def cases():
    """Each as its model, operator, inputs and outputs; those on sequences, optionals and text are left out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases()
    found = {}
    for case in collected:
        inputs, outputs = ([as_array(each) for each in values] for values in case.data_sets[0])
        is_numeric = all(isinstance(x, np.ndarray | np.generic) and x.dtype != object for x in inputs + outputs)
        if len(case.model.graph.node) == 1 and is_numeric and "_expanded" not in case.name:
            found[case.name] = case.model, case.model.graph.node[0].op_type, inputs, outputs
    return found


def with_constants(model, inputs, first):
    """The inputs from `first` on become initializers, as in a real model. Stored output shapes are removed."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for value, array in list(zip(copy.graph.input, inputs, strict=True))[first:]:
        copy.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), value.name))
    for value in copy.graph.output:
        value.ClearField("type")
    return copy


def verdict(model, outputs, folder):
    try:
        graph = graph_of(model, folder)
    except ModelError:
        return "refused"
    if not graph.complete:
        assert not any("does not allow" in each.message for each in graph.diagnostics), graph.diagnostics
        return "refused"
    declared = {each.name: each.type.tensor_type.shape.dim for each in model.graph.input}
    batch = max(
        declared[name][0].dim_value if declared[name][len(shape) :] else 1 for name, shape in graph.inputs.items()
    )
    batches = {node.name: 1 for node in graph.nodes if not node.sources}  # a constant has no batch
    pairs = zip(graph.outputs.items(), outputs, strict=True)
    agrees = all(shape in per_sample(array.shape, batches.get(name, batch)) for (name, shape), array in pairs)
    return "agree" if agrees else "wrong"


def test_shapes_agree_or_are_refused(cases, tmp_path):
    verdicts, by_operator = {}, Counter()
    for name, (model, op, inputs, outputs) in cases.items():
        if op not in TRANSLATED:
            continue
        # A size of 0 in a file's input stands for an open size.
        verdicts[name] = verdict(with_constants(model, inputs, 1), outputs, tmp_path) if inputs[0].size else "refused"
        by_operator[op] += verdicts[name] == "agree"
        if len(outputs) > 1 and op != "Split" and inputs[0].size:  # models use only the first, which is translated
            first_only = with_constants(model, inputs, 1)
            del first_only.graph.output[1:]
            found = verdict(first_only, outputs[:1], tmp_path)
            assert found != "wrong", name
            by_operator[op] += found == "agree"
        if len(inputs) > 1 and all(each.size for each in inputs):
            assert verdict(with_constants(model, inputs, 2), outputs, tmp_path) != "wrong", name
    counts = Counter(verdicts.values())
    refused = Counter(cases[name][1] for name, each in verdicts.items() if each == "refused")
    print(f"\n{len(by_operator)} operators: {dict(counts)}\nrefused: {dict(refused)}")
    assert [name for name, each in verdicts.items() if each == "wrong"] == []
    assert {op for op, agreeing in by_operator.items() if not agreeing} <= {"Not"}  # its cases are of opset 1
    assert counts["agree"] > 3 * counts["refused"]


def test_folded_constants_have_the_right_shapes_and_values(cases, tmp_path):
    counts = Counter()
    for name, (model, op, inputs, outputs) in cases.items():
        if op not in {*OPERATORS, *FOLDED}:
            continue
        model = with_constants(model, inputs, 0)
        model.producer_name = "cnncalc"  # whose `Constant` nodes are not weights, so their values are worked out
        for tensor in model.graph.initializer:
            model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor))
        del model.graph.initializer[:]
        model.graph.input.append(onnx.helper.make_tensor_value_info("unread", onnx.TensorProto.FLOAT, [1, 1]))
        onnx.save(model, tmp_path / "net.onnx")
        try:
            constants = prepared(parse(str(tmp_path / "net.onnx"))).constants
        except Exception as error:
            assert "opset" in str(error), name
            continue
        for value, expected in zip(model.graph.output, outputs, strict=True):
            if const := constants.get(value.name):
                counts["shapes"] += 1
                assert const.dims == expected.shape, name
                if const.values is not None and expected.dtype.kind in "iufb" and expected.dtype.isbuiltin == 1:
                    counts["values"] += 1
                    np.testing.assert_allclose(const.values, expected.ravel(), rtol=2e-3, atol=1e-6, err_msg=name)
    print(f"\nfolded: {dict(counts)}")
    assert counts["values"] > 300
