"""Values that FP16 cannot hold: rescaled where the compiler can tell, else computed again."""

import json

import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference, relative_error

X = random(1, 20, 6, 6)
REPEATED = "repeated in FP32"
SOME = np.arange(20) % 5 == 0

# The input's shape, the first layer, its weights' shape, and their axis of output channels.
LAYERS = {
    "conv": (X.shape, "Conv<pads=[1,1,1,1]>(x, u, b)", (20, 20, 3, 3), 0),
    "depthwise": (X.shape, "Conv<group=20, pads=[1,1,1,1]>(x, u, b)", (20, 1, 3, 3), 0),
    "transposed": (X.shape, "ConvTranspose<strides=[2,2]>(x, u, b)", (20, 20, 2, 2), 1),
    "dense": ((9, 20), "Gemm(x, u, b)", (20, 20), 1),
}


def along(values, axis, rank):
    shape = [-1 if index == axis else 1 for index in range(rank)]
    return np.broadcast_to(np.float32(values), 20).reshape(shape)


def two_layers(kind="conv", gain=1.0, bias=0.0, between="Relu(c)", undo=1.0):
    """`gain` and `bias` go by the first layer's channels, and so does `undo` in the second."""
    shape, first, weights, axis = LAYERS[kind]
    dense = kind == "dense"
    v = random(20, 20, seed=1, scale=0.3) * along(undo, 0 if dense else 1, 2)
    return parse(
        f"""(float{list(shape)} x) => (float[{",".join("?" * len(shape))}] y) {{
            c = {first}  a = {between}  y = {"MatMul" if dense else "Conv"}(a, v) }}""",
        u=random(*weights, scale=0.2) * along(gain, axis, len(weights)),
        b=random(20) * np.float32(bias),
        v=v if dense else v[:, :, None, None],
        zero=np.float32(0),
        six=np.float32(6),
    )


def run(work, inputs, device="sim"):
    """The first output, and what the run had to say."""
    flags = ("-o", work.folder / "out", "--device", device)
    said = command("knapper-run", work.blob, *work.save(inputs), *flags).stderr
    return np.load(work.folder / "out" / "output_0.npy"), said


def check(work, model, x, *flags, repeats=False, device="sim"):
    """Each channel is right. With `repeats` None, the run may get there either way."""
    work.compile(model, *flags, target="rk3588")
    actual, said = run(work, [x], device)
    expected = reference(model, [x])[0]
    for channel in range(expected.shape[1]):
        assert relative_error(actual[:, channel], expected[:, channel]) < 0.01, channel
    if repeats is not None:
        assert (REPEATED in said) == repeats, said
        assert work.inspect()["npu_mac_share"] == 1


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("gain", [1e-9, 1e7])
@pytest.mark.parametrize("channels", [True, SOME], ids=["all", "some"])
def test_huge_and_tiny_weights(work, kind, gain, channels):
    gains = np.where(channels, gain, 1)
    # Nothing tells whether uneven depthwise filters meet an input that is uneven too.
    is_clear = channels is True or kind != "depthwise"
    model = two_layers(kind, gains, bias=gains, undo=1 / gains)
    check(work, model, random(*LAYERS[kind][0]), repeats=False if is_clear else None)


@pytest.mark.parametrize("between", ["Clip(c, zero, six)", "LeakyRelu(c)", "Tanh(c)"])
def test_tiny_channels_pass_an_activation(work, between):
    gains = np.where(SOME, 1e-9, 1)
    model = two_layers(gain=gains, between=between, undo=1 / gains)
    check(work, model, X, repeats=None if between == "Tanh(c)" else False)


def test_channels_that_have_decayed_cost_nothing(work):
    work.compile(two_layers(between="Clip(c, zero, six)"), target="rk3588")
    plain = work.operations()
    check(work, two_layers(gain=np.where(SOME, 1e-20, 1), between="Clip(c, zero, six)"), X)
    assert work.operations() == plain


