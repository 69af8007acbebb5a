"""Small networks with the patterns that real ones have between their convolutions."""

import numpy as np
from support.models import parse, random

SHAPE = (1, 32, 20, 24)


class Network:
    """Each method adds nodes, and gives the name of their result."""

    def __init__(self):
        self.lines, self.constants, self.channels = [], {}, {"x": SHAPE[1]}

    def constant(self, value, dtype=np.float32):
        name = f"k{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return name

    def integers(self, *values):
        return self.constant(values, np.int64)

    def noise(self, *shape, scale=1.0, around=0.0):
        return self.constant(around + random(*shape, seed=len(self.constants), scale=scale))

    def node(self, operator, *inputs, channels=None):
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {operator}({', '.join(inputs)})")
        self.channels[name] = channels or self.channels.get(inputs[0])
        return name

    def conv(self, x, channels=32, size=1, group=1, dilation=1, stride=1):
        depth, pad = self.channels[x] // group, size // 2 * dilation
        weights = self.noise(channels, depth, size, size, scale=(depth * size * size) ** -0.5)
        form = (
            f"group={group}, dilations={[dilation] * 2}, pads={[pad] * 4}, strides={[stride] * 2}"
        )
        bias = self.noise(channels, scale=0.2)
        return self.node(f"Conv<{form}>", x, weights, bias, channels=channels)

    def transposed(self, x, channels, size, stride):
        weights = self.noise(self.channels[x], channels, size, size, scale=0.15)
        form = f"strides={[stride] * 2}, pads={[(size - stride) // 2] * 4}"
        return self.node(f"ConvTranspose<{form}>", x, weights, channels=channels)

    def silu(self, x):
        return self.node("Mul", x, self.node("Sigmoid", x))

    def concat(self, *parts):
        return self.node("Concat<axis=1>", *parts, channels=sum(self.channels[p] for p in parts))

    def slice(self, x, first, end):
        ranges = (self.integers(value) for value in (first, end, 1))
        return self.node("Slice", x, *ranges, channels=end - first)

    def reshape(self, x, *shape):
        return self.node("Reshape", x, self.integers(*shape))

    def resize(self, x, factor, form):
        return self.node(f"Resize<{form}>", x, "", self.constant([1, 1, factor, factor]))

    def gate(self, x, curve="HardSigmoid"):
        narrow = self.node("Relu", self.conv(self.node("GlobalAveragePool", x), 8))
        return self.node(curve, self.conv(narrow, self.channels[x]))

    def dense(self, x, depth, width):
        product = self.node("MatMul", x, self.noise(depth, width, scale=depth**-0.5))
        return self.node("Add", product, self.noise(width, scale=0.2))

    def model(self, result, shape=SHAPE, rank=4):
        head = f"(float{list(shape)} x) => (float[{','.join('?' * rank)}] {result})"
        return parse(f"{head} {{ {'  '.join(self.lines)} }}", opset=20, **self.constants)


def split_block(n, x, half=16):
    both = n.silu(n.conv(x, 2 * half))
    parts = [n.slice(both, 0, half), n.slice(both, half, 2 * half)]
    for _ in range(2):
        parts.append(n.node("Add", parts[-1], n.silu(n.conv(parts[-1], half, 3))))
    return n.concat(*parts)


def bottlenecks(n, x):
    y = n.silu(n.conv(x))
    for _ in range(3):
        y = n.node("Add", y, n.silu(n.conv(n.silu(n.conv(y)), 32, 3)))
    return n.silu(n.conv(n.concat(y, n.silu(n.conv(x)))))


def shuffle_units(n, x):
    x = n.conv(x, 58)
    for _ in range(2):
        joined = n.concat(n.slice(x, 0, 29), n.node("Relu", n.conv(n.slice(x, 29, 58), 29)))
        swapped = n.node("Transpose<perm=[0,2,1,3,4]>", n.reshape(joined, 1, 2, 29, *SHAPE[2:]))
        x = n.reshape(swapped, 1, 58, *SHAPE[2:])
    return n.conv(x, 58, 3, group=58)


def scaled_hard_swish(n, x):
    y = n.node("HardSwish", n.node("Add", n.node("Mul", x, n.constant(1.3)), n.constant(0.2)))
    return n.conv(n.node("Add", n.node("Mul", y, n.constant(0.7)), n.constant(-0.4)), 32, 3)


def batch_norm_first(n, x):
    moments = (n.noise(32, scale=0.1, around=value) for value in (1, 0, 0, 1))
    return n.concat(x, n.node("Relu", n.node("BatchNormalization", x, *moments)))


def dense_block(n, x):
    parts = [x]
    for _ in range(3):
        joined = n.concat(*parts) if len(parts) > 1 else x
        moments = (n.noise(n.channels[joined], scale=0.1, around=value) for value in (1, 0, 0, 1))
        parts.append(n.conv(n.node("Relu", n.node("BatchNormalization", joined, *moments)), 32, 3))
    return n.concat(*parts)


def pyramid(n, x):
    x = n.conv(x, 24)
    small = n.conv(x, 24, 3, stride=2)
    gated = n.node("Add", small, n.node("Mul", small, n.gate(small)))
    return n.conv(n.concat(n.resize(gated, 2, 'mode="nearest"'), x), 32, 3)


