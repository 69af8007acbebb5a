"""Odd and broken models of the kinds that the importer's fuzzer and the random graphs look for."""

import numpy as np
import onnx
import pytest
from support.commands import command
from support.importing import check
from support.models import assert_close, parse, random


def model_of(nodes, x="2,3", y="?,?", opset=20, **constants):
    return parse(f"(float[{x}] x) => (float[{y}] y) {{ {nodes} }}", opset, **constants)


REFUSED = {
    "pad": (model_of("y = Pad (x, p, , a)", p=[1, 1, 1, 1], a=[1, -1]), "axis 1 twice"),
    "slice": (model_of("y = Slice (x, a, b, a)", a=[1, 1], b=[2, 3]), "axis 1 twice"),
    "crop": (model_of("y = CenterCropPad <axes = [0, 0]> (x, s)", s=[1, 3]), "axis 0 twice"),
    "range": (model_of("y = Range (a, a, n)", a=np.float32(1), n=np.float32("nan")), "no length"),
    "einsum": (
        model_of(f'y = Einsum <equation = "{",".join(["ij"] * 300)}"> ({",".join("x" * 300)})'),
        "limit of 256",
    ),
    "scan": (
        model_of(
            """y = Scan (, x) <num_scan_inputs = 1,
                body = b (float v) => (float w) { w = Neg (v) }>""",
            f"{2**28},0",
            opset=8,
        ),
        "10000 turns",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(work, name):
    model, cause = REFUSED[name]
    message = work.refusal(model)
    assert "node 'y'" in message and cause in message, message


def test_a_range_up_to_the_largest_integer(work):
    top, step = 2**63 - 1, 2**62 - 1
    work.compile(parse("() => (int64[?] y) { y = Range (a, b, c) }", a=0, b=top - 2, c=step))
    assert work.run([])[0].tolist() == list(range(0, top - 2, step))


def test_a_float_zero_point_is_not_cast_to_an_integer(work):
    model = parse(
        "(int8[2] x) => (float[2] y) { y = DequantizeLinear (x, s, z) }",
        s=np.float32(2),
        z=np.float32(1e30),
    )
    work.compile(model)
    assert_close(work.run([np.int8([1, 2])]), [np.float32([-2e30, -2e30])])


def test_a_loop_of_no_turns_is_simplified_away(work):
    model = model_of(
        """n = Neg (x)  y = Loop (turns, , n) <body = b (int64 i, bool c, float[2,3] v)
            => (bool d, float[2,3] w) { d = Identity (c)  w = Neg (v) }>""",
        turns=0,
    )
    assert "Loop" not in [node.op_type for node in check(work, model, [random(2, 3)]).graph.node]


def test_simplify_refuses_a_graph_that_no_operator_reads(work):
    model = model_of("y = Neg (x)")
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("g", onnx.GraphProto(name="g")))
    result = command("knapper", "simplify", work.path_of(model), "-o", work.blob, status=1)
    assert "node 'y' (Neg): its attribute 'g'" in result.stderr


def test_padding_too_wide_to_fuse(work):
    model = model_of(
        f"p = Pad (x, pads)  y = Conv <pads = [{2**24}, 0, 0, 0], strides = [{2**23}, 1]> (p, w)",
        "1,1,1,1",
        "?,?,?,?",
        pads=[0, 0, 1, 0, 0, 0, 0, 0],
        w=random(1, 1, 1, 1),
    )
    work.compile(model)
    assert work.inspect()["outputs"][0]["shape"] == [1, 1, 3, 1]
