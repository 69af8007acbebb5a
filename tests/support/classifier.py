"""A tiny classifier of pictures by their colour, for the examples."""

import numpy as np
from support.models import parse, random, reference

SIDE = 8
MODEL = parse(
    f"(float[1,3,{SIDE},{SIDE}] x) => (float[1,12] y)"
    "{ c = Conv(x, w) p = GlobalAveragePool(c) y = Flatten(p) }",
    w=random(12, 3, 1, 1),
)


def picture(seed):
    """RGB noise about one colour."""
    rng = np.random.default_rng(seed)
    return (rng.integers(0, 216, 3) + rng.integers(0, 40, (SIDE, SIDE, 3))).astype(np.uint8)


def scores_of(pixels, mean=0, deviation=255):
    x = ((pixels - np.array(mean)) / deviation).transpose(2, 0, 1)[None].astype(np.float32)
    return reference(MODEL, [x])[0].ravel()


def printed_scores(text):
    """Each line of "class N: SCORE" as a pair."""
    lines = [line.split() for line in text.splitlines() if line.startswith("class ")]
    return [(int(index.rstrip(":")), float(score)) for _, index, score in lines]
