"""What lies between convolutions stays on the NPU, and the estimate counts the whole frame."""

import os

import numpy as np
import pytest
from support.models import parse, random, reference, relative_error
from support.npu_patterns import PATTERNS, SHAPE, Network, between_layers, random_chain, transformer

X = random(*SHAPE)
SIMULATED = ("--device", "sim")


def build(work, model, precision, x=X, *flags):
    samples = (*work.calibration([[x]]), "--quick", "--pure-int8") if precision == "int8" else ()
    work.compile(model, *samples, *flags, target="rk3588")
    return work.inspect()


def check_results(work, model, precision, x=X, slack=1):
    (simulated,), (twin,) = work.run([x], *SIMULATED), work.run([x], "--device", "cpu")
    assert relative_error(simulated, twin) <= (0 if precision == "int8" else 0.002)
    error = relative_error(simulated, reference(model, [x])[0])
    assert error < slack * (0.06 if precision == "int8" else 0.004)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_runs_in_one_piece(work, pattern, precision):
    model = between_layers(pattern)
    report = build(work, model, precision)
    assert (report["npu_runs"], report["npu_mac_share"]) == (1, 1)
    check_results(work, model, precision)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("KNAPPER_RANDOM_CHAINS", "30"))))
def test_patterns_that_follow_each_other(work, seed, precision):
    model = random_chain(seed)
    assert build(work, model, precision, X, "--cores", 1 + seed % 3)["npu_runs"] == 1
    check_results(work, model, precision, slack=3)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_patches_of_an_image_become_channels(work, precision):
    model = parse(
        "(float[1,3,128,128] x) => (float[?,?,?,?] y) { y = Conv<strides=[16,16]>(x, w) }",
        w=random(96, 3, 16, 16) * np.geomspace(1e-4, 1, 96, dtype=np.float32).reshape(-1, 1, 1, 1),
    )
    pixels = np.random.default_rng(0).integers(0, 256, (1, 128, 128, 3), np.uint8)
    report = build(work, model, precision, pixels, "--mean", "90,120,140", "--std", "50,60,70")
    assert report["npu_mac_share"] == 1
    x = ((pixels - [90, 120, 140]) / [50, 60, 70]).transpose(0, 3, 1, 2).astype(np.float32)
    assert relative_error(work.run([pixels], *SIMULATED)[0], reference(model, [x])[0]) < 0.05


@pytest.mark.parametrize("precision", ["int8", "fp16"])
@pytest.mark.parametrize("flag", ["--proven-only", "--no-optimize"])
@pytest.mark.parametrize(
    "pattern", ["odd split", "prelu", "pyramid", "bilinear", "dilated", "Gelu"]
)
def test_the_careful_builds_are_right_too(work, pattern, flag, precision):
    model = between_layers(pattern)
    build(work, model, precision, X, flag)
    check_results(work, model, precision)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
@pytest.mark.parametrize(("pattern", "sums"), [("bottlenecks", 0), ("split", 1), ("pyramid", 0)])
def test_sums_go_into_the_weights_behind_them(work, pattern, sums, precision):
    build(work, between_layers(pattern), precision)
    operations = work.operations()
    assert operations.count("Add") == sums
    assert pattern != "bottlenecks" or "Concat" not in operations


def test_a_dense_block_neither_copies_nor_rescales(work):
    build(work, between_layers("dense block"), "int8")
    assert not {"Concat", "Lookup"} & set(work.operations())


def test_an_fp16_exports_pixels_go_straight_to_the_npu(work):
    model = parse(
        """(float[1,3,32,32] x) => (float16[?,?,?,?] y) {
            h = Cast<to=10>(x)  y = Conv<strides=[2,2], pads=[1,1,1,1]>(h, w) }""",
        w=random(16, 3, 3, 3).astype(np.float16),
    )
    pixels = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    layers = build(work, model, "int8", pixels, "--std", 255)["layers"]
    assert [layer["device"] for layer in layers[:2]] == ["cpu", "npu"]
    x = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    assert relative_error(work.run([pixels], *SIMULATED)[0], reference(model, [x])[0]) < 0.02


def test_attention_with_its_weights_on_the_right(work):
    """As YOLO's has them."""
    n, shape = Network(), (1, 32, 30, 30)
    q, k, v = (n.reshape(n.conv("x", 64), 2, 32, 900) for _ in range(3))
    p = n.node("Softmax", n.node("MatMul", n.node("Transpose<perm=[0,2,1]>", q), k))
    mixed = n.node("MatMul", v, n.node("Transpose<perm=[0,2,1]>", p))
    model, x = n.model(n.reshape(mixed, 1, 64, 30, 30), shape), random(*shape, scale=0.5)
    assert build(work, model, "fp16", x)["npu_mac_share"] == 1
    check_results(work, model, "fp16", x)


