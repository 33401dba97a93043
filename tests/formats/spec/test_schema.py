import json

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.support import BUNDLED, ROOT, build, run


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(run("schema").stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize("name", BUNDLED)
def test_accepts_bundled_spec(validator, name):
    validator.validate(yaml.safe_load((ROOT / "specs" / f"{name}.yaml").read_bytes()))


@pytest.mark.parametrize(
    "item",
    [
        "Conv2D: {filters: 8, kernel_size: (3, 3)}",
        "conv: {out_channels: 8, kernel_size: [3, 3], kernel_initializer: he_normal}",
        "conv: {K: 8, F: 3}",
        "{conv: 8, kernel: 3}",
        "{type: conv, filters: 8, kernel: 3}",
        "max_pool: 2",
        "residual: [relu]",
    ],
)
def test_accepts_what_the_reader_accepts(validator, item):
    text = f"input_shape: 8x8x3\nlayers:\n- {item}"
    assert build(text).complete
    validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "layers: [relu]",
        "input: 8x8x3",
        "input: 8x8x3\nlayers: [relu]\nbudgets: {}",
        "input: 8x8x3\nlayers: [rleu]",
        "input: 8x8x3\nlayers: [convv: {filters: 8, kernel: 3}]",
        "input: 8x8x3\nlayers: [conv: {filters: 8, kernal: 3}]",
        "input: 8x8x3\nlayers: [conv: {filters: 8, kernel: 3, stride: 0}]",
        "input: 8x8x3\nlayers: [conv: {filters: 8, kernel: 3, bias: 2}]",
        "input: 8x8x3\nlayers: [residual: {layers: [maxpool: 0]}]",
        "input: 8x8x3\nlayers: [relu]\nblocks: {b: {layers: [dense: {unit: 3}]}}",
    ],
)
def test_rejects_what_the_reader_rejects(validator, text):
    assert not build(text).complete
    assert not validator.is_valid(yaml.safe_load(text))
