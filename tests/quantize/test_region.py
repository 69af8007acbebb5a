"""Values of very different sizes keep their precision where they meet."""

import numpy as np
from support.models import parse, random, reference, relative_error

X = random(1, 16, 12, 12)


def run_int8(work, model):
    work.compile(model, *work.calibration([[X]]))
    return work.run([X])[0], reference(model, [X])[0]


def test_scores_survive_beside_pixel_coordinates(work):
    model = parse(
        """(float[1,16,12,12] x) => (float[?,?,?,?] y) {
            c = Conv(x, w)  s = Sigmoid(c)
            box, score = Split<axis=1>(s)
            pixels = Mul(box, size)
            y = Concat<axis=1>(pixels, score) }""",
        w=random(8, 16, 1, 1, scale=0.4),
        size=np.float32(640),
    )
    actual, expected = run_int8(work, model)
    assert np.abs(actual - expected)[:, 4:].max() < 0.03


def test_joined_branches_keep_their_own_scales(work):
    model = parse(
        """(float[1,16,12,12] x) => (float[?,?,?,?] y) {
            a = Conv(x, small)  b = Conv(x, large)
            joined = Concat<axis=1>(a, b)
            y = Conv(joined, back) }""",
        small=random(16, 16, 1, 1, scale=0.01),
        large=random(16, 16, 1, 1, seed=1, scale=10),
        back=random(8, 32, 1, 1) * np.repeat(np.float32([100, 0.1]), 16)[:, None, None],
    )
    assert relative_error(*run_int8(work, model)) < 0.03
