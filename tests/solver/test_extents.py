"""Questions about sizes alone, as a course would set them. Each answer is from (W − F + 2P)/S + 1."""

import json
from itertools import product

import pytest

import cnncalc
from tests.support import run


def answer(question):
    result = run("layer", *question.split(), "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("question", "size"),
    [
        ("conv --input 7x7 -F 3 -S 3", [2, 2]),
        ("conv --input 7 -F 3 -S 2", [3, 3]),
        ("conv --input 7x7 -F 3 -P 1", [7, 7]),
        ("conv --input 4x6 -F 3", [2, 4]),
        ("conv --input 63x63x16 -F 7 -S 2", [29, 29]),
        ("conv --input 480x640 -K 8 -F 3x5 --activation relu", [478, 636]),
        ("conv --input 128x32 -F 3x3", [126, 30]),
        ("conv --input 32 -F 5 --repeat 3", [20, 20]),
        ("conv --input 19 -F 3 --dilation 2 --groups 4", [15, 15]),
        ("conv1d --input 1000 -F 5", [996]),
        ("conv3d --input 16x112x112 -F 3", [14, 110, 110]),
        ("maxpool --input 224 -F 2 --repeat 5", [7, 7]),
        ("maxpool --input 55x55 -F 3 -S 2", [27, 27]),
        ("conv_transpose --input 4 -F 4 -S 2 -P 1 --repeat 4", [64, 64]),
    ],
)
def test_a_size_needs_no_channels_and_no_count_is_made_up(question, size):
    record = answer(question)
    assert (record["output_size"], record["totals"]) == (size, None)
    assert "params" not in json.dumps(record)


@pytest.mark.parametrize(
    ("question", "field"),
    [("conv -F 3 --repeat 3", 7), ("conv -F 3 -S 2 --repeat 3", 15), ("conv -F 3 -P same --dilation 2 --repeat 2", 9)],
)
def test_the_field_of_a_stack_needs_no_input(question, field):
    record = answer(question)
    assert (record["receptive_field"], record["output_size"]) == ([field, field], None)


@pytest.mark.parametrize(
    ("question", "params"),
    [
        ("conv --input 56x56x64 -K 64 -F 3 -P 1 --no-bias --repeat 3", 27 * 64 * 64),
        ("Conv2d --input 32 --in_channels 3 --out_channels 10 --kernel_size 5", 760),
        ("conv --input 4x6 -K 2 -F 3", 2 * (4 * 3 + 1)),
        ("dense --input 100 -K 100 --repeat 2", 20_200),
    ],
)
def test_with_channels_there_are_totals(question, params):
    assert answer(question)["totals"]["params"] == params


@pytest.mark.parametrize(("kernel", "stride", "padding", "repeat"), list(product((1, 3, 4), (1, 2, 3), (0, 1), (1, 2))))
def test_the_inputs_for_an_output_are_all_that_give_it(kernel, stride, padding, repeat):
    def output(size):
        for _ in range(repeat):
            size = (size - kernel + 2 * padding) // stride + 1
        return size

    found = cnncalc.solve_input("conv", "6x9", kernel=kernel, stride=stride, padding=padding, repeat=repeat)
    assert list(map(list, found.inputs)) == [[size for size in range(1, 200) if output(size) == end] for end in (6, 9)]
    assert found.output_size == (6, 9)


def test_an_output_may_be_a_whole_shape_and_settings_need_no_channels():
    assert answer("conv -F 11 -S 4 --output 55x55x96")["input_size"] == [227, 227]
    assert answer("conv --input 32 -F 5 -S 1 --output 32")["solutions"][0]["padding"] == [[2, 2], [2, 2]]


@pytest.mark.parametrize(
    ("question", "code", "message"),
    [
        ("conv_transpose -F 4 -S 2 -P 1 --output 33", 1, "16 gives 32 and 17 gives 34"),
        ("conv -F 3 -S 2 --repeat 40", 1, "no size up to 2^31 fits"),
        ("conv --input 5 -F 3 --repeat 3", 1, "does not fit the 1×1 input of conv3"),
        ("conv --input 1000x12 -F 3", 2, "does not show which number is the channels"),
        ("conv -F 3 --output 0", 2, "`0` is not a size"),
        ("conv --input 8 --output 4 --repeat 2", 2, "leave out --repeat"),
    ],
)
def test_questions_without_an_answer(question, code, message):
    result = run("layer", *question.split())
    assert result.exit_code == code
    assert message in result.stderr


@pytest.mark.parametrize(
    ("kind", "size", "kernel", "output"),
    [("maxpool", "4x6", 2, (2, 3)), ("avgpool", "8x4", 2, (4, 2)), ("conv2d", "100x20", 3, (98, 18))],
)
def test_two_numbers_with_no_filters_are_a_height_and_a_width(kind, size, kernel, output):
    assert cnncalc.layer(kind, size, kernel=kernel).output_size == output
