import pytest

from tests.support import figures, spec


def test_totals_of_the_documented_example():
    totals = figures(spec("32x32x3", "conv: {filters: 6, kernel: 5}")).totals
    assert totals == (456, 0, 352800, 710304, 1824, 31104, 31104, 456, 0)


def test_batch_and_dtype_scale_what_they_should():
    text = spec("32x32x3", "conv: {filters: 6, kernel: 5}", "batchnorm", top="batch: 2")
    totals = figures(text, batch=3, dtype="float16").totals
    assert totals[:7] == (468, 12, 3 * 352800, 3 * (710304 + 2 * 4704), 960, 6 * (3072 + 2 * 4704), 6 * (3072 + 4704))


@pytest.mark.parametrize(
    ("items", "top", "alive"),
    [
        (["relu", "relu"], "", [10 + 10, 10]),  # an input is never overwritten
        (["dense: 100", "batchnorm", "dropout", "softmax"], "", [110, 100, 100, 200]),
        (["dense: 100", "residual: [relu, dense: 100]"], "", [110, 200, 300, 300]),
        (["dense: 100", "relu", "dense: 1"], "outputs: [dense1, dense2]", [110, 200, 201]),
        (["dense: 100", "dense: {units: 5, from: input}"], "", [110, 15]),
        (["dense: 100", "add: [previous, previous]"], "", [110, 200]),
    ],
)
def test_what_is_alive_at_each_step(items, top, alive):
    analysis = figures(spec("10", *items, top=top), dtype="int8")
    assert (analysis.live_bytes, analysis.totals.peak_bytes) == (alive, max(alive))


def test_like_keeps_no_tensor_alive():
    text = spec("{length: 100, channels: 1}", "maxpool: 10", "maxpool: 2", "upsample: {like: input}")
    assert figures(text, dtype="int8").live_bytes == [110, 15, 105]
