"""Operators that the user supplies, as ONNX functions or as C kernels."""

import subprocess

import numpy as np
import onnx
import pytest
from support.commands import BIN, ROOT, SANITIZED, command, output_of
from support.importing import simplify
from support.models import assert_close, parse, random, reference, relative_error

X = random(1, 16, 8, 8)
KERNEL = ("--kernel", "my.ops.Amplify=input0,scalar:int32")
FUNCTIONS = """<ir_version: 8, opset_import: ["" : 17]> library () => () {}
<domain: "my.ops", opset_import: ["" : 17]>
Amplify <gain> (x) => (y, count) {
    factor = Constant<value_float: float = @gain>()
    y = Mul(x, factor)
    zero = Constant<value_float = 0.0>()
    above = Greater(x, zero)
    ones = Cast<to=6>(above)
    count = ReduceSum<keepdims=0>(ones)
}"""


def model_with(attribute="gain=2.5", last="Identity(c)"):
    text = f"""(float[1,16,8,8] x) => (float[1,16,8,8] y, int32 count) {{
        a = Conv(x, w)
        b, count = my.ops.Amplify<{attribute}>(a)
        c = Conv(b, w)
        y = {last}
    }}"""
    model = parse(text, 17, w=random(16, 16, 1, 1, scale=0.3))
    model.opset_import.append(onnx.helper.make_opsetid("my.ops", 1))
    return model


@pytest.fixture(scope="module")
def expected():
    model = model_with()
    model.functions.extend(onnx.parser.parse_model(FUNCTIONS).functions)
    return reference(model, [X])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if SANITIZED:
        pytest.skip("the sanitizer has to be the first library loaded")
    folder, libraries = tmp_path_factory.mktemp("kernel"), BIN.parent / "lib"
    source = ("cc", ROOT / "tests/support/user_kernel.c", f"-I{ROOT}/runtime/include")
    output_of(*source, "-DAS_LIBRARY", "-shared", "-fPIC", "-o", folder / "kernel.so")
    output_of(
        *source, f"-L{libraries}", "-lknapper", f"-Wl,-rpath,{libraries}", "-o", folder / "run"
    )
    return folder


def run_twice(built, work):
    result = subprocess.run([built / "run", work.blob], input=X.tobytes(), capture_output=True)
    assert result.returncode == 0, result.stderr
    runs = np.frombuffer(result.stdout, [("y", "f4", X.shape), ("count", "i4")])
    return [[run["y"], run["count"]] for run in runs]


def test_refusal_shows_both_ways(work):
    message = work.refusal(model_with())
    assert "--functions FILE.onnx" in message and "--kernel my.ops.Amplify=SHAPE,SHAPE" in message


def test_function_from_another_file(work, expected):
    flags = ("--functions", work.folder / "functions.onnx")
    onnx.save(onnx.parser.parse_model(FUNCTIONS), flags[1])
    work.compile(model_with(), *flags)
    assert_close(work.run([X]), expected)
    assert_close(reference(simplify(work, model_with(), *flags), [X]), expected)


@pytest.mark.parametrize("flags", [KERNEL, ("--kernel", "b=1x16x8x8,scalar:int32")])
def test_kernel(work, built, expected, flags):
    work.compile(model_with(), *flags)
    for outputs in run_twice(built, work):
        assert_close(outputs, expected)


@pytest.mark.parametrize("calibrates", [False, True])
def test_kernel_between_npu_layers(work, built, expected, calibrates):
    samples = work.calibration([[X], [-X]]) if calibrates else ()
    library = ("--kernel-library", built / "kernel.so") if calibrates else ()
    work.compile(model_with(), *KERNEL, *samples, *library, target="rk3588")
    assert relative_error(run_twice(built, work)[0][0], expected[0]) < 0.05


def test_each_run_has_new_noise(work, built):
    work.compile(model_with(last="RandomNormalLike(c)"), *KERNEL)
    (first, _), (second, _) = run_twice(built, work)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.15


def test_failing_kernel_fails_the_run(work, built):
    work.compile(model_with("loss=1.0"), *KERNEL)
    with pytest.raises(AssertionError, match=r"layer 'b' \(UserKernel\): it needs a gain"):
        run_twice(built, work)


def test_missing_kernel_is_named(work):
    assert "--kernel-library" in work.refusal(model_with(), *KERNEL, *work.calibration([[X]]))
    work.compile(model_with(), *KERNEL)
    result = command("knapper-run", work.blob, *work.save([X]), "-o", work.folder / "out", status=1)
    assert "no kernel for my.ops.Amplify; call knap_register_kernel()" in result.stderr


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (("--kernel", "my.ops.Amplify=input0"), 1, "2 output(s), but --kernel gives 1"),
        (("--kernel", "b=input3,1"), 1, "names its input 3"),
        (("--kernel", "b=1:real"), 2, "'real' is not a type"),
        (("--kernel", "my.ops.Amplify"), 2, "needs an operator and its outputs"),
        (("--kernel-library", "missing.so"), 1, "missing.so"),
        (("--functions", ROOT / "tests/compatibility/0.1/model.onnx"), 1, "holds no function"),
    ],
)
def test_bad_flags(work, flags, status, words):
    assert words in work.compile(model_with(), *flags, status=status).stderr
