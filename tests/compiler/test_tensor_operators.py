"""What ONNX's node tests leave out: older opsets, rare attributes, run-time values, bad input."""

import numpy as np
import pytest
from support.commands import command
from support.models import assert_close, model_of, random, reference


def check(work, *arguments, **options):
    model, inputs = model_of(*arguments, **options)
    work.compile(model)
    assert_close(work.run(inputs), reference(model, inputs))


def longs(*values):
    return np.array(values, np.int64)


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent_inputs(operator, directions):
    width = GATES[operator] * 6
    inputs = [
        random(5, 3, 4),
        random(directions, width, 4, scale=0.5),
        random(directions, width, 6, scale=0.5),
        random(directions, 2 * width),
        np.array([5, 2, 0], np.int32),
        random(directions, 3, 6),
    ]
    if operator == "LSTM":
        inputs += [random(directions, 3, 6, seed=1), random(directions, 18)]
    return inputs


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_recurrent_directions_with_lengths(work, operator, direction):
    inputs = recurrent_inputs(operator, 2 if direction == "bidirectional" else 1)
    outputs = 3 if operator == "LSTM" else 2
    check(work, operator, inputs, outputs, constants=(1, 2, 3), hidden_size=6, direction=direction)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.4}),
        ("LSTM", {"clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu"], "clip": 0.7}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Softsign", "ScaledTanh"],
                "activation_alpha": [0.3, 1.5],
                "activation_beta": [0.4, 0.7],
            },
        ),
    ],
)
def test_recurrent_attributes(work, operator, attributes):
    check(work, operator, recurrent_inputs(operator, 1), 2, hidden_size=6, **attributes)


X = random(2, 6, 3, 70)
AFFINE = [random(70), random(70, seed=1)]
WHOLE = (X * 50).astype(np.int32)
CASES = [
    ("ReduceSum", [X], {"opset": 11, "axes": [0, 2], "keepdims": 0}),
    ("ReduceMean", [WHOLE], {"axes": [1, -1]}),
    ("ReduceProd", [X], {"axes": [1]}),
    ("ReduceMin", [WHOLE], {"axes": [2]}),
    ("ReduceLogSumExp", [X * 100], {"axes": [3]}),
    ("Hardmax", [X], {"opset": 11, "axis": 2}),
    ("TopK", [X], {"opset": 9, "outputs": 2, "k": 4, "axis": 1}),
    ("TopK", [WHOLE // 40, longs(9)], {"outputs": 2, "constants": [1], "largest": 0}),
    ("CumSum", [X, np.array(-3)], {"reverse": 1, "exclusive": 1}),
    ("Abs", [WHOLE], {}),
    ("Neg", [WHOLE.astype(np.int8)], {}),
    ("Sign", [WHOLE], {}),
    ("LRN", [X], {"size": 5, "alpha": 0.5}),
    ("LayerNormalization", [X, *AFFINE], {}),
    ("GroupNormalization", [X, random(3), random(3, seed=1)], {"opset": 18, "num_groups": 3}),
    ("GatherElements", [X, WHOLE[:1, :4, :, :9] % 6 - 3], {"axis": 2}),
    ("GatherND", [X, longs([[5, -1], [0, 1]], [[-6, 2], [3, 0]])], {"batch_dims": 1}),
    ("com.microsoft.Gelu", [X], {}),
    ("com.microsoft.QuickGelu", [X], {}),
    ("com.microsoft.FastGelu", [X, AFFINE[0]], {}),
    ("com.microsoft.BiasGelu", [X, AFFINE[0]], {}),
    ("com.microsoft.SkipLayerNormalization", [X[0], X[1], *AFFINE, random(70, seed=2)], {}),
]


@pytest.mark.parametrize(("operator", "inputs", "options"), CASES, ids=[c[0] for c in CASES])
def test_matches_onnx_runtime(work, operator, inputs, options):
    check(work, operator, inputs, **options)


def test_normalization_survives_a_large_mean(work):
    x = X + 300
    model, inputs = model_of("LayerNormalization", [x, *AFFINE])
    work.compile(model)
    exact = x.astype(np.float64)
    exact = (exact - exact.mean(-1, keepdims=True)) / np.sqrt(exact.var(-1, keepdims=True) + 1e-5)
    assert_close(work.run(inputs), [(exact * AFFINE[0] + AFFINE[1]).astype(np.float32)])


def test_unsigned_values_keep_their_order(work):
    x = np.array([3, 2**63 + 5, 2**63 - 1, 2**64 - 1, 0], np.uint64)
    model, inputs = model_of("TopK", [x, longs(3)], 2, constants=[1])
    work.compile(model)
    values, places = work.run(inputs)
    assert values.tolist() == sorted(x.tolist(), reverse=True)[:3]
    assert x[places].tolist() == values.tolist()


@pytest.mark.parametrize(
    ("operator", "inputs"),
    [
        ("GatherND", [random(4, 3), longs([0, 3])]),
        ("ScatterND", [random(4, 3), longs([0, 3]), random(1)]),
        ("GatherElements", [random(3, 4), longs([3])]),
        ("ScatterElements", [random(3, 4), longs([3]), random(1, 1)]),
    ],
)
def test_an_index_outside_its_axis_fails_the_run(work, operator, inputs):
    model, fed = model_of(operator, inputs)
    work.compile(model)
    result = command("knapper-run", work.blob, *work.save(fed), "-o", work.folder / "out", status=1)
    assert "index 3 is outside a dimension of size 3" in result.stderr


@pytest.mark.parametrize(
    ("operator", "inputs", "options", "cause"),
    [
        ("TopK", [random(3), longs(4)], {"constants": [1]}, "asks for 4 of 3"),
        ("ArgMax", [random(0, 2)], {}, "axis is empty"),
        ("Tile", [random(2, 2), longs(2)], {"constants": [1]}, "1 repeats for shape 2x2"),
        ("DepthToSpace", [X], {"blocksize": 2}, "6 channels do not fill"),
        ("GatherND", [random(3), longs([0, 0])], {}, "do not fit its data"),
        ("Trilu", [random(3)], {}, "at least 2 dimension"),
        ("GRU", recurrent_inputs("RNN", 1), {}, "instead of"),
        ("RNN", recurrent_inputs("RNN", 1), {"activations": ["Cube"]}, "'cube' is unknown"),
        ("Dropout", [X, np.float32(0.5), np.True_], {"constants": [1, 2]}, "training mode"),
    ],
)
def test_refusals_name_the_cause(work, operator, inputs, options, cause):
    assert cause in work.refusal(model_of(operator, inputs, **options)[0])
