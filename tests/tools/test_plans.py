"""Several input sizes in one file."""

import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference, relative_error

MODEL = parse(
    """(float[1,16,H,W] x) => (float[?,?,?,?] y) {
        a = Conv<pads=[1,1,1,1]>(x, u)  r = Relu(a)  b = Conv<pads=[1,1,1,1]>(r, v)
        h = HardSwish(b)  y = ConvTranspose<strides=[2,2]>(h, w) }""",
    opset=14,
    u=random(128, 16, 3, 3, scale=0.1),
    v=random(128, 128, 3, 3, scale=0.03),
    w=random(128, 8, 2, 2, scale=0.1),
)
SIZES = [(8, 12), (12, 8), (8, 40)]
FLAGS = [f"--input-shape=x=1x16x{height}x{width}" for height, width in SIZES]


@pytest.mark.parametrize(
    ("target", "precision", "limit"),
    [("cpu", "fp32", 1e-5), ("rk3588", "fp16", 0.01), ("rk3588", "int8", 0.05)],
)
def test_the_inputs_shape_picks_the_plan(work, target, precision, limit):
    samples = work.calibration([[random(1, 16, 8, 12, seed=seed)] for seed in range(1, 13)])
    flags = (*samples, "--precision", precision)
    work.compile(MODEL, FLAGS[0], *flags, target=target)
    alone, first = work.blob.stat().st_size, work.run([random(1, 16, 8, 12)])[0]
    assert "warning" not in work.compile(MODEL, *FLAGS, *flags, target=target).stderr
    assert work.blob.stat().st_size < 1.25 * alone
    assert [tuple(plan["inputs"][0]["shape"][2:]) for plan in work.inspect()["plans"]] == SIZES
    np.testing.assert_array_equal(work.run([random(1, 16, 8, 12)])[0], first)
    for size in SIZES:
        x = random(1, 16, *size)
        (actual,) = work.run([x], "--device", "cpu" if target == "cpu" else "sim")
        assert relative_error(actual, reference(MODEL, [x])[0]) < limit
    said = command("knapper-run", work.blob, *work.save([random(1, 16, 8, 9)]), status=1).stderr
    assert "no plan for shape 1x16x8x9" in said and "1x16x8x40" in said


def test_sizes_that_make_no_plans_are_refused(work):
    assert "twice" in work.refusal(MODEL, FLAGS[0], FLAGS[1], FLAGS[0])
    pair = parse("(float[N] a, float[M] b) => (float[?] y) { y = Concat<axis=0>(a, b) }")
    shapes = [f"--input-shape={text}" for text in ("a=1", "a=2", "a=3", "b=1", "b=2")]
    assert "one for each plan" in work.refusal(pair, *shapes)
