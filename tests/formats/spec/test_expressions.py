import pytest

from tests.support import build, figures, spec

VARS = "vars: {w: 0.35, dims: [8, 16, 32], act: relu, se: no}"


def with_units(expression):
    return spec("4", f'dense: "{expression}"', top=VARS)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("ceil(50 * 1.1)", 55),
        ("(0.1 + 0.2) * 10", 3),
        ("7 // 2 + 7 % 4 - -1", 7),
        ("2 ** 10 / 4", 256),
        ("1000 ** (1 / 3)", 10),
        ("6e2", 600),
        ("010", 10),
        ("1,000", 1000),
        ("1_000", 1000),
        ("dims[1] + dims[-1]", 48),
        ("sum(dims[1:]) + len(dims)", 51),
        ("max(dims) - min(3, 4)", 29),
        ("round(2.6) + floor(2.6) + abs(-1) + int(1.9)", 7),
        ("1 if act == 'relu' and not se else 2", 1),
        ("1 if 1 < 2 < 2 or 8 not in dims else 2", 2),
        ("1 if true else 1 / 0", 1),
        ("in_channels * 2", 8),
        # As torchvision's _make_divisible gives them.
        ("make_divisible(32 * w, 8)", 16),
        ("make_divisible(16 * w, 8)", 8),
        ("make_divisible(20, 8)", 24),
        ("make_divisible(19, 8)", 24),
        ("make_divisible(35, 8)", 32),
    ],
)
def test_value(expression, value):
    assert figures(with_units(expression)).layers[0].shape == (value,)


@pytest.mark.parametrize(
    ("expression", "rule", "words"),
    [
        ("10 / 4", "invalid-value", "2.5, which is not whole"),
        ("1 / 0", "invalid-expression", "divides by zero"),
        ("dims[3]", "invalid-expression", "has no entry 3"),
        ("dims * 2", "invalid-expression", "is not a number"),
        ("dim[0]", "unknown-variable", "did you mean `dims`"),
        ("2 ^ 3", "invalid-expression", "write `**`"),
        ("${w}", "invalid-expression", "bare name"),
        ("cel(3)", "invalid-expression", "did you mean `ceil`"),
        ("min()", "invalid-expression", "can't take 0"),
        ("true", "invalid-value", "can't be `true`"),
        ("__import__('os').getpid()", "invalid-expression", "more than an expression may do"),
        ("dims.count", "invalid-expression", "more than an expression may do"),
        ("[x for x in dims]", "invalid-expression", "more than an expression may do"),
        ("9 ** 9 ** 9", "limit-exceeded", "2^256"),
        ("1e999", "limit-exceeded", "2^256"),
        ("2 ** 31 + 1", "limit-exceeded", "2^31"),
        ("+".join("1" * 500), "limit-exceeded", "100 levels"),
    ],
)
def test_refusal(expression, rule, words):
    (fault,) = build(with_units(expression)).diagnostics
    assert (fault.rule, fault.line) == (rule, 3)
    assert words in f"{fault.message} {fault.help}"


def test_a_misspelt_condition_is_not_true():
    (fault,) = build(spec("4", "relu: {when: use_se}", top=VARS)).diagnostics
    assert fault.rule == "unknown-variable"


def test_variables_see_earlier_ones_after_set():
    text = spec("size x size x 3", "conv: {filters: double, kernel: 1}", top="vars: {size: 8, double: size * 2}")
    assert figures(text, variables={"size": "5"}).layers[0].shape == (10, 5, 5)


@pytest.mark.filterwarnings("error")
def test_pythons_own_warnings_stay_out():
    assert figures(with_units("2if 1 else 3")).layers[0].shape == (2,)
