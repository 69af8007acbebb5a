"""compile, load and run, against ONNX Runtime."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import DEMO, ROOT, output_of
from support.models import assert_close, parse, random, reference, relative_error

pytestmark = pytest.mark.filterwarnings("error")

CONV = parse(
    "(float[1,3,16,24] x) => (float[1,8,16,24] y) { c = Conv<pads=[1,1,1,1]>(x, w) y = Relu(c) }",
    w=random(8, 3, 3, 3),
)
PAIR = parse(
    "(float[2,3] a, float[3] b) => (float[2,3] sum, float[2,3] product)"
    "{ sum = Add(a, b) product = Mul(a, b) }"
)
A, B = random(2, 3), random(3)


@pytest.fixture
def compiled(knapper, work):
    def make(model, **options):
        return knapper.compile(work.path_of(model), work.blob, **{"target": "cpu"} | options)

    return make


@pytest.fixture
def pair(knapper, compiled):
    return knapper.load(compiled(PAIR))


def test_inputs_in_order_or_by_name(pair):
    assert [(t.name, t.dtype, t.shape, t.color) for t in pair.inputs] == [
        ("a", np.float32, (2, 3), None),
        ("b", np.float32, (3,), None),
    ]
    assert_close(pair.run(A, B), reference(PAIR, [A, B]))
    assert_close(pair.run({"b": B, "a": A}), reference(PAIR, [A, B]))


def test_a_run_with_bad_values_leaves_the_model_as_it_was(knapper, compiled, work):
    x = random(1, 3, 16, 24)
    samples = [[random(1, 3, 16, 24, seed=seed)] for seed in range(20)]
    model = knapper.load(compiled(CONV, calibration=work.calibration(samples)[1]))
    before = model.run(x)
    with pytest.raises(knapper.Error, match="input 'x' holds a NaN"):
        model.run(np.where(x > 2, np.nan, x))
    np.testing.assert_array_equal(model.run(x), before)


def test_arrays_of_any_layout(pair):
    read_only = np.frombuffer(A.tobytes(), np.float32).reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3)
    backward = A[::-1, ::-1].copy()[::-1, ::-1]
    forms = [np.asfortranarray(A), A.astype(">f4"), A.astype(np.float64), A.tolist()]
    for a in [*forms, read_only, unaligned, backward]:
        assert_close(pair.run(a, B), reference(PAIR, [A, B]))


def test_every_element_type_and_odd_shapes(knapper, compiled):
    types = ["bool", "float16", "float", "double"]
    types += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    ports = [f"{name}[2]" for name in types] + ["float", "float[0,3]"]
    inputs, outputs = (", ".join(f"{p} {v}{i}" for i, p in enumerate(ports)) for v in "xy")
    body = " ".join(f"y{i} = Identity(x{i})" for i in range(len(ports)))
    source = parse(f"({inputs}) => ({outputs}) {{ {body} }}")
    arrays = [np.array([0, 7], "float32" if name == "float" else name) for name in types]
    arrays += [np.array(2.5, np.float32), np.zeros((0, 3), np.float32)]
    assert_close(knapper.load(compiled(source)).run(*arrays), reference(source, arrays))


def test_a_run_copies_nothing(knapper, compiled):
    model = knapper.load(compiled(parse("(float[512,512] x) => (float[512,512] y) { y = Neg(x) }")))
    x, out = random(512, 512), [np.empty((512, 512), np.float32)]
    x.flags.writeable = False
    tracemalloc.start()
    results = model.run(x, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10 and results[0] is out[0]
    np.testing.assert_array_equal(out[0], -x)


def test_bounded_outputs_have_their_real_shapes(knapper, compiled):
    source = parse("(float[3,4] x) => (int64[2,N] y) { y = NonZero(x) }")
    model = knapper.load(compiled(source))
    out = [np.empty((2, 12), np.int64)]
    for least in (0, 9, -9):
        x = np.float32(random(3, 4) > least)
        assert_close(model.run(x), reference(source, [x]))
        assert_close(model.run(x, out=out), reference(source, [x]))
    assert np.shares_memory(model.run(np.eye(3, 4), out=out)[0], out[0])


def test_wrong_arguments_are_named(pair):
    good = np.empty((2, 3), np.float32)
    for error, words, inputs, out in [
        (ValueError, "one array for each", [[A, B]], None),
        (ValueError, r"not \['a', 'c'\]", [{"a": A, "c": B}], None),
        (ValueError, r"'a' needs shape \(2, 3\), not \(3, 2\)", [A.T, B], None),
        (TypeError, "'b' needs an array of real numbers, not NoneType", [A, None], None),
        (TypeError, "complex", [A * 1j, B], None),
        (ValueError, "list of 2", [A, B], [good]),
        (ValueError, "'product' must be float32", [A, B], [good, np.empty((2, 3))]),
        (ValueError, "contiguous", [A, B], [good, np.empty((3, 2), np.float32).T]),
        (ValueError, "writable", [A, B], [good, np.broadcast_to(good.copy(), (2, 3))]),
        (ValueError, "overlaps", [A, B], [good, good]),
        (ValueError, "overlaps", [A, B], [good, A]),
    ]:
        with pytest.raises(error, match=words):
            pair.run(*inputs, out=out)
    assert_close(pair.run(A, B), reference(PAIR, [A, B]))


def test_an_image_input_never_truncates(knapper, compiled):
    model = knapper.load(compiled(CONV, mean=[1, 2, 3], std=64, color="bgr", resize="letterbox"))
    assert model.inputs == (knapper.TensorInfo("x", np.uint8, (1, 16, 24, 3), "bgr", "letterbox"),)
    pixels = np.random.default_rng(0).integers(0, 256, (16, 24, 3))
    expected = reference(CONV, [np.float32((pixels - [1, 2, 3]) / 64).transpose(2, 0, 1)[None]])
    for form in (np.uint8, np.int64, np.float32):
        assert_close(model.run(pixels.astype(form)), expected)
    for wrong in (pixels / 255, pixels + 1, pixels - 1, pixels * np.nan):
        with pytest.raises(ValueError, match="pixels of 0"):
            model.run(wrong)


def test_a_failed_run_leaves_the_model_usable(knapper, compiled):
    source = parse("(int64[1] i) => (float[1] y) { y = Gather(table, i) }", table=B)
    model = knapper.load(compiled(source))
    with pytest.raises(knapper.Error, match="index"):
        model.run([3])
    assert model.run([2])[0] == B[2]


@pytest.mark.parametrize("instances", [1, 3])
def test_threads_share_a_model(knapper, compiled, instances):
    model = knapper.load(compiled(CONV), instances=instances)
    frames = [random(1, 3, 16, 24, seed=seed) for seed in range(8)]
    expected = [reference(CONV, [frame]) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.run, frames * 50))
    for result, wanted in zip(results, expected * 50, strict=True):
        assert_close(result, wanted)


def test_other_threads_go_on_during_a_run(knapper, compiled):
    model = knapper.load(compiled(DEMO / "shapes.onnx", std=255), threads=1)
    pixels = np.zeros(model.inputs[0].shape, np.uint8)
    out = model.run(pixels)
    wake, woke = threading.Event(), []
    other = threading.Thread(target=lambda: woke.append(wake.wait()))
    interval = sys.getswitchinterval()
    # The other thread now gets the interpreter only if this one gives it up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        wake.set()
        for _ in range(2000):
            if not woke:
                model.run(pixels, out=out)
        assert woke
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_int8_from_arrays_and_the_warning_without_an_npu(knapper, compiled):
    samples = (random(1, 3, 16, 24, seed=seed) for seed in range(12))
    path = compiled(CONV, target="rk3588", calibration=samples, flags=["--quick"])
    x = random(1, 3, 16, 24)
    model = knapper.load(path, device="cpu")
    assert 1e-4 < relative_error(model.run(x)[0], reference(CONV, [x])[0]) < 0.03
    try:
        knapper.load(path, device="npu")
    except knapper.Error:
        with pytest.warns(knapper.KnapperWarning, match="CPU") as caught:
            assert knapper.load(path, instances=2).device == "cpu"
        assert [warning.filename for warning in caught] == [__file__]


def test_compiler_warnings_and_progress(knapper, compiled, capsys):
    with pytest.warns(knapper.KnapperWarning, match="only 1 calibration") as caught:
        compiled(CONV, calibration=[(random(1, 3, 16, 24),)], verbose=True)
    printed = capsys.readouterr()
    assert len(caught) == 1 and "\n" not in str(caught[0].message)
    assert "calibrating" in printed.err and "int8" in printed.err and printed.out == ""


def test_bytes_and_metadata(knapper, compiled):
    source = onnx.ModelProto.FromString(PAIR.SerializeToString())
    onnx.helper.set_model_props(source, {"names": "猫"})
    content = compiled(source).read_bytes()
    for form in (bytes, bytearray, memoryview):
        model = knapper.load(form(content))
        assert (model.metadata("names"), model.metadata("other")) == ("猫", None)
        assert_close(model.run(A, B), reference(PAIR, [A, B]))


def test_files_that_are_no_model(knapper, compiled, tmp_path):
    content = compiled(PAIR).read_bytes()
    for source, words in [
        (b"", "empty"),
        (content[:-1], "truncated"),
        (b"RKNN" + bytes(99), "Rockchip's toolkit.*knapper compile"),
        (tmp_path / "model.onnx", r"model\.onnx: it is not a \.knap"),
        (tmp_path / os.fsdecode(b"\xff.knap"), "No such file"),
    ]:
        with pytest.raises(knapper.Error, match=words):
            knapper.load(source)
    for options in ({"device": "gpu"}, {"threads": -1}, {"threads": 2**40}, {"instances": 0}):
        with pytest.raises(ValueError, match=next(iter(options))):
            knapper.load(content, **options)


@pytest.mark.parametrize("name", ["-m.onnx", "--help", "inspect", "[a, b]", "模 型=$x.onnx"])
def test_names_are_never_flags(knapper, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    nodes = [onnx.helper.make_node("Mul", [name, "-k"], ["-cut"])]
    nodes.append(onnx.helper.make_node("Neg", ["-cut"], ["y"]))
    x, k, y = (onnx.helper.make_tensor_value_info(n, 1, ["a", "b"]) for n in (name, "-k", "y"))
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x, k], [y])), name)
    options = {"input_shapes": {name: (2, 3)}, "input_values": {"-k": [B]}, "outputs": ["-cut"]}
    assert knapper.compile(name, "-o", target="cpu", **options) == Path("-o")
    assert_close(knapper.load("-o").run({name: A}), [A * B])


def test_compile_errors(knapper, compiled):
    with pytest.raises(knapper.Error, match=r"^there is no back end for 'rk9999'.*cpu"):
        compiled(PAIR, target="rk9999")
    with pytest.raises(knapper.Error, match=r"(?s)'summ': similar to.*Leave --output out"):
        compiled(PAIR, outputs=["summ"])
    with pytest.raises(ValueError, match="int4"):
        compiled(PAIR, precision="int4")
    with pytest.raises(knapper.Error, match=r"^sample_0_input_0\.npy: it is float32"):
        compiled(CONV, calibration=[A])
    with pytest.raises(TypeError, match="folder or list"):
        compiled(CONV, calibration=["a.jpg"])


def test_an_interrupt_ends_the_compiler(installed, work):
    # The compiler waits for a reader of its output, so it cannot finish first.
    os.mkfifo(work.blob)
    script = "import knapper, sys; knapper.compile(*sys.argv[1:], verbose=True)"
    model = work.path_of(parse("(float[N,2] x) => (float[N,2] y) { y = Neg(x) }"))
    words = [installed.python, "-c", script, model, work.blob]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(words, preexec_fn=default, **options) as process:
        assert "free batch size" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_model_is_refused_after_a_fork(installed, compiled):
    script = """if True:
        import os, sys, knapper, numpy as np
        inputs = np.ones((2, 3), "f"), np.ones(3, "f")
        model = knapper.load(sys.argv[1], threads=3)
        model.run(*inputs)
        if os.fork() == 0:
            try:
                model.run(*inputs)
            except ValueError as error:
                print(error)
            model = knapper.load(sys.argv[1])
        else:
            assert os.wait()[1] == 0
        print(model.run(*inputs)[0].sum())
    """
    printed = output_of(installed.python, "-c", script, compiled(PAIR), timeout=60).splitlines()
    assert "before fork()" in printed[0] and printed[1:] == ["12.0", "12.0"]


def test_shapes_of_one_size_pick_their_own_plans(knapper, compiled):
    model = parse("(float[H,W] x) => (float[?,?] y) { y = Transpose(x) }")
    loaded = knapper.load(compiled(model, input_shapes={"x": [(2, 3), (3, 2), (1, 4)]}))
    assert [plan.outputs[0].shape for plan in loaded.plans] == [(3, 2), (2, 3), (4, 1)]
    for x in (A.T, A, random(1, 4)):
        np.testing.assert_array_equal(loaded.run(x)[0], x.T)
    with pytest.raises(ValueError, match="compiled for"):
        loaded.run(random(6, 1))


def test_kernels_from_a_library(knapper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = parse(
        "(float[2,3] a) => (float[2,3] y, int32 n) { y, n = my.ops.Amplify<gain=3.0>(a) }"
    )
    source.opset_import.append(onnx.helper.make_opsetid("my.ops", 1))
    onnx.save(source, "model.onnx")
    knapper.compile("model.onnx", "m.knap", flags=["--kernel=my.ops.Amplify=input0,scalar:int32"])
    model = knapper.load("m.knap", device="cpu")
    with pytest.raises(ValueError, match=r"load_kernels\(\)"):
        model.run(A)
    with pytest.raises(knapper.Error, match=r"kernel\.so.*cc -shared"):
        knapper.load_kernels("kernel.so")
    build = ("cc", ROOT / "tests/support/user_kernel.c", f"-I{ROOT}/runtime/include", "-shared")
    output_of(*build, "-DAS_LIBRARY", "-fPIC", "-o", tmp_path / "kernel.so")
    output_of(*build, "-DAS_LIBRARY", "-fPIC", "-Dknap_kernels=other", "-o", tmp_path / "other.so")
    with pytest.raises(knapper.Error, match="exports no knap_kernels"):
        knapper.load_kernels("other.so")
    knapper.load_kernels("kernel.so")
    assert_close(model.run(A), [3 * A, np.int32((A > 0).sum())])
