"""Models from ONNX Runtime's quantiser keep their scales, and run as INT8."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from support.models import parse, random, reference

X = random(1, 8, 12, 12)
MODEL = parse(
    """(float[1,8,12,12] x) => (float[1,10] y) {
        a = Conv<pads=[1,1,1,1]>(x, w1, b)  r = Relu(a)
        c = Conv(r, w2, b)  s = Sigmoid(c)  m = Mul(c, s)
        t = Add(m, r)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(t)
        l = LeakyRelu(p)
        j = Concat<axis=1>(p, l)
        g = GlobalAveragePool(j)  f = Flatten(g)
        y = Gemm<transB=1>(f, w3, b3) }""",
    w1=random(16, 8, 3, 3, scale=0.1),
    w2=random(16, 16, 1, 1, scale=0.3),
    w3=random(10, 32),
    b=random(16),
    b3=random(10),
)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.rest = iter([{"x": X}])

    def get_next(self):
        return next(self.rest, None)


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "activations"), [("QDQ", "QInt8"), ("QDQ", "QUInt8"), ("QOperator", "QUInt8")]
)
def test_results_lie_within_a_step(work, form, activations, per_channel, target):
    path = work.folder / "quantized.onnx"
    quantization.quantize_static(
        work.path_of(MODEL),
        path,
        Samples(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=per_channel,
    )
    work.compile(path, target=target)
    assert {layer["precision"] for layer in work.inspect()["layers"] if layer["macs"]} == {"int8"}
    stored = {entry.name: entry for entry in onnx.load(path).graph.initializer}
    step = onnx.numpy_helper.to_array(stored["y_scale"])
    # Past the calibrated range too, where the model relies on saturation.
    for x in (X, 3 * X):
        actual = work.run([x], "--device", "sim" if target == "rk3588" else "cpu")[0]
        assert np.abs(actual - reference(path, [x])[0]).max() < 1.01 * step


@pytest.mark.parametrize("depth", [7, 300, 5000])
def test_integer_products_are_exact(work, depth):
    rng = np.random.default_rng(depth)
    model = parse(
        f"(uint8[3,{depth}] x) => (int32[3,5] y) {{ y = MatMulInteger(x, w, zero) }}",
        w=rng.integers(200, 256, (depth, 5), np.uint8),
        zero=np.uint8(9),
    )
    x = rng.integers(0, 256, (3, depth), np.uint8)
    work.compile(model)
    assert np.array_equal(work.run([x])[0], reference(model, [x])[0])
