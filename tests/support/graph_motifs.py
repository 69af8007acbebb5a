"""The pieces of a RandomGraph. Each takes the graph and a value, adds nodes and gives a value."""

import math

import numpy as np


def spatial_axes(g, x, most=3):
    axes = len(g.shapes[x]) - 2
    g.need(1 <= axes <= most)
    return axes


def groups_and_width(g, channels):
    groups = g.choice(1, 1, 1, 1, channels, channels, 2, 4)
    g.need(channels % groups == 0)
    if groups == 1:
        return 1, g.channels()
    return groups, groups * (g.choice(1, 1, 1, 2) if groups == channels else g.choice(1, 3, 8))


def bias(g, width):
    return [g.constant(g.normal([width], 0.3))] if g.chance(0.7) else []


def plain_conv(g, x, width=None):
    """Keeps the size."""
    axes, channels, size = spatial_axes(g, x), g.shapes[x][1], g.choice(1, 1, 3)
    width = width or g.channels()
    groups = channels if width == channels and g.chance(0.25) else 1
    shape = (width, channels // groups, *[size] * axes)
    weights = g.weights(shape, math.prod(shape[1:]))
    return g.add("Conv", x, weights, *bias(g, width), pads=[size // 2] * 2 * axes, group=groups)


def conv(g, x):
    axes = spatial_axes(g, x)
    channels, *sizes = g.shapes[x][1:]
    groups, width = groups_and_width(g, channels)

    def each(*options):
        return [g.choice(*options) for _ in sizes] if g.chance(0.3) else [g.choice(*options)] * axes

    kernel, dilations = each(1, 1, 2, 3, 3, 3, 5, 6), each(1, 1, 1, 1, 2)
    window = {"strides": each(1, 1, 1, 2, 2, 3)}
    if g.chance(0.1):
        window["auto_pad"] = g.choice("SAME_UPPER", "SAME_LOWER")
    else:
        pads = [k // 2 for k in kernel] * 2 if g.chance(0.6) else each(0, 1, 2) + each(0, 1, 2)
        for i, size in enumerate(sizes):
            g.need(size + pads[i] + pads[i + axes] > (kernel[i] - 1) * dilations[i])
        window |= {"pads": pads, "dilations": dilations}
    shape = (width, channels // groups, *kernel)
    weights = g.weights(shape, math.prod(shape[1:]))
    return after_layer(g, g.add("Conv", x, weights, *bias(g, width), group=groups, **window))


def conv_transpose(g, x):
    axes, channels = spatial_axes(g, x), g.shapes[x][1]
    groups, width = groups_and_width(g, channels)
    kernel = [g.choice(1, 2, 2, 3, 4) for _ in range(axes)]
    strides = [g.choice(1, 2, 2, 3) for _ in range(axes)]
    weights = g.weights((channels, width // groups, *kernel), channels // groups * max(kernel))
    window = {
        "strides": strides,
        "pads": [g.dice.randrange(k // 2 + 1) for k in kernel * 2],
        "output_padding": [g.dice.randrange(stride) for stride in strides],
    }
    y = g.add("ConvTranspose", x, weights, *bias(g, width), group=groups, **window)
    return after_layer(g, y)


def dense(g, x):
    depth, width = g.shapes[x][-1], g.channels()
    if len(g.shapes[x]) == 2 and g.chance(0.6):
        y = g.add("Gemm", x, g.weights((width, depth), depth), *bias(g, width), transB=1, beta=0.5)
    else:
        y = g.add("MatMul", x, g.weights((depth, width), depth))
    return after_layer(g, y)


def after_layer(g, x):
    for motif, probability in ((batch_norm, 0.25), (arithmetic, 0.25), (activation, 0.6)):
        x = motif(g, x) if g.chance(probability) else x
    return x


def batch_norm(g, x):
    gain, variance = (g.numbers.uniform(0.6, 1.4, g.shapes[x][1]) for _ in range(2))
    offset, mean = (g.normal(g.shapes[x][1], 0.3) for _ in range(2))
    return g.add("BatchNormalization", x, *map(g.constant, (gain, offset, mean, variance)))


def either_way(g, op, a, b):
    return g.add(op, a, b) if g.chance(0.6) else g.add(op, b, a)


def arithmetic(g, x):
    shape = g.shapes[x]
    ones = (1,) * len(shape)
    per_channel = (shape[1], *ones[2:])
    some = tuple(g.choice(1, size) for size in shape)
    form = g.choice((), (), ones, per_channel, (1, *per_channel), shape[-1:], some, shape)
    if len(shape) < 5 and g.chance(0.04):
        form = (1, *ones)
    values = g.numbers.uniform(0.6, 1.5, form) * g.numbers.choice([-1, 1], form)
    operand = g.constant(g.choice(2, 1, -1) if form == () and g.chance(0.5) else values)
    op = g.choice("Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min")
    return g.add(op, x, operand) if op == "Div" else either_way(g, op, x, operand)


def gated(g, x):
    """SiLU, HardSwish and GELU as exporters spell them, or nearly so."""

    def number(right):
        return g.constant(right * (1.25 if g.chance(0.08) else 1))

    source = g.other(lambda shape: shape == g.shapes[x]) if g.chance(0.1) else x
    kind = g.choice("silu", "silu", "hard", "relu6", "gelu")
    if kind == "silu":
        return either_way(g, "Mul", x, g.add("Sigmoid", source))
    if kind == "hard":
        return either_way(g, "Mul", x, g.add("HardSigmoid", source, alpha=g.choice(1 / 6, 0.2)))
    if kind == "relu6":
        gate = g.add("Clip", either_way(g, "Add", source, number(3)), number(0), number(6))
    else:
        gate = either_way(g, "Add", g.add("Erf", g.add("Div", source, number(2**0.5))), number(1))
    divisor = 6 if kind == "relu6" else 2

    def scaled(y):
        if g.chance(0.5):
            return g.add("Div", y, number(divisor))
        return either_way(g, "Mul", y, number(1 / divisor))

    place = g.choice("x", "gate", "product")
    a, b = scaled(x) if place == "x" else x, scaled(gate) if place == "gate" else gate
    product = either_way(g, "Mul", a, b)
    return scaled(product) if place == "product" else product


def activation(g, x):
    others = ("LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "Elu", "Softplus", "Abs", "Neg")
    op = g.choice("Relu", "Relu", "Relu", "gated", "gated", "Clip", "PRelu", *others, "Identity")
    if op == "gated":
        return gated(g, x)
    if op == "Clip":
        return g.add(op, x, g.constant(g.choice(0, -1)), g.constant(g.choice(1, 6)))
    if op == "PRelu":
        shape = g.choice((1,), (g.shapes[x][1], *[1] * (len(g.shapes[x]) - 2)))
        return g.add(op, x, g.constant(g.normal(shape, 0.3)))
    return g.add(op, x)


def residual(g, x):
    y = after_layer(g, plain_conv(g, x, g.shapes[x][1]))
    skip = x if g.chance(0.7) else g.other(lambda shape: shape == g.shapes[y])
    y = either_way(g, g.choice("Add", "Add", "Add", "Sub"), y, skip)
    return activation(g, y) if g.chance(0.5) else y


def combine(g, x):
    def broadcasts(shape):
        pairs = zip(shape[::-1], g.shapes[x][::-1], strict=False)
        return all(a == b or 1 in (a, b) for a, b in pairs)

    op, y = g.choice("Add", "Sub", "Mul", "Max"), g.other(broadcasts)
    return either_way(g, op, x, g.add("Tanh", y) if op == "Mul" else y)


def excite(g, x):
    spatial_axes(g, x)
    source = g.add("GlobalAveragePool", x) if g.chance(0.7) else x
    gate = plain_conv(g, source, g.choice(g.shapes[x][1], g.shapes[x][1], 1))
    return either_way(g, "Mul", x, g.add(g.choice("Sigmoid", "HardSigmoid"), gate))


def pad(g, x):
    shape = g.shapes[x]
    mode = g.choice("constant", "constant", "constant", "reflect", "edge")
    first = 2 if g.chance(0.8) else 1
    amounts = (0, 1, 1, 2, -1) if mode == "constant" and g.chance(0.3) else (0, 1, 1, 2)
    pads = [g.choice(*amounts) if axis >= first else 0 for axis in [*range(len(shape))] * 2]
    g.need(
        all(abs(amount) < size - 1 for amount, size in zip(pads, shape * 2, strict=True) if amount)
    )
    value = [g.constant(g.choice(0, 0.5))] if mode == "constant" and g.chance(0.4) else []
    y = g.add("Pad", x, g.integers(pads), *value, mode=mode)
    return g.choice(conv, conv, pool, activation)(g, y)


def concat(g, x):
    shape = g.shapes[x]
    axis = 1 if g.chance(0.7) else g.dice.randrange(len(shape))

    def joins(other):
        return other[:axis] + other[axis + 1 :] == shape[:axis] + shape[axis + 1 :]

    def part():
        if axis == 1 and 2 < len(shape) < 6 and g.chance(0.5):
            return after_layer(g, plain_conv(g, x))
        if g.chance(0.05):
            return g.constant(g.normal(shape))
        return g.other(lambda other: len(other) == len(shape) and joins(other))

    parts = [x, *(part() for _ in range(g.choice(1, 1, 2, 3)))]
    g.dice.shuffle(parts)
    return g.add("Concat", *parts, axis=axis)


def split(g, x):
    axis = 1 if g.chance(0.7) else g.dice.randrange(len(g.shapes[x]))
    size = g.shapes[x][axis]
    first = g.choice(size // 2, 16, 8, 1)
    g.need(0 < first < size)
    a, b = g.add("Split", x, g.integers([first, size - first]), axis=axis, outputs=2)
    if g.chance(0.5):
        return b
    b = g.choice(activation, residual)(g, b)
    return g.add("Concat", *g.choice((a, b), (b, a)), axis=axis)


def sliced(g, x, starts, ends, axes, steps):
    return g.add("Slice", x, *map(g.integers, (starts, ends, axes, steps)))


def slice_(g, x):
    axis = g.dice.randrange(len(g.shapes[x]))
    start, step = g.choice(0, 0, 1, 16), g.choice(1, 1, 1, 2, -1, -2)
    end = g.choice(g.shapes[x][axis], -1, start + 16)
    start, end = (start, end) if step > 0 else (-1 - start, -1000)
    y = sliced(g, x, [start], [end], [axis], [step])
    return slice_(g, y) if g.chance(0.3) else y


def focus(g, x):
    g.need(len(g.shapes[x]) == 4)
    corners = [(0, 0), (1, 0), (0, 1), (1, 1) if g.chance(0.85) else (0, 0)]
    g.dice.shuffle(corners)
    if g.chance(0.5):
        parts = [sliced(g, x, corner, [99, 99], [2, 3], [2, 2]) for corner in corners]
    else:
        parts = [
            sliced(g, sliced(g, x, [row], [99], [2], [2]), [column], [99], [3], [2])
            for row, column in corners
        ]
    return conv(g, g.add("Concat", *parts, axis=1))


def reshape(g, x):
    shape = list(g.shapes[x])
    axis = g.dice.randrange(len(shape))
    if len(shape) > 4 or (len(shape) > 2 and g.chance(0.4)):
        shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
    else:
        factor = g.choice(1, 2, 3, 4)
        g.need(shape[axis] % factor == 0)
        shape[axis : axis + 1] = g.dice.sample([factor, shape[axis] // factor], 2)
    y = g.add("Flatten", x) if g.chance(0.1) else g.add("Reshape", x, g.integers(shape))
    return g.choice(transpose, reshape)(g, y) if g.chance(0.4) else y


def transpose(g, x):
    rank = len(g.shapes[x])
    channels_last, channels_first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    order = g.choice(channels_last, channels_first, g.dice.sample(range(rank), rank))
    y = g.add("Transpose", x, perm=order)
    return g.choice(transpose, reshape, dense, activation)(g, y) if g.chance(0.5) else y


def shuffle(g, x):
    n, channels, *sizes = g.shapes[x]
    g.need(len(sizes) == 2 and channels % 4 == 0)
    if g.chance(0.4):
        return g.add("DepthToSpace", x, blocksize=2, mode=g.choice("DCR", "CRD"))
    y = g.add("Reshape", x, g.integers([n, 2, channels // 2, *sizes]))
    return g.add("Reshape", g.add("Transpose", y, perm=[0, 2, 1, 3, 4]), g.integers(g.shapes[x]))


def repeat(g, x):
    if g.chance(0.5):
        return g.add("Tile", x, g.integers([g.choice(1, 1, 2) for _ in g.shapes[x]]))
    return g.add("Expand", x, g.integers([g.choice(1, 3) if s == 1 else 1 for s in g.shapes[x]]))


def pool(g, x):
    axes = spatial_axes(g, x)
    if g.chance(0.15):
        return g.add(g.choice("GlobalAveragePool", "GlobalMaxPool"), x)
    size = g.choice(2, 3, 3, 5)
    pads = [g.choice(0, size // 2)] * axes + [g.choice(0, size // 2, size // 2)] * axes
    g.need(min(g.shapes[x][2:]) >= size)
    window = {"kernel_shape": [size] * axes, "strides": [g.choice(1, 2)] * axes, "pads": pads}
    if g.chance(0.6):
        return g.add("MaxPool", x, ceil_mode=int(max(pads) == 0 and g.chance(0.4)), **window)
    return g.add("AveragePool", x, count_include_pad=g.choice(0, 1), **window)


def pyramid(g, x):
    g.need(len(g.shapes[x]) == 4)
    sizes = g.dice.sample([3, 5, 7, 9, 13], 2)
    pools = [g.add("MaxPool", x, kernel_shape=[k, k], pads=[k // 2] * 4) for k in sizes]
    return g.add("Concat", x, *pools, axis=1)


def resize(g, x):
    g.need(len(g.shapes[x]) == 4)
    scales = g.choice((2, 2), (2, 2), (1, 2), (3, 2), (0.5, 0.5))
    mode, coordinates = g.choice(("nearest", "asymmetric"), ("linear", "half_pixel"))
    how = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    return g.add("Resize", x, "", g.constant([1, 1, *scales]), **how)


def product(g, x):
    shape = g.shapes[x]
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    keys = g.add("Transpose", g.add("Tanh", g.other(lambda other: other == shape)), perm=order)
    scores = g.add("Div", g.add("MatMul", x, keys), g.constant(shape[-1]))
    return g.add("MatMul", g.add("Softmax", scores), x) if g.chance(0.5) else scores


def reduce(g, x):
    axis = g.dice.randrange(len(g.shapes[x]))
    op = g.choice("ReduceMean", "ReduceMax", "Softmax", "LayerNormalization")
    if op == "LayerNormalization":
        return g.add(op, x, g.constant(np.ones(g.shapes[x][-1])), epsilon=0.5)
    return g.add(op, x, axis=axis) if op == "Softmax" else g.add(op, x, axes=[axis])


# With their weights.
MOTIFS = {
    conv: 16,
    plain_conv: 4,
    conv_transpose: 3,
    dense: 2,
    batch_norm: 1,
    arithmetic: 3,
    activation: 4,
    residual: 6,
    combine: 4,
    excite: 2,
    pad: 4,
    concat: 6,
    split: 4,
    slice_: 3,
    focus: 2,
    reshape: 2,
    transpose: 2,
    shuffle: 2,
    repeat: 1,
    pool: 4,
    pyramid: 1,
    resize: 3,
    product: 1,
    reduce: 1,
}
