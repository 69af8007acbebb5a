"""Whole models for the NPU: the simulator against the twins, and both against ONNX Runtime."""

import cv2
import numpy as np
import pytest
from support.commands import DEMO, YOLO_FLAGS, command
from support.models import parse, random, reference, relative_error
from support.zoo import ZooModel

SIMULATED = ("--device", "sim")
X = random(1, 24, 10, 12)


def run_both(work, inputs):
    simulated, twin = work.run(inputs, *SIMULATED), work.run(inputs, "--device", "cpu")
    assert [array.tobytes() for array in simulated] == [array.tobytes() for array in twin]
    return simulated


def devices(work):
    return {layer["operation"]: layer["device"] for layer in work.inspect()["layers"]}


@pytest.mark.parametrize(
    ("name", "share", "flags"),
    [
        ("yolov5n", 0.99, ()),
        ("yolov5n", 0.99, ("--proven-only",)),
        ("yolov5-focus-random", 0.99, ()),
        ("yolox-nano", 0.95, ()),
        ("mobilenet-v1-025", 0.95, ()),
        ("yunet", 0.95, ()),
    ],
)
def test_int8_models(work, data, name, share, flags):
    model = ZooModel(data, name)
    calibration = (*work.calibration([model.pixels()]), "--pure-int8")
    work.compile(model.path, *model.image_flags(), *calibration, *flags, target="rk3588")
    assert work.inspect()["npu_mac_share"] >= share
    outputs = run_both(work, model.pixels())
    expected = reference(model.path, model.floats())[0]
    # The NPU's arithmetic must cost about what the CPU's does. Unfused, it rounds twice a layer.
    work.compile(model.path, *model.image_flags(), *calibration, target="cpu")
    allowed = (2 if flags else 1.5) * relative_error(work.run(model.pixels())[0], expected)
    assert relative_error(outputs[0], expected) < allowed < 1


def test_the_estimate_for_yolov5n(work, data):
    model = ZooModel(data, "yolov5n")
    calibration = ("--calibration", model.picture)
    summary = work.compile(model.path, *YOLO_FLAGS, *calibration, target="rk3588").stdout
    assert "estimate" in summary and "in 1 run" in summary
    assert 9 < work.inspect()["estimated_npu_ms"] <= 11


def objects(rows):
    scores = rows[:, 4] * rows[:, 5:].max(axis=1)
    boxes = np.concatenate([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]], axis=1)
    labels = rows[:, 5:].argmax(axis=1)
    kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), labels.tolist(), 0.25, 0.45)
    return sorted((labels[index], *boxes[index]) for index in kept)


def test_fp16_yolov5n_finds_the_same_objects(work, data):
    model = ZooModel(data, "yolov5n")
    picture = cv2.resize(cv2.imread(str(model.picture)), (480, 640))[:, :, ::-1]
    pixels = np.pad(picture, ((0, 0), (80, 80), (0, 0)), constant_values=114)[None]
    work.compile(model.path, *YOLO_FLAGS, target="rk3588")
    assert work.inspect()["npu_mac_share"] >= 0.99
    floats = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    expected = objects(reference(model.path, [floats])[0][0])
    assert [found[0] for found in expected] == [0, 0, 0, 5]
    np.testing.assert_allclose(objects(work.run([pixels], *SIMULATED)[0][0]), expected, atol=1)


@pytest.mark.parametrize("size", [0.01, 1, 30])
@pytest.mark.parametrize(
    "tail",
    [
        "y = Relu(c)",
        "y = Clip(c, low, high)",
        "y = LeakyRelu<alpha=0.1>(c)",
        "y = HardSwish(c)",
        "y = Tanh(c)",
        "s = Sigmoid(c) y = Mul(c, s)",
        "a = Add(c, first) y = Relu(a)",
        "r = Relu(c) y = Add(r, first)",
    ],
)
@pytest.mark.parametrize("target", ["rk3588", "cpu"])
def test_the_integer_arithmetic_follows_the_float_model(work, target, tail, size):
    model = parse(
        f"""(float[1,24,10,12] x) => (float[?,?,?,?] z) {{
            first = Conv(x, a1)  c = Conv<pads=[1,1,1,1]>(first, w)  {tail}  z = Conv(y, a2) }}""",
        opset=14,
        a1=random(24, 24, 1, 1, scale=0.2 * size),
        a2=random(24, 24, 1, 1, seed=1),
        w=random(24, 24, 3, 3, scale=0.07),
        low=np.float32(-size),
        high=np.float32(2 * size),
    )
    work.compile(model, *work.calibration([[X]]), "--pure-int8", target=target)
    (actual,) = run_both(work, [X]) if target == "rk3588" else work.run([X])
    assert work.inspect()["npu_mac_share"] == (target == "rk3588")
    steep = size == 30 and "Tanh" in tail  # it magnifies the error of its input
    assert relative_error(actual, reference(model, [X])[0]) < (0.15 if steep else 0.04)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_dense_layers(work, precision):
    model = parse(
        """(float[5,70] x) => (float[5,9] y) {
            g = Gemm<transB=1>(x, w1, b)  r = Relu(g)  y = MatMul(r, w2) }""",
        w1=random(40, 70, scale=0.1),
        b=random(40),
        w2=random(40, 9),
    )
    x = random(5, 70)
    work.compile(model, "--precision", precision, *work.calibration([[x]]), target="rk3588")
    assert devices(work)["Conv 1x1 + Clip"] == devices(work)["Conv 1x1"] == "npu"
    error = relative_error(work.run([x], *SIMULATED)[0], reference(model, [x])[0])
    assert error < (0.03 if precision == "int8" else 0.002)


