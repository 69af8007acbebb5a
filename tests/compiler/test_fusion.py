"""Each fusion happens, and keeps ONNX Runtime's result."""

import numpy as np
import pytest
from support.models import assert_close, parse, random, reference, relative_error

X = random(1, 20, 9, 11)
CONSTANTS = {
    "w": random(20, 20, 3, 3, scale=0.1),
    "b": random(20),
    "v": np.abs(random(20, seed=1)) + 0.5,
    "zero": np.float32(0),
    "half": np.float32(0.5),
    "one": np.float32(1),
    "root2": np.float32(2**0.5),
    "three": np.float32(3),
    "six": np.float32(6),
    "pads": np.array([0, 0, 1, 0, 0, 0, 2, 1]),
}
CONV = "c = Conv<pads=[1,1,1,1]>(x, w, b)"


@pytest.mark.parametrize(
    ("nodes", "operation"),
    [
        (f"{CONV} n = BatchNormalization(c, v, b, b, v) y = Relu(n)", "Conv 3x3 + Clip"),
        (f"{CONV} s = Sigmoid(c) y = Mul(s, c)", "Conv 3x3 + Silu"),
        (f"{CONV} s = Sigmoid(c) m = Mul(c, s) y = Add(x, m)", "Conv 3x3 + Silu + Add"),
        (f"{CONV} a = Add(c, x) y = Relu(a)", "Conv 3x3 + Add + Clip"),
        (
            f"{CONV} a = Add(c, three) r = Clip(a, zero, six) m = Mul(c, r) y = Div(m, six)",
            "Conv 3x3 + HardSwish",
        ),
        (
            f"{CONV} d = Div(c, root2) e = Erf(d) a = Add(e, one) m = Mul(c, a) y = Mul(m, half)",
            "Conv 3x3 + Gelu",
        ),
        ("p = Pad(x, pads) y = Conv<strides=[2,2]>(p, w)", "Conv 3x3/2"),
    ],
)
def test_one_step(work, nodes, operation):
    model = parse(f"(float[1,20,9,11] x) => (float[?,?,?,?] y) {{ {nodes} }}", **CONSTANTS)
    work.compile(model)
    assert work.operations() == ["Relayout", operation, "Relayout"]
    assert_close(work.run([X]), reference(model, [X]))


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("mean", [(127.5, 127.5, 127.5), (123.7, 116.3, 103.5)])
@pytest.mark.parametrize(("kernel", "pad", "size"), [(6, 2, 32), (3, 1, 31), (7, 3, 29), (2, 0, 9)])
def test_normalisation_and_packing_of_the_stem(work, kernel, pad, size, mean, precision):
    model = parse(
        f"""(float[1,3,{size},{size + 3}] x) => (float[?,?,?,?] y) {{
            y = Conv<strides=[2,2], pads=[{pad},{pad},{pad},{pad}]>(x, w) }}""",
        w=random(8, 3, kernel, kernel),
    )
    pixels = np.random.default_rng(0).integers(0, 256, (1, size, size + 3, 3), np.uint8)
    floats = ((pixels - np.float32(mean)) / np.float32([58, 57, 60])).transpose(0, 3, 1, 2)
    flags = ("--mean", ",".join(map(str, mean)), "--std", "58,57,60", "--precision", precision)
    work.compile(model, *flags, *work.calibration([[pixels]]))
    error = relative_error(work.run([pixels])[0], reference(model, [floats])[0])
    assert error < (1e-5 if precision == "fp32" else 0.02)
