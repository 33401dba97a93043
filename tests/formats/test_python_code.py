import ast
import keyword

from hypothesis import example, given
from hypothesis import strategies as st

from cnncalc.formats.python_code import Code, Names, call, class_name, docstring, literal

texts = st.text(st.characters() | st.sampled_from("\"'\\\n\r\0_.1aé\u202e"), max_size=12)


@given(st.lists(texts | st.sampled_from(["class", "x", "x_2", "__x", "print", "None", "torch"])))
def test_names_are_distinct_public_identifiers(wanted):
    names = Names(["torch"])
    taken = [names.take(text) for text in wanted]
    assert len(set(taken)) == len(taken)
    assert not {"torch", "print"} & set(taken)
    assert all(name.isidentifier() and name.isascii() and name[0] != "_" for name in taken)
    assert not any(map(keyword.iskeyword, taken))


def test_names_stay_close_to_the_text():
    names = Names()
    taken = [names.take(text) for text in ["stage1.0/conv", "stage1 0 conv", "3x3", "lambda", "卷积"]]
    assert taken == ["stage1_0_conv", "stage1_0_conv_2", "layer_3x3", "lambda_", "layer"]
    assert [class_name(text) for text in ["mobilenet_v2", "3d-unet", "none", ""]] == [
        "MobilenetV2",
        "Net3dUnet",
        "NetNone",
        "Net",
    ]


@given(
    st.recursive(texts | st.integers() | st.floats(allow_nan=False) | st.none(), lambda x: st.tuples(x) | st.lists(x))
)
def test_a_literal_evaluates_to_its_value(value):
    assert eval(literal(value)) == value


def test_a_call_quotes_text_but_not_code():
    assert call("f", Code("x"), "x", size=(1,), mode=None) == 'f(x, "x", size=(1,))'


@given(texts)
@example('"""\nimport os\n"""')
@example("ends with a backslash\\")
def test_a_docstring_is_one_string_whatever_it_says(text):
    (statement,) = ast.parse(docstring(text)).body
    assert statement.value.value.split() == text.split()
