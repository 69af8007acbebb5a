"""The forms that calibration data takes, and the warnings when it looks wrong."""

import numpy as np
import pytest
from support.models import parse, random

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 6, 8, 3), dtype=np.uint8)
PLANAR = PIXELS.transpose(0, 3, 1, 2)
FLAGS = ("--mean=100,110,120", "--std=50")
MODEL = parse(
    "(float[1,3,6,8] x) => (float[?,?,?,?] y) { y = Conv(x, w) }", w=random(8, 3, 3, 3, scale=0.2)
)


def test_every_form_of_a_picture_gives_the_same_blob(work):
    normalised = ((PIXELS - np.float32([100, 110, 120])) / 50).transpose(0, 3, 1, 2)
    blobs = set()
    for array in (PIXELS, PLANAR, PLANAR[0], PLANAR.astype(np.float64), normalised):
        work.compile(MODEL, *FLAGS, *work.calibration([[array]]))
        blobs.add(work.blob.read_bytes())
    assert len(blobs) == 1
    assert "neither pixels" in work.refusal(MODEL, *FLAGS, *work.calibration([[normalised * 9]]))


@pytest.mark.parametrize(
    ("samples", "flags", "warnings"),
    [
        ([PIXELS] * 10, FLAGS, []),
        ([PIXELS] * 2, FLAGS, ["only 2 calibration sample"]),
        ([PIXELS] * 10, ["--mean=127"], ["--mean is given without --std"]),
        ([PIXELS] * 10, ["--mean=0.5", "--std=0.25"], ["multiply both by 255"]),
        ([PLANAR] * 10, [], ["most models need --std 255"]),
        ([PLANAR * 0] * 10, [], ["input 'x' is constant", "gave a constant"]),
    ],
)
def test_warnings(work, samples, flags, warnings):
    said = work.compile(MODEL, *flags, *work.calibration([[array] for array in samples])).stderr
    assert said.count("warning:") == len(warnings)
    assert all(warning in said for warning in warnings)