def test_a_layer_past_a_limit_stays_on_the_cpu_and_says_why(work):
    model = parse(
        "(float[1,24,10,12] x) => (float[?,?,?,?] y) { y = Conv<strides=[8,8]>(x, w) }",
        w=random(8, 24, 1, 1),
    )
    assert (
        "strides up to 7" in work.compile(model, *work.calibration([[X]]), target="rk3588").stdout
    )
    assert relative_error(run_both(work, [X])[0], reference(model, [X])[0]) < 0.03


def test_a_lone_cheap_layer_does_not_cross_to_the_npu(work):
    model = parse(
        """(float[1,24,10,12] x) => (float[?,?,?,?] y) {
            a = Conv<strides=[1,8]>(x, w)  p = MaxPool<kernel_shape=[2,2]>(a)
            y = Conv<strides=[8,1]>(p, w) }""",
        w=random(24, 24, 1, 1),
    )
    work.compile(model, *work.calibration([[X]]), target="rk3588")
    (pool,) = (layer for layer in work.inspect()["layers"] if layer["operation"] == "MaxPool")
    assert pool["device"] == "cpu" and "trip to the NPU" in pool["cpu_reason"]


@pytest.mark.parametrize(
    ("window", "stride", "device"),
    [(2, 1, "npu"), (2, 2, "npu"), (3, 1, "npu"), (5, 1, "npu"), (8, 2, "npu"), (2, 3, "cpu")],
)
def test_wide_pools_keep_to_what_the_chip_finishes(work, window, stride, device):
    form = f"kernel_shape=[{window},{window}], strides=[{stride},{stride}], pads=[1,1,1,1]"
    model = parse(
        "(float[1,24,9,150] x) => (float[?,?,?,?] y)"
        f"{{ a = Conv(x, w) p = MaxPool<{form}>(a) y = Conv(p, w) }}",
        w=random(24, 24, 1, 1),
    )
    x = random(1, 24, 9, 150)
    work.compile(model, *work.calibration([[x]]), target="rk3588")
    (pool,) = (layer for layer in work.inspect()["layers"] if layer["operation"] == "MaxPool")
    assert pool["device"] == device and "compile the model again" not in str(pool)
    assert relative_error(run_both(work, [x])[0], reference(model, [x])[0]) < 0.03


def test_padding_channels_never_reach_a_layers_own_output(work):
    """Side by side in the concatenation, the depthwise layer would read on into its result."""
    model = parse(
        """(float[1,24,10,12] x) => (float[?,?,?,?] y) {
            a = Conv(x, w1)  d = Conv<group=32>(a, w2)
            j = Concat<axis=1>(a, d)  y = Conv(j, w3) }""",
        w1=random(32, 24, 1, 1),
        w2=random(32, 1, 1, 1),
        w3=random(8, 64, 1, 1),
    )
    work.compile(model, *work.calibration([[X]]), target="rk3588")
    assert work.inspect()["npu_mac_share"] == 1
    assert relative_error(run_both(work, [X])[0], reference(model, [X])[0]) < 0.03


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_layers_name_the_onnx_nodes_that_they_come_from(work, precision):
    model = parse(
        """(float[1,24,10,12] x) => (float[?,?,?,?] y) {
            a = Conv(x, w)  b = Add(a, one)  c = Relu(b)
            s = Sin(c)  d = Conv(s, w)  y = Relu(d) }""",
        w=random(24, 24, 1, 1),
        one=np.float32(1),
    )
    work.compile(model, "--precision", precision, *work.calibration([[X]]), target="rk3588")
    conversions = ("Relayout", "Cast", "Quantize", "Dequantize")
    layers = [layer for layer in work.inspect()["layers"] if layer["operation"] not in conversions]
    assert [layer["onnx_nodes"] for layer in layers] == [[0, 1, 2], [3], [4, 5]]


def test_inspect_disassembles(work):
    calibration = ("--calibration", DEMO / "scene.jpg")
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS, *calibration, target="rk3588")
    listing = command("knapper", "inspect", work.blob, "--words").stdout
    assert "CONV_CON3" in listing and "CONV_Y_STRIDE" in listing


def test_the_selftest_passes_on_the_simulator():
    report = command("knapper-run", "--selftest", *SIMULATED).stdout
    assert "Every feature tried matches" in report and "no known rule" not in report
    (line,) = (line for line in report.splitlines() if "CVT_ROUND 1" in line)
    assert "away from zero" in line
