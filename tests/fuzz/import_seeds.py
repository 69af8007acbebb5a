"""Writes a corpus for import_fuzzer: in tests/, `python -m fuzz.import_seeds FOLDER`.

It takes ONNX's node tests, some random graphs, and the cases in KNAPPER_TEST_DATA if that is set.
"""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support.models import parse
from support.random_graphs import RandomGraph

from support import node_cases

MAX_BYTES = 16384


def node_tests():
    for name, fixed in node_cases.passing().items():
        case = node_cases.NodeCase(name, None)
        model = onnx.load(case.model)
        if "expanded" in name and len(model.graph.node) > 40:
            continue
        # As constants, the inputs after the first reach the forms that real models have.
        for form, names in (("data", fixed), ("weights", {*fixed, *list(case.inputs)[1:]})):
            del model.graph.initializer[:]
            for input_name in sorted(names):
                tensor = numpy_helper.from_array(case.inputs[input_name], input_name)
                model.graph.initializer.append(tensor)
            yield f"{name}-{form}", model


def stored_elsewhere():
    model = parse("(float[2,3] x) => (float[2,3] y) { a = Add (x, s)  y = Mul (a, e) }")
    values = numpy_helper.from_array(np.float32([1, 2]), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1, 4])), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    external = model.graph.initializer.add(name="e", data_type=1, dims=[2, 3], data_location=1)
    for key, value in (("location", "weights.bin"), ("offset", "6"), ("length", "24")):
        external.external_data.add(key=key, value=value)
    return model


def quantized():
    return parse(
        """(float[1,4,6,6] x) => (float[1,4,3,3] y) {
            q = QuantizeLinear (x, s, z)  d = DequantizeLinear (q, s, z)
            w = DequantizeLinear <axis = 0> (bytes, scales)
            c = Conv <pads = [1,1,1,1], strides = [1,1], dilations = [1,1], group = 1> (d, w)
            r = Relu (c)  q1 = QuantizeLinear (r, s, z)  d1 = DequantizeLinear (q1, s, z)
            a = Add (d, d1)  q2 = QuantizeLinear (a, t, z)  d2 = DequantizeLinear (q2, t, z)
            p = MaxPool <kernel_shape = [2,2], strides = [2,2]> (d2)
            q3 = QuantizeLinear (p, t, z)  d3 = DequantizeLinear (q3, t, z)
            e = Conv <pads = [1,1,1,1]> (d3, w)  g = Sigmoid (e)
            q4 = QuantizeLinear (g, u, z)  y = DequantizeLinear (q4, u, z) }""",
        s=np.float32(0.1),
        t=np.float32(0.2),
        u=np.float32(0.01),
        z=np.uint8(100),
        scales=np.float32([0.1, 0.2, 0.3, 0.4]),
        bytes=np.arange(144).astype(np.int8).reshape(4, 4, 3, 3),
    )


def bounded():
    return parse(
        """(float[6,4] x, float[6] s) => (float[?,?] y, int64[?] i) {
            g = Greater (s, half)  n = NonZero (g)  t = Transpose (n)  k = Squeeze (t, one)
            b = Gather (x, k)  size = Shape (b)  ones = ConstantOfShape (size)  a = Add (b, ones)
            c = Concat <axis = 0> (a, x)  r = Reshape (c, rows)  y = Slice (r, one, size1)
            size1 = Slice (size, zero, one)  m = ReduceMax <axes = [1], keepdims = 0> (a)
            v, i = TopK (m, size1) }""",
        half=np.float32(0.5),
        zero=np.int64([0]),
        one=np.int64([1]),
        rows=np.int64([-1, 2]),
    )


def seeds():
    yield from node_tests()
    yield from ((make.__name__, make()) for make in (stored_elsewhere, quantized, bounded))
    for seed in range(300):
        graph = RandomGraph(seed, steps=4, channels=(1, 2, 3, 4))
        graph.model.model_version = int(graph.is_picture)
        yield f"random-{seed}", graph.model
    if data := os.environ.get("KNAPPER_TEST_DATA"):
        for path in sorted(Path(data).glob("cases/*/model.onnx")):
            yield path.parent.name, onnx.load(path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    small = {model.SerializeToString(): name for name, model in seeds()}
    for contents, name in small.items():
        if len(contents) <= MAX_BYTES:
            (folder / name).write_bytes(contents)