@pytest.mark.parametrize("bias", [1e-12, 1e8, np.where(SOME, 1e9, 1)], ids=["tiny", "huge", "some"])
def test_huge_and_tiny_biases(work, bias):
    check(work, two_layers(bias=bias), X, repeats=None)


def test_a_huge_bias_leaves_the_products_their_bits(work):
    model = parse(
        """(float[1,20,6,6] x) => (float[?,?,?,?] y) {
            c = Conv(x, u, b)  m = GlobalAveragePool(c)  y = Sub(c, m) }""",
        u=random(20, 20, 1, 1, scale=10),
        b=np.full(20, 1e5, np.float32),
    )
    check(work, model, X)


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("size", [1e-9, 1e7])
def test_the_inputs_scale(work, kind, size):
    model, x = two_layers(kind, gain=1 / size, bias=1), random(*LAYERS[kind][0], scale=size)
    check(work, model, x, repeats=size < 1)
    check(work, model, x, "--precision=fp16", *work.calibration([[x]]))


@pytest.mark.parametrize("size", [1e-9, 1e9])
@pytest.mark.parametrize("groups", [1, 20])
def test_input_channels_of_their_own_scale(work, size, groups):
    sizes = np.where(SOME, size, 1)
    model = parse(
        f"(float[1,20,6,6] x) => (float[?,?,?,?] y) {{ y = Conv<group={groups}>(x, u) }}",
        u=random(20, 20 // groups, 3, 3) / along(sizes, 1 if groups == 1 else 0, 4),
    )
    x = X * along(sizes, 1, 4)
    check(work, model, x, repeats=None)
    check(work, model, x, "--precision=fp16", *work.calibration([[x]]))


@pytest.mark.parametrize("device", ["sim", "cpu"])
@pytest.mark.parametrize(
    "after",
    [
        "n = Neg(c)  y = Relu(n)",
        "y = Clip(c, zero, six)",
        "y = Sigmoid(c)",
        "y = Softmax<axis=1>(c)",
        "y = MaxPool<kernel_shape=[2,2]>(c)",
    ],
)
def test_an_infinity_that_later_layers_would_hide(work, after, device):
    """The first layer overflows. The second brings its results back to ordinary sizes."""
    model = parse(
        f"""(float[1,20,6,6] x) => (float[?,?,?,?] y) {{
            h = Conv(x, u)  a = Relu(h)  c = Conv(a, v)  {after} }}""",
        u=random(20, 20, 1, 1, scale=10),
        v=random(20, 20, 1, 1, seed=1, scale=1e-4),
        zero=np.float32(0),
        six=np.float32(6),
    )
    check(work, model, X * 700, repeats=True, device=device)


def long_chain(gains):
    """ReLU layers that share a job. The last one's ReLU6 hides whatever it is given."""
    nodes = " ".join(
        f"c{i} = Conv(a{i}, w{i})  a{i + 1} = Relu(c{i})" for i in range(len(gains) - 1)
    )
    last = len(gains) - 1
    weights = {
        f"w{i}": random(20, 20, 1, 1, seed=i, scale=0.32 * gain) for i, gain in enumerate(gains)
    }
    return parse(
        f"""(float[1,20,6,6] a0) => (float[?,?,?,?] y) {{
            {nodes}  c = Conv(a{last}, w{last})  y = Clip(c, zero, six) }}""",
        zero=np.float32(0),
        six=np.float32(6),
        **weights,
    )


@pytest.mark.parametrize("place", [0, 2, 5])
@pytest.mark.parametrize(("size", "repeats"), [(1, False), (100, False), (3000, True)])
def test_an_overflow_in_the_middle_of_a_job(work, place, size, repeats):
    gains = [1.0] * 9
    gains[place : place + 2] = 30, 1 / 30
    model, x = long_chain(gains), X * size
    work.compile(model, target="rk3588")
    actual, said = run(work, [x])
    assert (REPEATED in said) == repeats
    # FP16's rounding shows in the few values that the clip lets through.
    assert relative_error(actual, reference(model, [x])[0]) < 0.1


def test_an_overflow_on_the_way_to_an_fp32_layer(work):
    model = two_layers(gain=50, undo=0.02)
    model.graph.node[-1].name = "last"
    check(work, model, X * 1000, "--layer-precision=last=fp32", repeats=None)


def test_weights_that_were_lost_make_an_overflow_an_error(work):
    """The samples say that the channels with tiny weights do not count, but in this run they do."""
    sizes = along(np.where(SOME, 1e10, 1), 1, 4)
    model = parse(
        "(float[1,20,6,6] x) => (float[?,?,?,?] y) { y = Conv(x, u) }",
        u=random(20, 20, 1, 1) / sizes,
    )
    work.compile(model, "--precision=fp16", *work.calibration([[X]]), target="rk3588")
    arguments = (work.blob, *work.save([X * sizes]), "-o", work.folder / "out")
    assert "its input overflows FP16" in command("knapper-run", *arguments, status=1).stderr


def test_tiny_input_channels_pass_a_depthwise_layer(work):
    sizes = np.where(SOME, 1e-9, 1)
    check(work, two_layers("depthwise", undo=1 / sizes), X * along(sizes, 1, 4), repeats=None)


def test_a_mask_of_infinities(work):
    model = parse(
        """(float[1,20,6,6] x) => (float[?,?,?,?] y) {
            c = Conv(x, u)  m = Add(c, mask)  s = Softmax<axis=1>(m)  y = Conv(s, v) }""",
        u=random(20, 20, 1, 1, scale=0.3),
        mask=along(np.where(SOME, -np.inf, 0), 1, 4),
        v=random(20, 20, 1, 1, seed=1),
    )
    check(work, model, X)


def test_an_infinite_input_gives_what_fp32_gives(work):
    model = parse(
        "(float[1,20,6,6] x) => (float[?,?,?,?] y) { y = Conv<group=20>(x, u) }",
        u=random(20, 1, 1, 1),
    )
    x = np.where(X > 1, -np.inf, X)
    work.compile(model, target="rk3588")
    np.testing.assert_allclose(run(work, [x])[0], reference(model, [x])[0], rtol=2e-3)


def test_an_fp16_layer_among_int8_ones(work):
    model = parse(
        """(float[1,20,6,6] x) => (float[?,?,?,?] y) {
            half = Conv(x, u)  t = Tanh(half)  y = Conv(t, v) }""",
        u=random(20, 20, 1, 1),
        v=random(20, 20, 1, 1, seed=1),
    )
    model.graph.node[0].name = "half"
    work.compile(model, *work.calibration([[X]]), "--layer-precision=half=fp16", target="rk3588")
    actual, said = run(work, [X * 1e6])
    assert REPEATED in said
    assert relative_error(actual, reference(model, [X * 1e6])[0]) < 0.06


@pytest.mark.parametrize("gain", [1e-9, 1e7, np.where(SOME, 1e-9, 1)], ids=["tiny", "huge", "some"])
def test_fp16_on_the_cpu(work, gain):
    model = two_layers(gain=gain, undo=1 / gain)
    work.compile(model, "--precision=fp16")
    assert relative_error(work.run([X])[0], reference(model, [X])[0]) < 0.01


def test_the_analysis_sees_through_the_scales(work):
    model = work.path_of(two_layers(gain=1e7, undo=1e-7))
    flags = ("--target=rk3588", "--precision=fp16", "--json", *work.calibration([[X]]))
    layers = json.loads(command("knapper", "analyze", model, *flags).stdout)["layers"]
    errors = [layer["accumulated_error"] for layer in layers if layer["precision"] == "float16"]
    assert len(errors) == 2 and all(0 < error < 2e-3 for error in errors)
