"""A model's float result and multiply count, and the check of a runtime's output against it."""

import math

import numpy as np
import onnx
import onnxruntime
from models import Model

# bfloat16 and half precision are well above this.
FP32_ERROR = 1e-3
# Tells a broken conversion from a coarse one; accuracy has a benchmark of its own.
INT8_CORRELATION = 0.5


class Reference:
    def __init__(self, model: Model) -> None:
        self.by_column = model.decodes_boxes
        proto = onnx.load(model.graph)
        graph = proto.graph
        shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
        shapes |= {
            n.output[0]: n.attribute[0].t.dims for n in graph.node if n.op_type == "Constant"
        }
        layers = [node for node in graph.node if node.op_type in ("Conv", "ConvTranspose", "Gemm")]
        # Each weight is used once for each position of these tensors.
        maps = [n.input[0] if n.op_type == "ConvTranspose" else n.output[0] for n in layers]
        output = graph.output[0].name
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(maps) - {output})
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
        self.output, *values = session.run(
            [output, *maps], {graph.input[0].name: model.floats()[0]}
        )
        self.multiplies = sum(
            math.prod(shapes[node.input[1]]) * math.prod(value.shape[2:])
            for node, value in zip(layers, values, strict=True)
        )

    def check(self, output: np.ndarray, precision: str) -> None:
        if output.size != self.output.size:
            raise ValueError(f"its output has shape {output.shape}, not {self.output.shape}")
        expected, actual = self.output, output.reshape(self.output.shape)
        if self.by_column:  # or the boxes' coordinates would drown the scores
            mean, spread = expected.mean(axis=1), expected.std(axis=1)
            expected, actual = (expected - mean) / spread, (actual - mean) / spread
        if precision == "fp32":
            error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
            if not error < FP32_ERROR:
                raise ValueError(f"its output's relative error is {error:.2g}")
        else:
            correlation = np.corrcoef(actual.ravel(), expected.ravel())[0, 1]
            if not correlation > INT8_CORRELATION:
                raise ValueError(f"its output's correlation with float is {correlation:.2f}")
