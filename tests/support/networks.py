"""Seeded networks that between them use nearly every operator of the runtime."""

import numpy as np
from support.models import parse, random

IMAGE_FLAGS = ("--mean", "128,128,128", "--std", "64,64,64")

BACKBONE = """
    c1 = Conv<pads=[1,1,1,1], strides=[2,2]>(image, w1, b1)  s1 = Sigmoid(c1)  a1 = Mul(c1, s1)
    c2 = Conv<pads=[1,1,1,1], group=16>(a1, w2)  a2 = Relu(c2)
    c3 = Conv(a2, w3)  a3 = Add(c3, a1)
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a3)
    u = Resize<mode="nearest">(p, , twice)  t = Tanh(a2)  sum = Add(u, t)  gated = Mul(sum, a2)
    joined = Concat<axis=1>(gated, a3)
    c4 = Conv<strides=[2,2]>(joined, w4)  a4 = LeakyRelu(c4)
    half = Conv(a4, w5)  a5 = Relu(half)
    full = ConvTranspose<strides=[2,2]>(a5, w6)
    features = AveragePool<kernel_shape=[4,4], strides=[4,4]>(full)
"""

# From its own float input, so that no choice here hangs on a rounding in the backbone.
TAIL = """
    flat = Reshape(x, rows)  normal = LayerNormalization(flat, gain, offset)
    turned = Transpose(normal)  scores = MatMul(normal, turned)  weights = Softmax(scores)
    running = CumSum(weights, one)  best, places = TopK(normal, two)
    picked = GatherElements<axis=1>(running, zero_places)
    column = ArgMax<axis=1, keepdims=0>(normal)  chosen = Gather(turned, column)
    positive = Greater(chosen, zero)  kept = Where(positive, chosen, running)
    top = Slice(kept, start, two)  mixed = ScatterND(kept, targets, top)
    found = NonZero(positive)  truncated = Cast<to=6>(best)
    larger = Resize<mode="linear">(x, , twice)  padded = Pad<mode="reflect">(larger, pads)
    sampled = GridSample(padded, grid)
    regions = RoiAlign<output_height=2, output_width=2, sampling_ratio=2>(x, boxes, images)
    corners = Reshape(x, box_shape)  merit = ReduceMax<axes=[2], keepdims=0>(corners)
    merits = Unsqueeze(merit, start)  survivors = NonMaxSuppression(corners, merits, five, overlap)
"""
TAIL_OUTPUTS = """float[4,4] mixed, float[4,2] picked, int64[4,2] places, int64[2,?] found,
    int32[4,2] truncated, float[1,2,3,3] sampled, float[2,2,2,2] regions, int64[?,3] survivors"""


def integers(*values):
    return np.array(values, np.int64)


def backbone_constants():
    shapes = {
        "w1": (16, 3, 3, 3),
        "w2": (16, 1, 3, 3),
        "w3": (16, 16, 1, 1),
        "w4": (16, 32, 1, 1),
        "w5": (8, 16, 1, 1),
        "w6": (8, 2, 2, 2),
    }
    weights = {
        name: random(*shape, scale=np.prod(shape[1:]) ** -0.5) for name, shape in shapes.items()
    }
    return weights | {"b1": random(16), "twice": np.float32([1, 1, 2, 2])}


def tail_constants():
    return {
        "rows": integers(4, 8),
        "gain": random(8),
        "offset": random(8, seed=1),
        "one": np.int64(1),
        "two": integers(2),
        "five": integers(5),
        "start": integers(0),
        "zero": np.float32(0),
        "zero_places": integers([0, 3], [1, 2], [2, 1], [3, 0]),
        "targets": integers([3], [2]),
        "pads": integers(0, 0, 1, 2, 0, 0, 2, 1),
        "grid": random(1, 3, 3, 2, scale=0.6),
        "boxes": np.float32([[0, 0, 3, 3], [0.5, 1, 2, 3.5]]),
        "images": integers(0, 0),
        "box_shape": integers(1, 8, 4),
        "overlap": np.float32([0.2]),
    }


def network(side, tail=True):
    """Its layers are named after their results. `side` is a multiple of 8."""
    inputs, outputs = f"float[1,3,{side},{side}] image", "float[1,2,?,?] features"
    if tail:
        inputs, outputs = f"{inputs}, float[1,2,4,4] x", f"{outputs}, {TAIL_OUTPUTS}"
    text = f"({inputs}) => ({outputs}) {{ {BACKBONE} {TAIL if tail else ''} }}"
    model = parse(text, 17, **backbone_constants(), **(tail_constants() if tail else {}))
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def pixels(side, seed):
    """Smooth, as pictures are."""
    coarse = np.random.default_rng(seed).integers(0, 256, (1, side // 4, side // 4, 3), np.uint8)
    return coarse.repeat(4, axis=1).repeat(4, axis=2)


def normalised(picture):
    """What IMAGE_FLAGS make of it."""
    return (picture.transpose(0, 3, 1, 2).astype(np.float32) - 128) / 64
