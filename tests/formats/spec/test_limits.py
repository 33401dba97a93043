import pytest

from tests.support import build, figures, spec


def chain_of_blocks(depth, innermost="relu", calls=1):
    blocks = [f"  b{n}: [{', '.join([f'b{n + 1}'] * calls)}]" for n in range(depth)]
    return spec("4", "b0", top="\n".join(["blocks:", *blocks, f"  b{depth}: [{innermost}]"]))


def alias_bomb():
    levels = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "\n".join(["meta:", "  a0: &a0 [relu]", *levels, "input: 4", "layers: *a29"])


OVER = {
    "10 MB": lambda: spec("4", "relu") + "#" * 10_000_000,
    "100 levels": lambda: "input: 4\nlayers: " + "[" * 50_000 + "]" * 50_000,
    "100 levels of nesting": lambda: chain_of_blocks(150),
    "2,500,000 values": alias_bomb,
    "200,000 items": lambda: spec("4", "group: {layers: [], repeat: 2147483648}"),
    "the limit of 200,000": lambda: spec("4", "group: {repeat: 3, layers: [relu: {when: false, repeat: 200000}]}"),
    "file has more than the limit of 200,000": lambda: spec("4", *["relu"] * 200_001),
    "2^31": lambda: spec("4", "dense: 2147483649"),
    "32 axes": lambda: spec([1] * 33, "relu", top="layout: channels_first"),
    "2^128 values": lambda: spec("4x4x1", "upsample: {scale: 2147483648, repeat: 50}"),
    "3 levels": lambda: spec("4", "relu", top="vars: {a: [1], b: [a, a], c: [b, b], d: [c, c]}"),
    "1,000,000 values": lambda: spec("4", "relu", top=f"vars: {{a: [{'1,' * 999}], b: [{'a,' * 999}], c: [b, b]}}"),
    "4,000,000 steps": lambda: spec(
        "4", "group: {repeat: 60, layers: [group: {from: [previous, previous], layers: []}]}"
    ),
    "limit of 200,": lambda: spec("4", *["nonsense"] * 300),
    "contain itself": lambda: spec("4", "a", top="blocks: {a: [b], b: [a]}"),
}


@pytest.mark.parametrize("limit", OVER)
def test_a_refusal_names_the_limit(limit):
    graph = build(OVER[limit]())
    assert limit in graph.diagnostics[-1].message
    assert not graph.complete


def test_the_deepest_nesting_allowed_with_the_deepest_expression():
    text = chain_of_blocks(98, innermost=f"dense: {'+'.join('1' * 99)}")
    assert figures(text).layers[0].shape == (99,)


def test_the_deepest_yaml_allowed():
    text = "input: 4\nlayers: " + "[residual: " * 49 + "[relu]" + "]" * 49
    assert len(figures(text).layers) == 50


def test_a_fault_in_a_loop_is_reported_once_with_a_count():
    (fault,) = build(spec("4", "b: {repeat: 500}", top="blocks: {b: [dense: nothing]}")).diagnostics
    assert fault.occurrences == 500
