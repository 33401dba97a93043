import pytest

from cnncalc.linting.discovery import is_meant_as_spec


@pytest.mark.parametrize(
    "text",
    [
        "input: 16\nlayers: [relu]",
        "input: 16\nlayers:\n\t- conv: {filters: 3",
        "input: 8x8x3\nlayer:\n  - softplus",
        "input: 8x8x3\nLayres:\n  - unit",
        "Input Shape: 8x8x3\nnetwork:\n  - Conv2D: {filters: 3}",
        "inptu: 8x8x3\nlayers:\n  - type: maxpool",
        "input: 8x8x3\nlayers\n  - relu",
        "# no input yet\nname: draft\nlayers:\n  - unit",
        "name: draft\ninput: 8x8x3",
        "---\n  input: 16\n  layers:\n    - tanh",
        '{"input": 16, "layers": ["relu"]}',
        '{\n "input": 16,\n "layers": [{"dense": 3}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_is_found_however_broken(text, encoding):
    assert is_meant_as_spec(text.encode(encoding))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "name: CI\non: push\njobs:\n  test:\n    steps:\n      - run: make",
        "services:\n  web:\n    image: nginx\n    ports: [80",
        "name: setup\ninputs:\n  version: {default: 1}\nruns:\n  steps:\n    - name: convert",
        "service: api\nprovider: aws\nlayers:\n  shared: {path: layer}",
        "input_size: 224\nlayers: 12\nlr: 0.1",
        "input_size: 224\nlayers: [3, 4, 6, 3]  # depths",
        "input:\n  kafka: {}\npipeline:\n  processors:\n    - mapping: x",
        "input: keyboard\nplayers:\n  - one",
        "apiVersion: v1\nkind: Pod\n---\nkind: Service\n{{ template }}",
        '{"version": 8, "layers": [{"id": "water", "type": "fill"}]}',
        '{"class_name": "Sequential", "config": {"layers": [{"class_name": "Dense"}]}}',
        '[{"input": 1, "layers": []}]',
    ],
)
def test_other_files_are_passed_over(text):
    assert not is_meant_as_spec(text.encode())
