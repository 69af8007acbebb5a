"""Convolutions, resizing, pooling, sampling and Fourier transforms, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper
from support.models import assert_close, parse, random, reference, relative_error


def one_node(op, inputs, constants=(), opset=19, outputs=("float y",), order=None, **attributes):
    """`inputs` are fed at run time. Both they and `constants` map names to arrays."""
    model = parse("() => () {}", opset, **dict(constants))
    for name, array in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
    for kind, name in map(str.split, outputs):
        element = helper.TensorProto.DataType.Value(kind.upper())
        model.graph.output.append(helper.make_tensor_value_info(name, element, None))
    names = [port.name for port in model.graph.output]
    model.graph.node.append(
        helper.make_node(op, order or [*inputs, *constants], names, **attributes)
    )
    return model, list(inputs.values())


def check(work, model, inputs):
    work.compile(model)
    assert_close(work.run(inputs), reference(model, inputs))


def draw(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions(work, op, seed):
    rng = np.random.default_rng(seed)
    axes = 1 + seed % 3
    groups, ins, outs = [(1, 3, 5), (1, 18, 17), (6, 1, 1), (2, 3, 2)][seed % 4]
    kernel, strides = draw(rng, 1, 4, axes), draw(rng, 1, 3, axes)
    attributes = {"group": groups, "strides": strides, "dilations": draw(rng, 1, 2, axes)}
    if seed % 7 == 0:
        attributes |= {"auto_pad": ["SAME_UPPER", "SAME_LOWER"][seed % 2], "dilations": [1] * axes}
    else:
        attributes["pads"] = draw(rng, 0, 3, 2 * axes)
    shape = (groups * outs, ins)
    if op == "ConvTranspose":
        shape = (groups * ins, outs)
        attributes["output_padding"] = [int(rng.integers(stride)) for stride in strides]
    inputs = {"x": random(2, groups * ins, *draw(rng, 7, 9, axes))}
    constants = {"w": random(*shape, *kernel, scale=0.3), "b": random(groups * outs)}
    if seed % 5 < 2:
        name = "wb"[seed % 5]
        inputs[name] = constants.pop(name)
    check(work, *one_node(op, inputs, constants, order=["x", "w", "b"], **attributes))


def normalization(channels):
    statistics = {name: random(channels, seed=seed) for seed, name in enumerate("gom")}
    return statistics | {"v": 1 + random(channels) ** 2}


def decoder(kernel, pad):
    text = f"""(float[1,8,9,11] x) => (float[1,4,h,w] y) {{
        a = ConvTranspose<strides=[2,2], pads=[{pad},{pad},{pad},{pad}]>(x, up)
        b = BatchNormalization(a, g, o, m, v)
        c = Relu(b)
        y = Conv(c, last) }}"""
    weights = {"up": random(8, 20, kernel, kernel, scale=0.3), "last": random(4, 20, 1, 1)}
    return parse(text, **weights, **normalization(20))


@pytest.mark.parametrize(("kernel", "pad"), [(2, 0), (3, 1), (4, 1)])
def test_a_transposed_convolution_takes_in_what_follows(work, kernel, pad):
    check(work, decoder(kernel, pad), [random(1, 8, 9, 11)])
    layers = [name for name in work.operations() if not name.startswith(("Relayout", "Remap"))]
    assert len(layers) == 3 and layers[1] == "DepthToSpace", layers


@pytest.mark.parametrize(("kernel", "pad"), [(2, 0), (4, 1)])
def test_a_transposed_convolution_stays_in_int8(work, kernel, pad):
    model, samples = decoder(kernel, pad), [[random(1, 8, 9, 11, seed=seed)] for seed in range(4)]
    work.compile(model, *work.calibration(samples))
    assert relative_error(work.run(samples[0])[0], reference(model, samples[0])[0]) < 0.05
    assert sum(name.startswith("Quantize") for name in work.operations()) == 1


def test_a_chain_of_1d_layers_changes_layout_only_at_its_ends(work):
    text = """(float[1,20,40] x) => (float[1,20,19] y) {
        a = Conv<pads=[1,1]>(x, w)
        b = BatchNormalization(a, g, o, m, v)
        c = Relu(b)
        d = Conv<pads=[1,1]>(c, w)
        e = Add(c, d)
        f = MaxPool<kernel_shape=[2], strides=[2]>(e)
        y = Conv<pads=[1,0]>(f, w) }"""
    check(
        work, parse(text, w=random(20, 20, 3, scale=0.1), **normalization(20)), [random(1, 20, 40)]
    )
    assert len(work.operations()) == 6, work.operations()


COORDINATES = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"


@pytest.mark.parametrize("size", [(14, 27), (3, 4), (1, 20)])
@pytest.mark.parametrize("coordinates", COORDINATES.split())
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_after_a_convolution(work, mode, coordinates, size):
    text = f"""(float[2,3,7,9] x) => (float[2,20,h,w] y) {{
        a = Conv(x, k)
        y = Resize<mode="{mode}", coordinate_transformation_mode="{coordinates}">(a, , , sizes)
    }}"""
    check(work, parse(text, 19, k=random(20, 3, 1, 1), sizes=[2, 20, *size]), [random(2, 3, 7, 9)])


@pytest.mark.parametrize("scales", [(2, 3), (1.5, 2.6), (0.6, 0.4)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [9, 10, 11])
def test_resize_by_scales_in_each_version(work, opset, mode, scales):
    op, scales = ("Upsample", np.maximum(scales, 1)) if opset == 9 else ("Resize", scales)
    constants = {"roi": np.float32([])} if opset == 11 else {}
    constants["scales"] = np.float32([1, 1, *scales])
    check(work, *one_node(op, {"x": random(1, 2, 7, 9)}, constants, opset, mode=mode))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_of_bytes_rounds_and_saturates(work, mode):
    pixels = np.random.default_rng(0).choice(np.uint8([0, 77, 255]), (1, 1, 8, 8))
    options = {"constants": {"sizes": [1, 1, 13, 5]}, "order": ["x", "", "", "sizes"], "mode": mode}
    work.compile(one_node("Resize", {"x": pixels}, outputs=["uint8 y"], **options)[0])
    exact = reference(*one_node("Resize", {"x": np.float32(pixels)}, **options))[0]
    assert np.abs(work.run([pixels])[0] - exact.clip(0, 255)).max() < 0.501


@pytest.mark.parametrize("seed", range(12))
def test_pools(work, seed):
    rng = np.random.default_rng(seed)
    axes = 1 + seed % 3
    window = {"kernel_shape": draw(rng, 2, 3, axes), "strides": draw(rng, 1, 2, axes)}
    window |= {"pads": draw(rng, 0, 1, 2 * axes), "ceil_mode": seed // 6}
    inputs = {"x": random(2, 3, *draw(rng, 5, 8, axes)).round()}  # with ties
    both = ["float y", "int64 at"]
    check(work, *one_node("MaxPool", inputs, outputs=both, storage_order=seed % 2, **window))
    check(work, *one_node("LpPool", inputs, p=1 + seed % 3, **window))
    check(work, *one_node("GlobalLpPool", inputs, p=1 + seed % 3))


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "axes"), [("nearest", 2), ("linear", 2), ("cubic", 2), ("linear", 3)]
)
def test_grid_sample(work, mode, axes, border, aligned):
    inputs = {"x": random(2, 3, *[4, 5, 6][:axes]), "grid": random(2, *[7] * axes, axes, scale=1.5)}
    options = {"mode": mode, "padding_mode": border, "align_corners": aligned}
    model, arrays = one_node("GridSample", inputs, opset=20, **options)
    check(work, model, arrays)
    wild = arrays[1].copy()
    wild[0].flat = [np.nan, np.inf, -1e30, 0.5, 3e9]
    assert_close([work.run([arrays[0], wild])[0][1]], [reference(model, arrays)[0][1]])


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(work, opset, mode, samples):
    corners = random(6, 2, scale=6) + 6
    boxes = np.hstack([corners, corners + np.abs(random(6, 2, seed=1, scale=12))])
    inputs = {"x": random(2, 3, 9, 11), "boxes": boxes, "batch": np.arange(6) % 2}
    options = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "mode": mode}
    check(work, *one_node("RoiAlign", inputs, opset=opset, sampling_ratio=samples, **options))


def test_deform_conv(work):
    inputs = {"x": random(2, 4, 7, 6), "at": random(2, 24, 4, 4), "mask": random(2, 12, 4, 4)}
    constants = {"w": random(6, 2, 3, 2), "b": random(6)}
    options = {"group": 2, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2]}
    order = ["x", "w", "at", "b", "mask"]
    check(
        work, *one_node("DeformConv", inputs, constants, order=order, pads=[1, 0, 1, 0], **options)
    )


@pytest.mark.parametrize("length", [5, 8, 12])
@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0)]
)
def test_dft(work, parts, inverse, onesided, length):
    inputs = {"x": random(2, 8, 3, parts)}
    check(work, *one_node("DFT", inputs, {"n": length}, inverse=inverse, onesided=onesided))


def test_stft(work):
    check(work, *one_node("STFT", {"x": random(2, 100, 1)}, {"step": 7, "window": random(20)}))


def test_an_unknown_mode_is_refused_with_the_known_ones(work):
    constants = {"scales": np.float32([1, 1, 2, 2])}
    model, _ = one_node("Resize", {"x": random(1, 1, 2, 2)}, constants, 10, mode="area")
    assert "mode 'area' is unknown; ONNX has nearest, linear, cubic" in work.refusal(model)
