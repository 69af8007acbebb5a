"""No integer stands for a NaN, so one that would be quantised is an error."""

import os

import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference, relative_error

X = random(1, 5, 7, 7)
HEAD = "(float[1,5,7,7] other, float[1,5,7,7] x) => (float[?,?,?,?] y, float[?,?,?,?] z)"
WEIGHTS = {"u": random(5, 5, 1, 1), "v": random(5, 5, 3, 3)}


def model_of(nodes, **constants):
    return parse(f"{HEAD} {{ {nodes}  z = Neg(other) }}", **WEIGHTS, **constants)


def spoiled(index, value=np.nan):
    x = X.copy()
    x.flat[index] = value
    return x


def refusal(work, x, *flags, **options):
    arguments = (work.blob, *work.save([X, x]), "-o", work.folder / "out", *flags)
    said = command("knapper-run", *arguments, status=1, **options).stderr
    assert not (work.folder / "out" / "output_0.npy").exists()
    return said


@pytest.mark.parametrize(("target", "device"), [("cpu", "cpu"), ("rk3588", "sim")])
@pytest.mark.parametrize("first", ["int8", "fp16", "fp32"])
def test_a_nan_in_an_input_is_named(work, target, device, first):
    model = model_of("c = Conv(x, u)  a = Relu(c)  y = Conv(a, v)")
    model.graph.node[0].name = "first"
    flags = (*work.calibration([[X, X]]), f"--layer-precision=first={first}")
    work.compile(model, *flags, target=target)
    for index, environment in [(0, {}), (X.size - 1, {}), (100, {"KNAPPER_ISA": "scalar"})]:
        said = refusal(work, spoiled(index), "--device", device, env=os.environ | environment)
        assert f"input 'x' holds a NaN at element {index}," in said


@pytest.mark.parametrize(
    "quantizing",
    [
        "q = QuantizeLinear(x, s, zero)  d = DequantizeLinear(q, s, zero)",
        "q = QuantizeLinear(x, each, zeros)  d = DequantizeLinear(q, each, zeros)",
        "q, t, o = DynamicQuantizeLinear(x)  d = DequantizeLinear(q, t, o)",
    ],
)
def test_models_that_come_quantised(work, quantizing):
    scales = {"s": np.float32(0.03), "each": np.float32([0.03, 0.04, 0.05, 0.03, 0.02])}
    zeros = {"zero": np.uint8(128), "zeros": np.full(5, 128, np.uint8)}
    work.compile(model_of(f"{quantizing}  y = Conv(d, u)", **scales, **zeros))
    assert "input 'x' holds a NaN" in refusal(work, spoiled(9))
    work.run([X, X])


def test_a_nan_that_a_float_layer_makes(work):
    model = model_of("r = Sqrt(x)  y = Conv(r, u)")
    work.compile(model, *work.calibration([[X, abs(X)]]))
    assert "cannot quantise a NaN that the float layers" in refusal(work, X)


def test_what_is_no_fault_still_runs(work):
    """A NaN that the model removes, an infinity, and 0 / 0 in the lanes past the last channel."""
    model = model_of(
        """bad = IsNaN(x)  clean = Where(bad, one, x)  c = Conv(clean, u)
           size = Abs(c)  sign = Div(c, size)  y = Conv(sign, v)""",
        one=np.float32(1),
    )
    model.graph.node[2].name = "first"
    work.compile(model, *work.calibration([[X, X]]), "--layer-precision=first=fp32")
    inputs = [X, spoiled(3)]
    assert relative_error(work.run(inputs)[0], reference(model, inputs)[0]) < 0.03
    work.compile(model_of("y = Conv(x, u)"), *work.calibration([[X, X]]))
    assert np.isfinite(work.run([X, spoiled(3, np.inf)])[0]).all()
