"""Small ONNX models, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime


def random(*shape, seed=0, scale=1.0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * scale).astype(np.float32)


def parse(text, opset=13, **constants):
    """A model from ONNX's text form, `(inputs) => (outputs) { nodes }`, and named initializers."""
    imports = f'["" : {opset}, "com.microsoft" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: 8, opset_import: {imports}> main {text}")
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def model_of(operator, inputs, outputs=1, opset=17, constants=(), **attributes):
    """One node. Inputs that are None are left out, and those at `constants` are initializers."""
    make = onnx.helper
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    results = [f"y{index}" for index in range(outputs)]
    domain, _, name = operator.rpartition(".")
    node = make.make_node(name, names, results, domain=domain, **attributes)
    graph = make.make_graph([node], "main", [], [onnx.ValueInfoProto(name=y) for y in results])
    fed = []
    for index, array in enumerate(inputs):
        if index in constants:
            graph.initializer.append(onnx.numpy_helper.from_array(array, names[index]))
        elif array is not None:
            element = make.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(make.make_tensor_value_info(names[index], element, array.shape))
            fed.append(array)
    imports = [make.make_opsetid("", opset), make.make_opsetid("com.microsoft", 1)]
    return make.make_model(graph, opset_imports=imports, ir_version=10), fed


def multiplies_integers(model):
    if not isinstance(model, onnx.ModelProto):
        model = onnx.load(model, load_external_data=False)
    kinds = {"QLinearConv", "QLinearMatMul", "QGemm", "ConvInteger", "MatMulInteger"}
    return any(node.op_type in kinds for node in model.graph.node)


def reference(model, inputs, outputs=None, optimized=False):
    options = onnxruntime.SessionOptions()
    # Without VNNI its INT8 sums saturate. The cure is an optimisation, so it needs those on.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimized and not multiplies_integers(model):
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    names = [entry.name for entry in session.get_inputs()]
    return session.run(outputs, dict(zip(names, inputs, strict=True)))


def assert_close(actual, expected, rtol=1e-4, atol=1e-4):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    difference = actual.astype(np.float64) - expected
    return np.linalg.norm(difference) / max(np.linalg.norm(expected.astype(np.float64)), 1e-30)
