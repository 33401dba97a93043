import json
import re
import tracemalloc

import numpy as np
import pytest

import cnncalc
from cnncalc.layers import Relu
from cnncalc.verification.backend.kernels import KERNELS
from tests.support import run

CONV = "{conv: {filters: 8, kernel: 3, padding: 1}}"
HALVED = "{relu: {name: top}}, {maxpool: 16}, {upsample: 16}, {add: {from: [top, previous]}}"


def refusal(spec, *options):
    result = run("verify", "-", *options, input=spec)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        (f"input: 100000x100000x3\nlayers: [{CONV}]", ()),
        (f"input: {{length: 2000000000, channels: 2}}\nlayers: [{CONV}]", ()),
        (f"input: 4800x6400x3\nlayers: [{CONV}, {HALVED}]", ()),
        (f"input: 500x500x3\nlayers: [{CONV}, flatten, {{dense: 100}}]", ()),
        (f"input: 64x64x3\nlayers: [{CONV}]", ("--batch", 10_000)),
        (f"input: 6400x6400x3\nlayers: [{CONV}]", ("--batch", 3)),
        ("input: 100000000\nlayers: [{dense: 10}]", ()),
        (
            "inputs: {a: 8000x8000x3, b: 4000x4000x3, c: 5}\n"
            "layers: [{maxpool: {kernel: 2, from: a}}, {add: {from: [previous, b]}}]",
            (),
        ),
        # No round size builds, but its own does.
        ("input: 37x37x3\nlayers: [{pixel_unshuffle: 37}]", ("--input", 37_000)),
    ],
)
def test_the_smaller_run_on_offer_works(spec, options):
    message = refusal(spec, "--max-memory", "16MiB", *options)
    assert "over the limit of 16.0 MiB" in message
    offer = re.search(r"try `(.*?)`", message)[1].split()
    if options[:1] == ("--input",) and "=" not in str(options[1]) and "--input" in offer:
        options = options[2:]
    assert run("verify", "-", "--max-memory", "16MiB", *options, *offer, input=spec).exit_code == 0


def test_the_refusal_comes_before_the_memory_is_spent():
    model = cnncalc.loads(f"input: 20000x20000x3\nlayers: [{CONV}]")
    tracemalloc.start()
    with pytest.raises(cnncalc.UsageError, match=r"at conv1, over the limit of 4.00 GiB; try `--input \d+x\d+`"):
        cnncalc.verify(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_no_input_is_offered_when_the_weights_are_too_large():
    message = refusal("input: 64x64x3\nlayers: [global_avgpool, {dense: 65536}, {dense: 65536}]")
    assert "the weights at dense2 alone take 16.0 GiB, so no smaller `--input` helps" in message


@pytest.mark.parametrize(
    "layer",
    [
        "conv: {filters: 1, kernel: 1, padding: 1000000000, stride: 1000000000}",
        "conv: {filters: 1, kernel: 3, dilation: 2000000000, padding: same}",
        "conv: {filters: 1, kernel: 100000, padding: same, kind: fixed}",
        "conv_transpose: {filters: 1, kernel: 3, dilation: 1000000000, padding: 1000000000}",
        "maxpool: {kernel: 2000000000, stride: 1, padding: same}",
        "lrn: 2000000000",
    ],
)
def test_a_small_output_does_not_hide_a_huge_window(layer):
    assert "no smaller `--input`" in refusal(f"input: 8x8x1\nlayers:\n- {layer}")


def test_a_run_that_fits_but_would_take_hours_is_refused():
    spec = "input: 4000x4000x1\nlayers: [{conv: {filters: 1, kernel: 1000, padding: same}}]"
    assert re.search(r"would take roughly [\d,]+ s, .* 600 s; try `--input .*`--max-seconds`", refusal(spec))


def test_more_axes_than_numpy_takes():
    def spec(axes):
        return f"layout: channels_first\ninput: 4\nlayers: [{{reshape: {[4] + [1] * (axes - 1)}}}, {{groupnorm: 2}}]"

    assert run("verify", "-", input=spec(30)).exit_code == 0
    assert "reshape1 has 31 axes, over the limit of 30" in refusal(spec(31))


def test_a_machine_with_less_memory_than_the_limit(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setitem(KERNELS, Relu, exhausted)
    assert "which this machine did not grant" in refusal("input: 4\nlayers: [relu]")


def test_a_refused_model_still_has_its_json_object():
    result = run("verify", "-", "--json", "--max-memory", "1KiB", input="input: 4\nlayers: [relu]")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["ok"], record["measured"]) == (2, False, None)
    assert "over the limit of 1.00 KiB" in record["error"]


@pytest.mark.parametrize("limit", ["lots", "0"])
def test_a_limit_that_is_no_amount(limit):
    assert "--max-memory" in refusal("input: 4\nlayers: [relu]", "--max-memory", limit)
    with pytest.raises(cnncalc.UsageError, match="max_memory"):
        cnncalc.verify(cnncalc.loads("input: 4\nlayers: [relu]"), max_memory=limit)


def test_forward_has_the_same_guard():
    huge = np.broadcast_to(np.uint8(1), (3, 50_000, 50_000))
    with pytest.raises(cnncalc.UsageError, match=r"over the limit of 4\.00 GiB"):
        cnncalc.forward(cnncalc.loads(f"input: 8x8x3\nlayers: [{CONV}]"), huge)
