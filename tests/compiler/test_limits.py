"""Small files past each limit in docs/models.md. The refusal names the node and the limit."""

import itertools
import json
import os
import re
import resource

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.commands import command
from support.models import parse, random

# The sanitizers reserve terabytes of addresses.
SANITIZED = "ASAN_OPTIONS" in os.environ
ELEMENTS = "limit of 2147483647 elements"
TENSOR = "a tensor of .* is past the limit of 20.. MiB"
CONSTANTS = "constants and tables .* past the limit of 1... MiB"
STEPS = "limit of 1... million steps"
VALUES = "limit of 1... thousand values"
LOADED = "once loaded, are past the limit of 2... MiB"
FUNCTIONS = "limit of 500000 nodes or 5.. MiB"


def capped(gibibytes):
    size = int(gibibytes * 2**30)
    return lambda: SANITIZED or resource.setrlimit(resource.RLIMIT_AS, (size, size))


def model_of(nodes, x="1", opset=20, **constants):
    """From `x` to `y`. Lists become int64 and arrays stay as they are."""
    return parse(f"(float[{x}] x) => (float[?] y) {{ {nodes} }}", opset, **constants)


def repeated(count, node):
    """Of `count` nodes like `node` one passes the limit. All their names start with y."""
    nodes = " ".join(f"y{i} = {node}" for i in range(count))
    return f"{nodes} y = Sum ({', '.join(f'y{i}' for i in range(count))})"


def sparse(*dims):
    model = model_of("y = Add (x, s)")
    values = numpy_helper.from_array(np.float32([1]), "s")
    tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0])), dims)
    model.graph.sparse_initializer.append(tensor)
    return model


def loops(depth, turns, body="w0 = Neg (x)", **constants):
    for level in range(depth):
        result = "y" if level == depth - 1 else f"w{level + 1}"
        body = f"""{result} = Loop (turns, , x) <body = b (int64 i{level}, bool c{level},
            float[1] v{level}) => (bool c{level}, float[1] w{level}) {{ {body} }}>"""
    return model_of(body, turns=turns, **constants)


def long_names():
    return loops(2, 700, f"{'n' * 100_000} = Neg (x)  w0 = Identity ({'n' * 100_000})")


def functions(depth, calls, leaf=None):
    model = model_of(f"y = F{depth} (x)")
    names = ["x", *(f"t{i}" for i in range(calls - 1)), "y"]
    for level in range(depth + 1):
        nodes = [helper.make_node(f"F{level - 1}", [a], [b]) for a, b in itertools.pairwise(names)]
        body = nodes if level else [leaf or helper.make_node("Neg", ["x"], ["y"])]
        model.functions.add(name=f"F{level}", input=["x"], output=["y"], node=body)
    return model


