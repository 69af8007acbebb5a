"""Integers of 4 and 2 bits."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.importing import check
from support.models import assert_close, parse, random, reference

RANGES = {TensorProto.INT4: (-8, 8), TensorProto.UINT4: (0, 16), TensorProto.INT2: (-2, 2)}


def narrow_model(text, element, narrow, raw=False, **constants):
    """`narrow` has the shapes of the initializers of that type."""
    model = parse(text, opset=25 if element == TensorProto.INT2 else 21, **constants)
    model.ir_version = 10
    for name, shape in narrow.items():
        values = np.random.default_rng(1).integers(*RANGES[element], shape)
        tensor = onnx.helper.make_tensor(name, element, shape, values.ravel().tolist())
        if raw:
            tensor = onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), name)
        model.graph.initializer.append(tensor)
    return model


BLOCKS = """(float[3,21] x) => (float[3,5] y) {
    w = DequantizeLinear<axis=0, block_size=8>(q, scale, zero)
    y = MatMul(x, w)
}"""


@pytest.mark.parametrize("element", RANGES)
def test_weights_in_blocks(work, element):
    model = narrow_model(BLOCKS, element, {"q": (21, 5), "zero": (3, 5)}, scale=random(3, 5))
    simple = check(work, model, [random(3, 21)])
    assert element in {tensor.data_type for tensor in simple.graph.initializer}
    assert "Conv 1x1" in work.operations()


def test_external_weights(work):
    shapes = {"q": (21, 5), "zero": (3, 5)}
    model = narrow_model(BLOCKS, TensorProto.INT4, shapes, raw=True, scale=random(3, 5))
    expected = reference(model, [random(3, 21)])
    onnx.save(model, work.folder / "outer.onnx", save_as_external_data=True, size_threshold=0)
    work.compile(work.folder / "outer.onnx")
    assert_close(work.run([random(3, 21)]), expected)


@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4])
def test_rounding_to_four_bits_saturates(work, element):
    text = """(float[4,9] x) => (float[4,9] y) {
        q = QuantizeLinear(x, scale, zero)
        y = DequantizeLinear(q, scale, zero)
    }"""
    model = narrow_model(text, element, {"zero": ()}, scale=np.float32(0.11))
    check(work, model, [random(4, 9)])


def test_table_of_embeddings(work):
    text = """(int64[2,2] x) => (float[2,2,24] y) {
        y = com.microsoft.GatherBlockQuantized<block_size=16>(q, x, scale, zero)
    }"""
    model = narrow_model(text, TensorProto.INT4, {"q": (5, 24), "zero": (5, 2)}, scale=random(5, 2))
    check(work, model, [np.array([[4, 0], [-1, 2]])])


def test_scales_that_do_not_fit_are_refused(work):
    model = narrow_model(BLOCKS, TensorProto.INT4, {"q": (21, 5), "zero": (3, 5)}, scale=random(5))
    assert "in blocks of 8; quantise the model again" in work.refusal(model)
