"""Models and pictures for the tests of the vendor's workflow."""

import cv2
import numpy as np
from support.models import parse, random

MEAN, STD = [120, 110, 100], [60, 55, 50]
CONV = parse(
    """(float[N,3,8,12] x) => (float[N,4,8,12] y) {
        first = Conv<pads=[1,1,1,1]>(x, w)
        inner = Relu(first)
        y = Conv(inner, v)
    }""",
    w=random(6, 3, 3, 3),
    v=random(4, 6, 1, 1),
)
# Two pictures, and two inputs that are none.
FOUR = parse(
    """(float[1,3,8,12] x, float[1,1,8,12] grey, float[1,4,8,12] depth, float[1,12] row)
        => (float[1,4,8,12] y) {
        a = Conv(x, w)
        b = Conv(grey, v)
        y = Sum(a, b, depth, row)
    }""",
    w=random(4, 3, 1, 1),
    v=random(4, 1, 1, 1),
)


def pixels(seed=0, channels=3):
    """NHWC, with channels of unlike ranges, so that a swap shows."""
    highest = [256, 128, 64][:channels]
    return np.random.default_rng(seed).integers(0, highest, (1, 8, 12, channels), np.uint8)


def planar(nhwc, mean=0, std=1):
    return np.float32((np.float64(nhwc) - mean) / std).transpose(0, 3, 1, 2).copy()


def write_dataset(folder, count=12):
    """pixels(0), pixels(1), ... as RGB pictures."""
    (folder / "pictures").mkdir(parents=True)
    names = [f"./pictures/{seed}.png" for seed in range(count)]
    for seed, name in enumerate(names):
        cv2.imwrite(str(folder / name), pixels(seed)[0, :, :, ::-1])
    (folder / "dataset.txt").write_text("\n".join(names))
    return folder / "dataset.txt"
