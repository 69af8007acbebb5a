"""Seeded random graphs, made of what the passes and the memory planner match, and of near misses.

Every operator is continuous and keeps its values near 1, so that results can be compared closely.
"""

import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support.graph_motifs import MOTIFS

OPSET = 17
MAX_ELEMENTS = 40_000
CHANNELS = (1, 3, 4, 8, 16, 16, 20, 32, 32, 48)


class MisfitError(Exception):
    """The motif does not fit the value that it was offered."""


class RandomGraph:
    def __init__(self, seed, steps=12, channels=CHANNELS):
        self.dice = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.widths = channels
        self.nodes, self.constants, self.shapes = [], {}, {}
        self.is_picture = self.chance(0.2)
        sizes = [self.choice(4, 6, 7, 8, 9, 12, 16) for _ in range(2)]
        shape = [self.choice(1, 1, 1, 2), 3 if self.is_picture else self.channels(), *sizes]
        self.input_names = ["x"] if self.is_picture or self.chance(0.7) else ["x", "x2"]
        self.shapes = dict.fromkeys(self.input_names, tuple(shape))
        for _ in range(self.dice.randint(steps // 2, steps)):
            while not self.attempt(self.dice.choices(list(MOTIFS), MOTIFS.values())[0]):
                pass
        self.model = self.finish()

    def attempt(self, motif):
        before = list(self.nodes), dict(self.constants), dict(self.shapes)
        try:
            motif(self, list(self.shapes)[-1] if self.chance(0.75) else self.choice(*self.shapes))
        except MisfitError:
            self.nodes, self.constants, self.shapes = before
            return False
        return True

    def finish(self):
        read = {name for node in self.nodes for name in node.input}
        computed = [name for name in self.shapes if name not in self.input_names]
        outputs = [name for name in computed if name not in read or self.chance(0.06)]
        ports = [[self.port(name) for name in names] for names in (self.input_names, outputs)]
        graph = helper.make_graph(self.nodes, "random", *ports, self.constants.values())
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8
        )

    def port(self, name):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.shapes[name])

    def sample(self):
        """The flags, the inputs for Knapper, and the same inputs for the ONNX model."""
        if not self.is_picture:
            inputs = [self.normal(self.shapes[name]) for name in self.input_names]
            return (), inputs, inputs
        mean = self.choice((128, 128, 128), (104, 117, 123))
        pixels = self.numbers.integers(0, 256, self.shapes["x"], np.uint8).transpose(0, 2, 3, 1)
        floats = ((pixels - np.float32(mean)) / 64).transpose(0, 3, 1, 2)
        flags = ("--mean", ",".join(map(str, mean)), "--std", "64")
        return flags, [np.ascontiguousarray(pixels)], [np.ascontiguousarray(floats)]

    # What motifs are written with.

    def chance(self, probability):
        return self.dice.random() < probability

    def choice(self, *options):
        return self.dice.choice(options)

    def channels(self):
        return self.choice(*self.widths)

    def need(self, condition):
        if not condition:
            raise MisfitError

    def normal(self, shape, scale=1.0):
        return np.asarray(self.numbers.standard_normal(shape) * scale, np.float32)

    def constant(self, values, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants[name] = numpy_helper.from_array(np.asarray(values, dtype), name)
        return name

    def integers(self, values):
        return self.constant(values, np.int64)

    def weights(self, shape, fan_in):
        """Now and then those of an earlier layer."""
        self.need(math.prod(shape) <= MAX_ELEMENTS)
        earlier = [name for name, tensor in self.constants.items() if tensor.dims == list(shape)]
        if earlier and len(shape) > 3 and self.chance(0.3):
            return self.choice(*earlier)
        return self.constant(self.normal(shape, fan_in**-0.5))

    def other(self, fits):
        """Any value so far whose shape fits."""
        names = [name for name, shape in self.shapes.items() if fits(shape)]
        self.need(names)
        return self.choice(*names)

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        node = helper.make_node(op, inputs, names, **attributes)
        known = {name: self.constants[name] for name in inputs if name in self.constants}
        types = {name: self.port(name).type for name in inputs if name in self.shapes}
        types |= {
            name: helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            for name, tensor in known.items()
        }
        try:
            schema = onnx.defs.get_schema(op, OPSET)
            found = onnx.shape_inference.infer_node_outputs(schema, node, types, known)
        except onnx.shape_inference.InferenceError as error:
            raise MisfitError from error
        for name in names:
            shape = tuple(dim.dim_value for dim in found[name].tensor_type.shape.dim)
            self.need(1 < len(shape) < 7 and min(shape) > 0 and math.prod(shape) <= MAX_ELEMENTS)
            self.shapes[name] = shape
        self.nodes.append(node)
        return names[0] if outputs == 1 else names
