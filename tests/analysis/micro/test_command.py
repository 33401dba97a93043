import json

import pytest

from tests.formats.keras import configs
from tests.formats.tflite.files import Net
from tests.formats.tflite.support import micro
from tests.support import BUNDLED, run, spec

CONV = "conv: {filters: 8, kernel: 3, padding: same}"
SMALL = spec("20x16x3", CONV, "relu", "maxpool: 2", "global_avgpool", "dense: 4")


def of_text(text, *options):
    return micro("-", *options, input=text if isinstance(text, str) else json.dumps(text))


def findings(result):
    return [(each["rule"], each["severity"]) for each in result["diagnostics"] if each["rule"].startswith("micro")]


def test_a_files_figures(tmp_path):
    net = Net((1, 20, 16, 3), name="image")
    net.reduce(net.pool(net.conv(net.x, 8, name="stem")))
    result = micro(path := net.save(tmp_path / "net.tflite"))
    assert result["totals"]["activation_bytes"] == 2560 + 960
    assert result["totals"]["flash_bytes"] == len(net.bytes())
    assert (result["peak_at"], result["exact"]) == ("stem", ["activation_bytes", "flash_bytes"])
    assert result["at_peak"] == [
        {"name": "stem", "bytes": 2560, "offset": 0},
        {"name": "image", "bytes": 960, "offset": 2560},
    ]
    assert result["operators"] == ["CONV_2D", "MAX_POOL_2D", "MEAN"]
    assert "AddConv2D(), AddMaxPool2D() and AddMean()" in result["notes"][-1]
    larger = micro(path, "--input", "40x32")
    assert (larger["totals"]["activation_bytes"], larger["exact"]) == (4 * 3520, [])
    assert micro(path, "--until", "stem")["operators"] == ["CONV_2D"]


def test_a_model_before_conversion_is_int8_at_batch_one():
    result = of_text(f"{SMALL}batch: 32\ndtype: float16")
    assert (result["totals"]["activation_bytes"], result["batch"], result["dtype"]) == (3520, 1, "int8")
    assert not result["exact"]


# The runtime's own figures for MLPerf Tiny's files.
@pytest.mark.parametrize(
    ("name", "planned", "arena", "size"),
    [
        ("ds_cnn_kws", 16_000, 24_272, 53_936),
        ("mobilenet_vww", 73_728, 103_680, 333_288),
        ("resnet8", 49_152, 55_984, 98_496),
    ],
)
def test_the_bundled_specs_agree_with_their_converted_files(name, planned, arena, size):
    totals = micro(name)["totals"]
    assert totals["activation_bytes"] == planned
    assert (totals["ram_bytes"], totals["flash_bytes"]) == (pytest.approx(arena, 0.02), pytest.approx(size, 0.12))


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec_gets_figures_or_advice(name):
    result = micro(name)
    assert result["totals"] or set(findings(result)) == {("micro-unsupported", "error")}


def test_the_largest_input_fits_and_the_next_does_not():
    result = of_text(SMALL.replace("20x16", "64x64"), "--limit", "32KiB")
    size = result["largest"]["input"][1]
    assert not result["fits"]
    assert [of_text(SMALL, "--limit", "32KiB", "--input", each)["fits"] for each in (size, size + 1)] == [True, False]


def test_flash_limits_an_input_that_a_dense_layer_grows_with():
    text = spec("32x32x1", "flatten", "dense: 100")
    result = of_text(text, "--limit", "1MiB", "--flash", "64KiB")
    assert (result["fits"], result["largest"]["input"]) == (
        False,
        [1, 24, 24],
    )  # each unit takes 576 + 28 bytes, not 625 + 28


def test_limits_allow_for_what_the_runtime_needs_while_it_starts():
    """Its 31 tensors take 32 bytes each then, and its 11 buffers 40, but the planned part has only 32."""
    text = spec("16", *["dense: 16"] * 10)
    totals = of_text(text)["totals"]
    assert totals["start_ram_bytes"] - totals["ram_bytes"] == pytest.approx(31 * 32 + 11 * 40 - 32, abs=128)
    assert [of_text(text, "--limit", totals[name])["fits"] for name in ("ram_bytes", "start_ram_bytes")] == [
        False,
        True,
    ]
    assert run("lint", "-", "--budget", f"micro_ram={totals['ram_bytes']}", input=text).exit_code == 1


def test_a_prediction_that_leaves_little_to_spare_only_may_fit():
    said = [run("memory", "ds_cnn_kws", "--for", "micro", "--flash", size).stdout for size in ("50KiB", "64KiB")]
    assert "may just fit" in said[0] and "It fits" in said[1]  # its file has 52.7 KiB


def test_a_file_keeps_its_batch_and_its_type(tmp_path):
    net = Net((4, 8, 8, 3), "float32")
    net.conv(net.x, 2)
    result = micro(net.save(tmp_path / "net.tflite"), "--input", 16)
    assert (result["batch"], result["dtype"]) == (4, "float32") and "int8" not in " ".join(result["notes"])
    assert result["totals"]["activation_bytes"] == 4 * 4 * 16 * 16 * (3 + 2)


