"""`knapper simplify`, and `knapper inspect` on an ONNX file."""

import json

import numpy as np
import onnx
import pytest
from support.commands import command
from support.importing import check, operators, simplify
from support.models import assert_close, parse, random, reference

FLATTEN = """(float[N, 2, W] x) => (float[N, M] y) {
    shape = Shape (x) batch = Gather (shape, first) target = Concat <axis = 0> (batch, rest)
    positive = Relu (x) unused = Neg (x) y = Reshape (positive, target) }"""


def flatten(opset=13):
    return parse(FLATTEN, opset, first=np.int64([0]), rest=np.int64([-1]))


def dims(info):
    return [dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 18, 20, 22, 23, 24])
def test_simplify_folds_and_annotates(work, opset):
    model = flatten(opset)
    model.ir_version = 12
    simple = check(work, model, [random(3, 2, 5)], flags=["--input-shape", "x=3x2x5"])
    assert operators(simple) == ["Relu", "Reshape"]
    shapes = {info.name: dims(info) for info in (*simple.graph.value_info, *simple.graph.output)}
    assert shapes == {"positive": [3, 2, 5], "y": [3, 10]}
    assert simple.ir_version == onnx.helper.find_min_ir_version_for(simple.opset_import)


def test_simplify_cuts(work):
    simple = simplify(work, flatten(), "--input-shape", "x=1x2x5", "--output", "unused")
    assert_close(reference(simple, [random(1, 2, 5)]), [-random(1, 2, 5)])


def test_simplify_keeps_outputs_that_are_inputs_or_constants(work):
    text = """(float[2] x) => (float[2] x, float[2] w, float[2] same, float[2] folded) {
        same = Identity (x) folded = Neg (w) }"""
    simple = check(work, parse(text, w=random(2)), [random(2, seed=1)])
    assert [info.name for info in simple.graph.output] == ["x", "w", "same", "folded"]


def test_simplify_keeps_quantised_weights(work):
    text = "(float[2] x) => (float[2] y) { w = DequantizeLinear (q, scale) y = Mul (x, w) }"
    model = parse(text, q=np.int8([3, -4]), scale=np.float32(0.5))
    assert operators(check(work, model, [random(2)])) == ["DequantizeLinear", "Mul"]


def test_inspect_a_model_that_cannot_be_compiled(work):
    text = "(float[N, 3] x) => (float[N, 3] y) { a = Relu (x) b = Mystery (a) y = Relu (b) }"
    path = work.path_of(parse(text))
    report = json.loads(command("knapper", "inspect", path, "--json").stdout)
    assert (report["ir_version"], report["opsets"]["ai.onnx"]) == (8, 13)
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": "[N]x3"}]
    assert report["operators"] == {"Mystery": 1, "Relu": 2}
    assert report["unsupported"] == [{"name": "b", "operator": "Mystery", "opset": 13}]
    assert "node 'b' (Mystery), opset 13" in command("knapper", "inspect", path).stdout


def test_inspect_shows_the_flag_that_a_model_needs(work):
    assert "--input-shape x=" in command("knapper", "inspect", work.path_of(flatten())).stdout


def test_simplify_keeps_an_input_that_the_operator_ignores(work):
    text = "(float[1, 1, 2, 2] x) => (float[1, 1, 4, 4] y) { y = Resize (x, roi, scales) }"
    model = parse(text, 11, roi=np.float32([]), scales=np.float32([1, 1, 2, 2]))
    check(work, model, [random(1, 1, 2, 2)])
