"""Keras 2 records `tf.shape` and the arithmetic on it as layers. They are worked out at each build and add no node."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from cnncalc.formats.keras.read.call import Call
from cnncalc.formats.keras.read.fields import is_integer, listed
from cnncalc.formats.keras.read.values import as_slice


def measure(call: Call) -> list[int]:
    return list(call.full_dims(call.x))


def _numbers(call: Call, value: Any) -> list[int]:
    if not all(type(each) is int and abs(each) < 2**64 for each in listed(value)):
        raise call.refuse("of a size and something other than whole numbers")
    return listed(value)


def _item(call: Call) -> int | list[int]:
    sizes, key = _numbers(call, call.argument(0, "tensor")), listed(call.argument(1, "slice_spec"))
    if len(key) == 1 and is_integer(key[0]) and -len(sizes) <= key[0] < len(sizes):
        return sizes[int(key[0])]
    if len(key) == 1 and isinstance(key[0], dict) and key[0].get("step") != 0:
        return sizes[as_slice(key[0], call.owner)]
    raise call.wrong("slice_spec", "an index into a shape")


def _arithmetic(operation: Callable[[int, int], int], call: Call) -> int | list[int]:
    given = call.argument(0, "x"), call.argument(1, "y")
    left, right = (_numbers(call, each) for each in given)
    count = max(len(left), len(right))
    if min(left + right, default=0) < 1 or not {len(left), len(right)} <= {1, count}:
        raise call.refuse("of sizes that are not positive, or don't pair up")
    results = [operation(left[at % len(left)], right[at % len(right)]) for at in range(count)]
    return results if any(isinstance(each, list) for each in given) else results[0]


def _joined(call: Call) -> list[int]:
    return [size for part in listed(call.argument(0, "values")) for size in _numbers(call, part)]


ON_SIZES: dict[str, Callable[[Call], int | list[int]]] = {
    "getitem": _item,
    "add": partial(_arithmetic, operator.add),
    "subtract": partial(_arithmetic, operator.sub),
    "multiply": partial(_arithmetic, operator.mul),
    "floordivide": partial(_arithmetic, operator.floordiv),
    "stack": _joined,
    "concat": _joined,
}