def test_a_file_is_not_said_to_fit_at_a_size_that_its_last_pool_no_longer_covers(tmp_path):
    net = Net((1, 8, 8, 3))
    net.pool(net.conv(net.x, 4), 8, 8)
    path = net.save(tmp_path / "net.tflite")
    assert "fixed-size" in [each["rule"] for each in micro(path, "--input", 12)["diagnostics"]]
    assert micro(path, "--limit", "1MiB")["largest"]["input"] == [3, 8, 8]


def test_budgets_and_sweeps():
    assert run("lint", "ds_cnn_kws").exit_code == 0
    result = run("lint", "ds_cnn_kws", "--set", "filters=128")
    assert result.exit_code == 1 and "micro_ram" in result.output and "micro_flash" in result.output
    rows = run("sweep", "mobilenet_vww", "--over", "width=0.25,0.5", "--within", "micro_ram=128KiB", "--format", "csv")
    assert [line.split(",")[0] for line in rows.stdout.splitlines()[1:]] == ["0.25"]


@pytest.mark.parametrize(
    ("shape", "item", "advice"),
    [
        ("8x8x3", "gelu", "hardswish"),
        ("8x8x3", "mish", "hardswish"),
        ("8x8x3", "lrn", "batchnorm"),
        ("8x8x3", "math: exp", "your own code"),
        ("8x8x3", "upsample: {scale: 2, mode: cubic}", "linear"),
        ("8x8x3", "adaptive_avgpool: 3", "plain pool"),
        ("{depth: 4, height: 8, width: 8, channels: 3}", CONV, "2-D"),
        ("{length: 9, channels: 2}", "gru: 4", "lstm"),
    ],
)
def test_a_layer_that_cannot_run_is_an_error_at_its_line(shape, item, advice):
    result = of_text(spec(shape, "relu", item))
    (error,) = [each for each in result["diagnostics"] if each["severity"] == "error"]
    assert (result["totals"], error["rule"], error["line"]) == (None, "micro-unsupported", 4)
    assert advice in error["help"]


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (configs.layer("UpSampling2D", "up", size=2), [("micro-unsupported", "error")]),
        (configs.layer("UpSampling2D", "up", size=2, interpolation="bilinear"), []),
        (configs.layer("Resizing", "up", height=16, width=16, interpolation="nearest"), []),
        (configs.conv("wide", dilation_rate=2), [("micro-open-batch", "warning")]),
        (configs.layer("Dense", "mix", units=4), [("micro-unsupported", "error")]),
        (configs.layer("Softmax", "soft", axis=[1, 2]), [("micro-unsupported", "error")]),
        (configs.layer("Softmax", "soft", axis=1), []),
    ],
)
def test_traps_in_keras_3(layer, expected):
    assert findings(of_text(configs.sequential((8, 8, 3), layer))) == expected


@pytest.mark.parametrize(
    ("shape", "layer"),
    [((8, 3), configs.layer("UpSampling1D", "up", size=2)), ((8,), configs.layer("RepeatVector", "again", n=4))],
)
def test_keras_repeats_a_sequence_with_tiles_too(shape, layer):
    (error,) = of_text(configs.sequential(shape, layer))["diagnostics"]
    assert "TILE" in error["message"]


def test_a_layer_that_keras_3_converts_step_by_step_is_not_said_to_fit():
    each = configs.layer("TimeDistributed", "each", layer=configs.layer("Dense", "dense", units=4))
    result = of_text(configs.sequential((10, 30), each), "--limit", "4KiB")  # its file needs 6,880 bytes and more
    assert (findings(result), result["fits"]) == ([("micro-steps", "warning")], False)


@pytest.mark.parametrize("open_batch", [False, True])
def test_stale_shapes_put_the_figures_in_doubt(open_batch, tmp_path):
    net = Net((1, 8, 8, 3), open_batch=open_batch)
    net.dilated_in_blocks(net.x, 4)
    result = micro(net.save(tmp_path / "net.tflite"), "--limit", "1MiB")
    assert findings(result) == [("micro-stale-shapes", "warning")] * open_batch
    assert bool(result["fits"]) != open_batch
    path, limit = tmp_path / "net.tflite", "micro_ram=1MiB"
    for command in (["lint", path, "--budget", limit], ["diff", path, path, "--fail-over", limit]):
        assert run(*command).exit_code == open_batch
        assert run(*command, "--ignore", "micro-stale-shapes").exit_code == 0


def test_float_input_and_output_are_pointed_out(tmp_path):
    net = Net((1, 32, 32, 1))
    net.tensors[net.x].update(dtype="float32", scales=[])
    net.op("DEQUANTIZE", [net.reduce(net.op("QUANTIZE", [net.x]))], dtype="float32")
    (found,) = micro(net.save(tmp_path / "net.tflite"))["diagnostics"]
    assert found["rule"] == "micro-float-io" and "5.00 KiB" in found["message"] and "1.06 KiB" in found["message"]


def test_operators_fold_with_their_layers():
    assert "folded into" in run("memory", "resnet50", "--for", "micro").stdout
