"""A small detector with the operators and the head of YOLOv8 and YOLO11, for the demo's shapes.

It is the demo's network up to its heads, then an untrained C2f or attention block on each grid,
then box and class branches that are trained here. So its logits are those of a real detector.
"""

import runpy

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from support.commands import DEMO

SIZE = 320
STRIDES = (8, 16, 32)
BINS = 16
CLASSES = 4
HIDDEN = 64


class Graph:
    def __init__(self, nodes, initializers):
        self.nodes, self.initializers = list(nodes), list(initializers)
        self.rng = np.random.default_rng(0)

    def add(self, operator, *inputs, outputs=1, **attributes):
        """An input is a tensor's name or a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                value = f"constant_{len(self.initializers)}"
                self.initializers.append(onnx.numpy_helper.from_array(array, value))
            names.append(value)
        made = [f"{operator}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, made, made[0], **attributes))
        return made[0] if outputs == 1 else made

    def silu(self, x):
        return self.add("Mul", x, self.add("Sigmoid", x))

    def random_conv(self, x, inputs, outputs, kernel=1, group=1):
        weights = self.rng.standard_normal((outputs, inputs // group, kernel, kernel))
        weights /= np.sqrt(weights[0].size)
        return self.add("Conv", x, weights, pads=[kernel // 2] * 4, group=group)

    def model(self, outputs, names=None):
        pixels = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, SIZE, SIZE])
        results = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in outputs]
        graph = helper.make_graph(self.nodes, "yolov8", [pixels], results, self.initializers)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        if names:
            helper.set_model_props(model, {"names": str(dict(enumerate(names)))})
        return model


def c2f(graph, x, channels):
    half = channels // 2
    parts = graph.add("Split", x, [half, half], outputs=2, axis=1)
    deep = parts[1]
    for _ in range(2):
        deep = graph.silu(graph.random_conv(deep, half, half, 3))
    joined = graph.add("Concat", *parts, graph.add("Add", parts[1], deep), axis=1)
    return graph.silu(graph.random_conv(joined, 3 * half, 2 * channels))


def attention(graph, x, channels, side):
    key = channels // 2
    mixed = graph.add("Reshape", graph.random_conv(x, channels, 2 * channels), [1, 1, -1, side**2])
    q, k, v = graph.add("Split", mixed, [key, key, channels], outputs=3, axis=2)
    logits = graph.add("MatMul", graph.add("Transpose", q, perm=[0, 1, 3, 2]), k)
    weights = graph.add("Softmax", graph.add("Mul", logits, key**-0.5), axis=-1)
    attended = graph.add("MatMul", v, graph.add("Transpose", weights, perm=[0, 1, 3, 2]))
    attended, v = (graph.add("Reshape", each, [1, channels, side, side]) for each in (attended, v))
    placed = graph.add("Add", attended, graph.random_conv(v, channels, channels, 3, channels))
    return graph.add("Add", x, graph.random_conv(placed, channels, channels))


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def train(rng, features, targets, probabilities, steps=300):
    """Adam on the cross entropy of one hidden layer. A layer's last row is its bias."""
    shapes = [(features.shape[1] + 1, HIDDEN), (HIDDEN + 1, targets.shape[1])]
    layers = [rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    means, squares = [0, 0], [0, 0]
    for step in range(steps):
        batch = rng.integers(len(features), size=128)
        x = features[batch]
        sums = x @ layers[0][:-1] + layers[0][-1]
        gate = sigmoid(sums)
        hidden = sums * gate
        error = probabilities(hidden @ layers[1][:-1] + layers[1][-1]) - targets[batch]
        back = error @ layers[1][:-1].T * (gate + hidden * (1 - gate))
        for index, (inputs, slope) in enumerate([(x, back), (hidden, error)]):
            gradient = np.vstack([inputs.T @ slope, slope.sum(0)])
            means[index] = 0.9 * means[index] + 0.1 * gradient
            squares[index] = 0.99 * squares[index] + 0.01 * gradient**2
            layers[index] -= (
                0.02 * (1 - step / steps) * means[index] / (squares[index] ** 0.5 + 1e-6)
            )
    return layers


def branch(graph, x, layers):
    first, last = ((layer[:-1].T[:, :, None, None], layer[-1]) for layer in layers)
    return graph.add("Conv", graph.silu(graph.add("Conv", x, *first)), *last)


def cell_centres(stride):
    """Rows of x and y, in cells."""
    steps = np.arange(SIZE // stride) + 0.5
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)


def targets_of(objects, stride):
    """Each cell's classes and its distances to the edges. A grid gets objects of 2 to 5 cells."""
    centres = cell_centres(stride)
    classes, distances = np.zeros((len(centres), CLASSES)), np.zeros((len(centres), 4))
    for label, *box in objects:
        centre, size = np.reshape(box, (2, 2)) / stride
        if 2 <= size.max() <= 5:
            near = np.abs(centres - centre).max(1) < 0.9
            classes[near, int(label)] = 1
            distances[near] = (
                np.hstack([centres - centre, centre - centres])[near] + [*size / 2] * 2
            )
    return classes, distances


def add_heads(graph, features):
    """For each grid, the names of its box logits and its class logits."""
    draw_scene = runpy.run_path(str(DEMO / "scenes.py"))["draw_scene"]
    scenes = [draw_scene(graph.rng, SIZE, SIZE, 20) for _ in range(24)]
    pictures = [np.float32(scene.pixels.transpose(2, 0, 1)[None] / 255) for scene in scenes]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    trunk = onnxruntime.InferenceSession(graph.model(features).SerializeToString(), options)
    values = [trunk.run(None, {"images": picture}) for picture in pictures]
    heads = []
    for level, (name, stride) in enumerate(zip(features, STRIDES, strict=True)):
        cells = np.vstack([maps[level][0].reshape(-1, (SIZE // stride) ** 2).T for maps in values])
        targets = [targets_of(scene.objects, stride) for scene in scenes]
        classes, distances = (np.float32(np.vstack(part)) for part in zip(*targets, strict=True))
        hit = classes.any(1)
        bins = np.maximum(1 - np.abs(distances[hit, :, None] - np.arange(BINS, dtype="f")), 0)
        boxes = train(
            graph.rng,
            cells[hit],
            bins.reshape(-1, 4 * BINS),
            lambda logits: softmax(logits.reshape(-1, 4, BINS), 2).reshape(logits.shape),
        )
        often = np.repeat(np.arange(len(hit)), np.where(hit, 3, 1))
        scores = train(graph.rng, cells[often], classes[often], sigmoid)
        heads.append((branch(graph, name, boxes), branch(graph, name, scores)))
    return heads


def add_decode(graph, joined):
    """The stock export's tail, whose sum over the bins is a convolution with fixed weights."""
    flat = [graph.add("Reshape", head, [1, 4 * BINS + CLASSES, -1]) for head in joined]
    whole = graph.add("Concat", *flat, axis=2)
    boxes, scores = graph.add("Split", whole, [4 * BINS, CLASSES], outputs=2, axis=1)
    bins = graph.add("Transpose", graph.add("Reshape", boxes, [1, 4, BINS, -1]), perm=[0, 2, 1, 3])
    numbers = np.arange(BINS, dtype=float).reshape(1, BINS, 1, 1)
    means = graph.add("Conv", graph.add("Softmax", bins, axis=1), numbers)
    distances = graph.add("Reshape", means, [1, 4, -1])
    centres = np.vstack([cell_centres(stride) for stride in STRIDES]).T[None]
    low = graph.add("Sub", centres, graph.add("Slice", distances, [0], [2], [1]))
    high = graph.add("Add", centres, graph.add("Slice", distances, [2], [4], [1]))
    middle = graph.add("Div", graph.add("Add", low, high), 2.0)
    boxes = graph.add("Concat", middle, graph.add("Sub", high, low), axis=1)
    strides = np.repeat(np.float32(STRIDES), [(SIZE // stride) ** 2 for stride in STRIDES])
    pixels = graph.add("Mul", boxes, strides[None])
    return graph.add("Concat", pixels, graph.add("Sigmoid", scores), axis=1)


def build():
    """The graph, and the names of the outputs that each kind of export has."""
    demo = onnx.version_converter.convert_version(onnx.load(DEMO / "shapes.onnx"), 17).graph
    necks = [node.input[0] for node in demo.node if node.op_type == "Conv" and "heads" in node.name]
    graph = Graph(demo.node, demo.initializer)
    features = [c2f(graph, necks[0], 32), c2f(graph, necks[1], 64)]
    features.append(attention(graph, necks[2], 96, SIZE // STRIDES[2]))
    heads = add_heads(graph, features)
    joined = [graph.add("Concat", *head, axis=1) for head in heads]
    stock = add_decode(graph, joined)
    nine = []
    for boxes, logits in heads:
        scores = graph.add("Sigmoid", logits)
        nine += [boxes, scores, graph.add("Clip", graph.add("ReduceSum", scores, [1]), 0.0, 1.0)]
    return graph, {
        "stock": [stock],
        "transposed": [graph.add("Transpose", stock, perm=[0, 2, 1])],
        "nine": nine,
        "six": [name for index, name in enumerate(nine) if index % 3 != 2],
        "logits": [name for kind in zip(*heads[::-1], strict=True) for name in kind],
        "joined": joined,
    }