def activation(operator):
    return lambda n, x: n.conv(n.node(operator, x), 32, 3)


def pair(operator):
    return lambda n, x: n.node(operator, n.silu(n.conv(x)), n.silu(n.conv(x)))


def pool(operator):
    return lambda n, x: n.node(operator, x)


CURVES = ("Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Gelu", "Mish", "Elu", "Softplus")
PATTERNS = {
    **{name: activation(name) for name in (*CURVES, "LeakyRelu")},
    **{
        f"{name} alone": lambda n, x, name=name: n.concat(x, n.node(name, x)) for name in CURVES[:3]
    },
    **{name: pair(name) for name in ("Add", "Sub", "Mul", "Max", "Min")},
    "split": split_block,
    "odd split": lambda n, x: split_block(n, x, 13),
    "bottlenecks": bottlenecks,
    "shuffle": shuffle_units,
    "prelu": lambda n, x: n.node("PRelu", x, n.noise(32, 1, 1, scale=0.2)),
    "steep prelu": lambda n, x: n.node("PRelu", x, n.noise(32, 1, 1)),
    "scaled hard swish": scaled_hard_swish,
    "batch norm first": batch_norm_first,
    "dense block": dense_block,
    "excite": lambda n, x: n.node("Mul", n.gate(x, "Sigmoid"), x),
    "add by channel": lambda n, x: n.node("Add", x, n.gate(x)),
    "spatial gate": lambda n, x: n.node("Mul", x, n.node("Sigmoid", n.conv(x, 1, 3))),
    "pyramid": pyramid,
    "mean": lambda n, x: n.node("Sub", x, n.node("ReduceMean", x, n.integers(2, 3))),
    "average": pool("AveragePool<kernel_shape=[2,2], strides=[2,2]>"),
    "padded average": pool("AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>"),
    "maximum": pool("MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>"),
    "global maximum": pool("GlobalMaxPool"),
    "nearest": lambda n, x: n.resize(x, 3, 'mode="nearest"'),
    "bilinear": lambda n, x: n.resize(x, 2, 'mode="linear"'),
    "corners": lambda n, x: n.resize(
        x, 2, 'mode="linear", coordinate_transformation_mode="align_corners"'
    ),
    "transposed 2x2": lambda n, x: n.conv(n.node("Relu", n.transposed(x, 24, 2, 2)), 32, 3),
    "transposed 4x4": lambda n, x: n.conv(n.transposed(x, 32, 4, 2), 32, 3),
    "groups": lambda n, x: n.conv(n.conv(x, 96), 192, 3, group=12),
    "narrow depthwise": lambda n, x: n.silu(n.conv(n.conv(x, 16), 16, 3, group=16)),
    "dilated": lambda n, x: n.concat(*(n.conv(x, 32, 3, dilation=d) for d in (12, 18, 36))),
}


def between_layers(pattern):
    """Wide layers around it, so that the trip to the NPU is worth its time."""
    n = Network()
    return n.model(n.conv(PATTERNS[pattern](n, n.conv(n.conv("x", 64, 3), 32, 3)), 64))


# Their results have other sizes than their inputs.
RESIZING = ("average", "maximum", "global maximum", "nearest", "bilinear", "corners")


def random_chain(seed):
    rng, n = np.random.default_rng(seed), Network()
    x = n.conv("x", 32, 3)
    for name in rng.choice([name for name in PATTERNS if "transposed" not in name], 4):
        y = PATTERNS[name](n, x)
        if name in RESIZING:
            return n.model(n.conv(y, 40))
        x = y if n.channels[y] == 32 else n.conv(y)
    return n.model(n.conv(x, 40))


def layer_norm(n, x, width, spelled_out):
    gain, offset = n.noise(width, scale=0.1, around=1), n.noise(width, scale=0.1)
    if not spelled_out:
        return n.node("LayerNormalization", x, gain, offset)
    centred = n.node("Sub", x, n.node("ReduceMean", x, n.integers(-1)))
    variance = n.node("ReduceMean", n.node("Pow", centred, n.constant(2)), n.integers(-1))
    unit = n.node("Div", centred, n.node("Sqrt", n.node("Add", variance, n.constant(1e-5))))
    return n.node("Add", n.node("Mul", unit, gain), offset)


def transformer(tokens, width, blocks=2, heads=2, spelled_out=False, mask=None):
    n, x = Network(), "x"
    for _ in range(blocks):
        y = layer_norm(n, x, width, spelled_out)
        q, k, v = (
            n.node(
                f"Transpose<perm={order}>",
                n.reshape(n.dense(y, width, width), 1, tokens, heads, -1),
            )
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        scores = n.node("Div", n.node("MatMul", q, k), n.constant((width / heads) ** 0.5))
        if mask is not None:
            scores = n.node("Add", scores, n.constant(mask))
        p = n.node("Softmax", scores)
        p = n.node("Where", n.node("IsNaN", p), n.constant(0), p)
        mixed = n.node("Transpose<perm=[0,2,1,3]>", n.node("MatMul", p, v))
        x = n.node("Add", x, n.dense(n.reshape(mixed, 1, tokens, width), width, width))
        wide = n.node("Gelu", n.dense(layer_norm(n, x, width, spelled_out), width, 2 * width))
        x = n.node("Add", x, n.dense(wide, 2 * width, width))
    return n.model(x, (1, tokens, width), rank=3)
