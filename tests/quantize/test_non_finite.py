"""NaN and infinity are blamed on the weight, the sample or the node that they come from."""

import numpy as np
import pytest
from support.models import parse, random

X = random(1, 8, 6, 6)
CONSTANTS = {
    "kernel": random(8, 8, 1, 1),
    "bias": random(8),
    "gamma": random(8, seed=1),
    "beta": random(8, seed=2),
    "mean": random(8, seed=3),
    "variance": np.ones(8, np.float32),
    "slope": random(8, 1, 1),
    "stored": random(8, 8, 1, 1, seed=1).astype(np.float16),
    "matrix": random(4, 288),
}


def network(**changes):
    model = parse(
        """(float[1,8,6,6] x) => (float[1,4] y) {
            conv = Conv(x, kernel, bias)  r = Relu(conv)
            wide = Cast<to=1>(stored)  second = Conv(r, wide)
            norm = BatchNormalization(second, gamma, beta, mean, variance)
            leak = PRelu(norm, slope)  f = Flatten(leak)  y = Gemm<transB=1>(f, matrix) }""",
        **(CONSTANTS | changes),
    )
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def spoilt(array, value):
    array = array.copy()
    array.flat[3] = value
    return array


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("weight", "node"),
    [
        ("kernel", "conv"),
        ("bias", "conv"),
        ("stored", "second"),
        ("gamma", "norm"),
        ("mean", "norm"),
        ("slope", "leak"),
        ("matrix", "y"),
    ],
)
def test_a_weight_is_named(work, weight, node, value):
    model = network(**{weight: spoilt(CONSTANTS[weight], value)})
    said = work.refusal(model, *work.calibration([[X]])).split("error:")[1]
    assert f"node '{node}': its weight '{weight}' holds NaN or infinity" in said
    assert "sample" not in said


def test_a_constant_that_goes_wrong_is_blamed_on_its_node(work):
    model = network(variance=spoilt(CONSTANTS["variance"], -1))
    assert "node 'norm': a constant computed" in work.refusal(model, *work.calibration([[X]]))


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_sample_is_named(work, value, word):
    flags = work.calibration([[X], [spoilt(X, value)]])
    assert f"sample_1_0.npy: the sample holds {word}" in work.refusal(network(), *flags)


def test_a_node_is_named_and_a_mask_is_allowed(work):
    def model(nodes):
        text = f"(float[1,8,6,6] x) => (float[?,?,?,?] y) {{ {nodes}  y = Conv(a, kernel) }}"
        built = parse(text, mask=spoilt(0 * X, -np.inf), kernel=CONSTANTS["kernel"])
        built.graph.node[0].name = "first"
        return built

    flags = work.calibration([[X]])
    said = work.refusal(model("s = Sqrt(x)  a = Neg(s)"), *flags)
    assert "node 'first' makes NaN" in said and "sample_0_0.npy" in said
    work.compile(model("m = Add(x, mask)  a = Softmax(m)"), *flags)
    assert np.isfinite(work.run([X])[0]).all()