def test_a_ranges_file_brings_back_the_form_of_its_sums(work):
    model, path = between_layers("bottlenecks"), work.folder / "ranges.yaml"
    build(work, model, "int8", X, "--save-ranges", path)
    blob = work.blob.read_bytes()
    assert work.compile(model, "--load-ranges", path, target="rk3588").stderr == ""
    assert work.blob.read_bytes() == blob
    assert work.compile(model, "--load-ranges", path).stderr == ""
    work.compile(model, *work.calibration([[X]]), "--quick", "--save-ranges", path)
    assert work.compile(model, "--load-ranges", path, target="rk3588").stderr == ""
    assert work.operations().count("Add") == 3
    check_results(work, model, "int8")


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_head_of_two_transposed_layers_leaves_the_spreading_to_the_cpu(work, precision):
    n = Network()
    spread = n.node("Relu", n.transposed(n.conv("x", 24, 3), 24, 2, 2))
    model = n.model(n.node("Sigmoid", n.transposed(spread, 1, 2, 2)))
    layers = build(work, model, precision)["layers"]
    assert [layer["device"] for layer in layers].count("npu") == 3
    check_results(work, model, precision)


def test_a_deep_dilated_fp16_layer_is_a_sum_of_parts(work):
    n = Network()
    model = n.model(n.conv(n.conv("x", 1024), 32, 3, dilation=18))
    assert build(work, model, "fp16")["npu_runs"] == 1
    check_results(work, model, "fp16")


@pytest.mark.parametrize("spelled_out", [False, True])
@pytest.mark.parametrize(("tokens", "width", "runs"), [(20, 192, 6), (301, 128, 8), (301, 144, 8)])
def test_a_transformer_block_takes_at_most_four_runs(work, tokens, width, runs, spelled_out):
    model = transformer(tokens, width, spelled_out=spelled_out, mask=np.zeros((tokens, tokens)))
    x = random(1, tokens, width)
    report = build(work, model, "fp16", x)
    assert report["npu_runs"] == runs
    products = {layer["device"] for layer in report["layers"] if layer["operation"] == "MatMul"}
    assert products == {"npu" if runs == 8 else "cpu"}
    operations = work.operations()
    assert operations.count("Normalize") == 4 and not {"Select", "Div", "Gelu"} & set(operations)
    check_results(work, model, "fp16", x)


@pytest.mark.parametrize("target", ["rk3588", "cpu"])
@pytest.mark.parametrize("tokens", [20, 301])
def test_a_row_that_the_mask_hides_whole_gives_zeros(work, tokens, target):
    mask = np.where(np.tri(tokens, k=-1) == 1, 0, -np.inf)
    model, x = transformer(tokens, 128, blocks=1, mask=mask), random(1, tokens, 128)
    work.compile(model, target=target)
    assert relative_error(work.run([x])[0], reference(model, [x])[0]) < 0.004


def test_the_share_counts_products_on_the_cpu(work):
    tokens, width = 20, 192
    report = build(work, transformer(tokens, width), "fp16")
    dense, attention = 8 * tokens * width**2, 2 * tokens**2 * width
    assert report["npu_mac_share"] == pytest.approx(dense / (dense + attention), abs=1e-3)


def test_the_estimate_has_every_part_of_the_frame(work):
    n = Network()
    waves = n.node("Sin", n.conv("x", 256, 3))
    report = build(work, n.model(n.node("Cos", n.conv(waves, 64, 3))), "fp16")
    times = report["estimate"]
    frame = times.pop("frame_ms")
    assert set(times) == {"npu_ms", "crossing_ms", "cpu_ms", "tail_ms"} and min(times.values()) > 0
    assert frame == pytest.approx(sum(times.values()), rel=1e-3)
    devices = "".join(layer["device"][0] for layer in report["layers"])
    assert report["npu_runs"] == devices.count("cn") == 2
    # The sine has four times the cosine's values.
    assert 3 < times["cpu_ms"] / times["tail_ms"] < 6
    assert all(layer["cpu_reason"] for layer in report["layers"] if layer["device"] == "cpu")


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_three_cores_share_a_frame_where_that_pays(work, precision):
    n, shape = Network(), (1, 32, 90, 80)
    y = PATTERNS["pyramid"](n, PATTERNS["bottlenecks"](n, "x"))
    model, x = n.model(y, shape), random(*shape)
    alone = build(work, model, precision, x)["estimate"]["frame_ms"]
    (expected,) = work.run([x], *SIMULATED)
    assert build(work, model, precision, x, "--cores", 3)["estimate"]["frame_ms"] < 0.85 * alone
    assert np.array_equal(work.run([x], *SIMULATED)[0], expected)


@pytest.mark.parametrize(
    ("flags", "target", "message"),
    [
        (("--cores", 2), "cpu", "the target is cpu"),
        (("--cores", 2, "--proven-only"), "rk3588", "not proven"),
    ],
)
def test_cores_that_cannot_be_used_are_refused(work, flags, target, message):
    assert message in work.refusal(between_layers("Add"), *flags, target=target)
