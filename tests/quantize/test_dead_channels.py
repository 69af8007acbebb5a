"""A channel whose weights have decayed keeps its bias, and its layer stays on the NPU."""

import numpy as np
import pytest
from support.models import parse, random, reference, relative_error

# The first channels are healthy. The others have every size down to nothing.
SIZES = np.float32([1] * 16 + [*np.geomspace(3e-2, 1e-6, 10), 1e-8, 1e-12, 1e-20, 1e-30, 1e-38, 0])
BIAS = np.resize(np.float32([1.5, 0.7, -0.9]), 32)
# Far from symmetric, so that the input's zero point counts.
SAMPLES = [[np.abs(random(1, 32, 12, 12, seed=seed)) - 0.2] for seed in range(4)]
LAYERS = {
    "plain": ("y = Conv<pads=[1,1,1,1]>(x, w, b)", (32, 3, 3)),
    "relu": ("c = Conv(x, w, b)  y = Relu(c)", (32, 1, 1)),
    "silu": ("c = Conv(x, w, b)  s = Sigmoid(c)  y = Mul(c, s)", (32, 1, 1)),
    "tanh": ("c = Conv(x, w, b)  y = Tanh(c)", (32, 1, 1)),
    "depthwise": ("y = Conv<group=32, pads=[1,1,1,1]>(x, w, b)", (1, 3, 3)),
    "residual": ("c = Conv(x, w, b)  a = Add(c, x)  y = Conv(a, same)", (32, 1, 1)),
    "gemm": ("f = Flatten<axis=2>(x)  y = Gemm<transB=1>(f, w, b)", (144,)),
}


def layer(name, sizes=SIZES, bias=BIAS):
    nodes, shape = LAYERS[name]
    weights = (random(32, *shape, scale=np.prod(shape) ** -0.5).T * sizes).T
    same = np.eye(32, dtype=np.float32)[:, :, None, None]
    result = "float[?,?] y" if name == "gemm" else "float[?,?,?,?] y"
    return parse(f"(float[1,32,12,12] x) => ({result}) {{ {nodes} }}", w=weights, b=bias, same=same)


def run(work, target, inputs, on_npu=True):
    if target == "rk3588":
        devices = {step["device"] for step in work.inspect()["layers"] if step["macs"]}
        assert devices == {"npu" if on_npu else "cpu"}
    return work.run(inputs, "--device", "sim" if target == "rk3588" else "cpu")[0]


def worst_channel(actual, expected):
    """The largest RMS error of a channel, in 255ths of the whole result's span."""
    difference = np.moveaxis(actual - expected, 1, 0).reshape(actual.shape[1], -1)
    return np.sqrt(np.mean(difference**2, axis=1)).max() / np.ptp(expected) * 255


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("target", "precision"), [("rk3588", "int8"), ("rk3588", "fp16"), ("cpu", "int8")]
)
def test_calibrated(work, name, target, precision):
    model = layer(name)
    work.compile(model, *work.calibration(SAMPLES), "--precision", precision, target=target)
    actual, expected = run(work, target, SAMPLES[0]), reference(model, SAMPLES[0])[0]
    assert worst_channel(actual, expected) < 2


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
@pytest.mark.parametrize("form", ["QDQ", "QLinearConv"])
@pytest.mark.parametrize("groups", [1, 32])
def test_given_scales(work, target, form, groups):
    step, scales = np.float32(0.02), np.float32(0.002) * np.maximum(SIZES, np.float32(1e-38))
    attributes = f"<group={groups}, pads=[1,1,1,1]>"
    nodes = {
        "QDQ": f"""r = DequantizeLinear(q, sx, zx)  v = DequantizeLinear<axis=0>(w, sw, zw)
            a = DequantizeLinear<axis=0>(b, sb)  c = Conv{attributes}(r, v, a)
            p = QuantizeLinear(c, sy, zy)""",
        "QLinearConv": f"p = QLinearConv{attributes}(q, sx, zx, w, sw, zw, sy, zy, b)",
    }[form]
    model = parse(
        f"""(float[1,32,12,12] x) => (float[?,?,?,?] y) {{
            q = QuantizeLinear(x, sx, zx)  {nodes}  y = DequantizeLinear(p, sy, zy) }}""",
        w=np.random.default_rng(0).integers(-127, 128, (32, 32 // groups, 3, 3), np.int8),
        b=np.clip(BIAS / np.float64(scales) / step, -2e9, 2e9).astype(np.int32),
        sx=step,
        zx=np.uint8(10),
        sw=scales,
        zw=np.zeros(32, np.int8),
        sb=scales * step,
        sy=np.float32(0.043),
        zy=np.uint8(120),
    )
    work.compile(model, target=target)
    difference = run(work, target, SAMPLES[0]) - reference(model, SAMPLES[0])[0]
    assert np.abs(difference).max() < 1.01 * 0.043 and np.mean(difference != 0) < 0.02


@pytest.mark.parametrize(
    ("sizes", "bias"),
    [
        (SIZES * 0, BIAS),
        (SIZES * 1e-20, -np.abs(BIAS) * 50),
        (SIZES, np.where(SIZES == 0, np.float32(-1e9), BIAS)),
    ],
    ids=["no weights", "all off", "one switched off by its bias"],
)
def test_constant_channels(work, sizes, bias):
    model = layer("relu", sizes, bias)
    work.compile(model, *work.calibration(SAMPLES), target="rk3588")
    actual, expected = run(work, "rk3588", SAMPLES[0]), reference(model, SAMPLES[0])[0]
    assert relative_error(actual, expected) < 0.02


@pytest.mark.parametrize(("size", "on_npu"), [(1e4, True), (1e6, False)])
def test_live_channels_beside_a_huge_one_that_is_off(work, size, on_npu):
    weights = random(32, 32, 3, 3, scale=0.06)
    weights[0] = -np.abs(weights[0]) * size
    model = parse(
        "(float[1,32,12,12] x) => (float[?,?,?,?] y) { c = Conv(x, w, b)  y = Relu(c) }",
        w=weights,
        b=BIAS,
    )
    work.compile(model, *work.calibration(SAMPLES), target="rk3588")
    actual = run(work, "rk3588", SAMPLES[0], on_npu)
    assert relative_error(actual, reference(model, SAMPLES[0])[0]) < 0.02
