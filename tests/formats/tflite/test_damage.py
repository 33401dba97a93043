import random
import struct

import pytest

from tests.formats.tflite.files import Net
from tests.formats.tflite.single_operators import IMAGE, OPERATORS
from tests.support import run

_TELLING = [0, 1, 2, 3, 4, 5, 127, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 2**32 - 2]


def refusal(data, folder):
    (path := folder / "net.tflite").write_bytes(data)
    result = run(path)
    assert result.exit_code == 1
    return result.stderr


def a_file():
    net = Net(IMAGE)
    net.dense(net.conv(net.x, 4), 3)
    return net


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"\x08\x07\x12\x07pytorch", "is not a TensorFlow Lite model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xff\xff\xff\x7fTFL3", "damaged or cut short"),
    ],
)
def test_a_foreign_file(data, words, tmp_path):
    assert words in refusal(data, tmp_path)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    data = a_file().bytes()
    for size in range(8, len(data) - 16, 37):
        assert "damaged or cut short" in refusal(data[:size], tmp_path)


def test_weights_that_are_too_few_for_their_shape(tmp_path):
    net = a_file()
    net.tensors[1]["shape"] = (2**20, 3, 3, 2**20)
    assert "too few for its shape" in refusal(net.bytes(), tmp_path)


def test_operators_out_of_order(tmp_path):
    net = a_file()
    net.operators.reverse()
    assert "read before it is written" in refusal(net.bytes(), tmp_path)


def mutated(data, choose):
    data = bytearray(data)
    for _ in range(choose.choice([1, 1, 2, 6])):
        at = choose.randrange(8, len(data) - 4)
        if choose.random() < 0.5:
            data[at] = choose.randrange(256)
        else:
            struct.pack_into("<I", data, at // 4 * 4, choose.choice(_TELLING))
    return data


def rewired(net, choose):
    """Damage that the format's own checks let through: other operators, inputs, options, shapes or numbers."""
    step = choose.randrange(len(net.operators))
    code, inputs, outputs, options = net.operators[step]
    tensor, kind = choose.choice(net.tensors), choose.randrange(6)
    if kind == 0:
        code, options = choose.choice([*OPERATORS, "SHAPE", "FILL", "READ_VARIABLE", "ASSIGN_VARIABLE"]), ()
    elif kind == 1:
        inputs = [choose.randrange(-1, outputs[0]) if choose.random() < 0.5 else each for each in inputs]
        inputs = inputs[: choose.choice([0, 1, 2, 99, 99])]
    elif kind == 2:
        options = [choose.choice([-1, 0, 1, 2, 100]) if isinstance(each, int) else each for each in options]
    elif kind == 3:
        tensor["shape"] = tuple(choose.choices([0, 1, 1, 2, 4, 2**20], k=choose.randrange(6)))
    elif kind == 4:
        tensor["dtype"] = choose.choice(["float32", "int32", "int8", "bool", "string"])
    elif tensor["dtype"] == "int32" and (count := len(tensor.get("data", b"")) // 4):
        tensor["data"] = struct.pack(f"<{count}i", *choose.choices([-(2**31), -5, -1, 0, 1, 2, 9, 2**31 - 1], k=count))
    net.operators[step] = code, inputs, outputs, options
    return net.bytes()


@pytest.mark.parametrize("code", OPERATORS)
def test_mutated_files_give_figures_or_an_error(code, tmp_path):
    path = tmp_path / "net.tflite"
    for seed in range(8):
        choose = random.Random(f"{code}{seed}")
        net = Net(IMAGE, choose.choice(["int8", "float32"]), open_batch=choose.random() < 0.3)
        OPERATORS[code](net, net.x)
        path.write_bytes(rewired(net, choose) if seed % 2 else mutated(net.bytes(), choose))
        options = choose.choice([["summary"], ["summary", "--input", "12"], *[["memory", "--for", "micro"]] * 2])
        result = run(*options, path)  # an exception would come through
        assert result.exit_code == 0 or "rror" in result.stderr, (code, seed)