def doubling_attribute():
    """Each function hands on a graph that holds its own attribute twice."""
    model = functions(40, 1)
    given = [
        onnx.AttributeProto(name=name, ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
        for name in ("then_branch", "else_branch")
    ]
    twice = onnx.GraphProto(node=[onnx.NodeProto(op_type="If", attribute=given)])
    for holder in (model.graph, *model.functions[1:]):
        holder.node[0].attribute.append(helper.make_attribute("g", twice))
    return model


def nested_branches():
    model = model_of("y = Neg (x)")
    graph = model.graph
    for _ in range(70):
        graph.node[0].op_type = "If"
        graph = graph.node[0].attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.node.add(op_type="Neg", input=["x"], output=["y"])
    return model


def lstms(count, steps):
    node = 'LSTM <direction = "bidirectional"> (x, w, w)'
    return model_of(repeated(count, node), f"{steps},1,1", w=random(2, 4, 1))


FILL = "c = ConstantOfShape (s) "
ONE = np.ones((1, 1, 1, 1), np.float32)
BIG = 2**24
CASES = {
    "rank": (lambda: model_of("y = Reshape (x, s)", s=[1] * 11), "limit of 10 dimensions"),
    "overflow": (lambda: model_of("y = ConstantOfShape (s)", s=[2**32, 2**32]), ELEMENTS),
    "fill": (lambda: model_of("y = ConstantOfShape (s)", s=[10**9]), TENSOR),
    "expand": (lambda: model_of("y = Expand (x, s)", s=[40_000, 40_000]), TENSOR),
    "tile": (lambda: model_of("y = Tile (x, s)", s=[2**30]), TENSOR),
    "range": (lambda: model_of("y = Range (a, b, c)", a=0, b=2**40, c=1), CONSTANTS),
    "pad": (lambda: model_of("y = Pad (x, p)", f"{2**28}", p=[1, 1]), CONSTANTS),
    "pads": (lambda: model_of("y = Pad (x, p)", p=[2**40, 0]), f"limit of .*{BIG}"),
    "crop": (lambda: model_of("y = CenterCropPad (x, s)", s=[2**28]), CONSTANTS),
    "resize": (lambda: model_of("y = Resize (x, , , s)", "1,1", s=[30_000] * 2), TENSOR),
    "scales": (lambda: model_of("y = Resize (x, , s)", s=np.float32([1e30])), f"limit of {BIG}"),
    "antialias": (
        lambda: model_of('y = Resize <mode="cubic", antialias=1> (x, , , s)', 2**28, s=[1]),
        CONSTANTS,
    ),
    "one hot": (lambda: model_of("y = OneHot (x, d, v)", d=2**30, v=random(2)), CONSTANTS),
    "grid": (lambda: model_of("y = AffineGrid (x, s)", "1,2,3", s=[1, 1, 2**14, 2**14]), CONSTANTS),
    "frames": (lambda: model_of("y = STFT (x, a, , b)", "1,200000,1", a=1, b=8192), CONSTANTS),
    "sparse": (lambda: sparse(30_000, 30_000), CONSTANTS),
    "many fills": (
        lambda: model_of(repeated(400, "ConstantOfShape (s)"), s=[4 * 10**6]),
        f"{CONSTANTS}|{STEPS}",
    ),
    "many pads": (lambda: model_of(repeated(400, "Pad (x, p)"), p=[BIG, 0]), STEPS),
    "many windows": (lambda: model_of(repeated(400, "HannWindow (s)"), s=10**6), STEPS),
    "many layers": (
        lambda: model_of(FILL + repeated(400, "Conv (x, c)"), "1,2000,1,1", s=[2000, 2000, 1, 1]),
        LOADED,
    ),
    "many pools": (
        lambda: model_of(repeated(9, "MaxPool <kernel_shape = [1]> (x)"), f"1,1,{BIG}"),
        LOADED,
    ),
    "product": (lambda: model_of(FILL + "y = MatMul (c, c)", s=[2000, 2000]), STEPS),
    "pool": (
        lambda: model_of(
            FILL + "y = AveragePool <kernel_shape = [999, 999]> (c)", s=[1, 1, 2000, 2000]
        ),
        STEPS,
    ),
    "boxes": (
        lambda: model_of(
            FILL + "d = ConstantOfShape (t)  y = NonMaxSuppression (c, d, n)",
            s=[1, 10**6, 4],
            t=[1, 1, 10**6],
            n=10**6,
        ),
        STEPS,
    ),
    "kernel": (
        lambda: model_of(f"y = MaxPool <kernel_shape = [{2**40}]> (x)", "1,1,1"),
        f"limit of .*{BIG}",
    ),
    "dilation": (
        lambda: model_of(f"y = Conv <dilations = [1, {2**40}]> (x, w)", "1,1,1,1", w=ONE),
        f"limit of .*{BIG}",
    ),
    "stride": (
        lambda: model_of(f"y = ConvTranspose <strides = [{BIG}, {BIG}]> (x, w)", "1,1,1,1", w=ONE),
        f"{ELEMENTS}|{STEPS}",
    ),
    "sequence": (lambda: lstms(1, 10**6), "limit of 16384"),
    "many sequences": (lambda: lstms(50, 16384), VALUES),
    "neighbours": (lambda: model_of(f"y = LRN <size = {BIG}> (x)", f"1,{BIG}"), VALUES),
    "turns": (lambda: loops(1, 10**12), "10000 turns"),
    "loops": (lambda: loops(3, 5000), "limit of 500000 nodes"),
    "long names": (long_names, f"{STEPS}|{CONSTANTS}"),
    "subgraphs": (nested_branches, "nest more than 64"),
    "calls": (lambda: functions(70, 1), "nest more than 64"),
    "functions": (lambda: functions(40, 2), FUNCTIONS),
    "function weights": (
        lambda: functions(
            15, 2, helper.make_node("Constant", [], ["y"], value_floats=[1.0] * 50_000)
        ),
        FUNCTIONS,
    ),
    "attributes": (doubling_attribute, FUNCTIONS),
}


@pytest.mark.parametrize("name", CASES)
def test_compile_refuses(work, name):
    make, limit = CASES[name]
    message = work.refusal(make(), preexec_fn=capped(4))
    assert re.search(f"node 'y.*({limit})", message), message
    assert not work.blob.exists()


@pytest.mark.parametrize("name", ["fill", "sparse", "product", "calls"])
def test_simplify_and_inspect_say_the_same(work, name):
    model = work.path_of(CASES[name][0]())
    message = work.refusal(model)
    simplified = command("knapper", "simplify", model, "-o", work.folder / "out.onnx", status=1)
    assert simplified.stderr == message
    problem = json.loads(command("knapper", "inspect", model, "--json").stdout)["problem"]
    assert problem and problem in message


def test_an_input_past_the_limit(work):
    message = work.refusal(model_of("y = Neg (x)", "40000,40000"))
    assert re.search(f"input 'x': {TENSOR}", message)


def test_a_branch_does_not_hide_a_limit(work):
    branches = """then_branch = t () => (float[1] a) { a = Range (zero, far, one) },
        else_branch = e () => (float[1] b) { b = Neg (x) }"""
    model = model_of(f"c = IsNaN (x)  y = If (c) <{branches}>", zero=0, far=2**40, one=1)
    assert re.search(f"node 'a' .*{CONSTANTS}", work.refusal(model))


def test_tensors_in_use_at_once(work):
    model = model_of(repeated(40, "Neg (x)"), 2**28)
    assert re.search("node 'y.*at once are past the limit of 16384 MiB", work.refusal(model))


def external(work, count, elements):
    """A sum of tensors that all lie at the start of one file of zeros."""
    with (work.folder / "weights").open("wb") as file:
        file.truncate(4 * elements)
    gathers = " ".join(f"y{i} = Gather (w{i}, last)" for i in range(count))
    model = model_of(f"{gathers} y = Sum (x, {', '.join(f'y{i}' for i in range(count))})", last=-1)
    for i in range(count):
        tensor = model.graph.initializer.add(name=f"w{i}", data_type=1, dims=[elements])
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="./" * i + "weights")
    return model


def test_shared_external_bytes_count_each_time(work):
    assert re.search(f"node 'y.*{CONSTANTS}", work.refusal(external(work, 400, 10**6)))


def test_limits_grow_with_the_files(work):
    work.compile(external(work, 1, 7 * 10**8))
    assert work.run([np.float32([3])]) == [3]


@pytest.mark.skipif(SANITIZED, reason="needs a cap on the address space")
def test_a_failed_allocation_names_the_node(work):
    message = work.refusal(sparse(2**28 - 100), preexec_fn=capped(1))
    assert "node 'y' (Add): out of memory" in message
