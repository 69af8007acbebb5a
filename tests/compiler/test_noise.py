"""Random operators: their distributions, and what the seeds decide."""

import numpy as np
from support.models import parse, random, reference, relative_error

ALL = parse(
    """(float[200,200] x) => (float[200,200] a, float[200,200] b, float[200,200] c,
                             float[200,200] d, float[200,200] e, int32[1,40000] f) {
        a = RandomNormalLike<mean=3.0, scale=2.0>(x)
        b = RandomNormal<shape=[200,200]>()
        c = RandomUniformLike<low=-1.0, high=3.0>(x)
        d = RandomUniform<shape=[200,200]>()
        e = Bernoulli(x)
        f = Multinomial<sample_size=40000>(logits)
    }""",
    17,
    logits=np.log([[1, 6, 3]], dtype=np.float32),
)
CHANCES = [np.full((200, 200), 0.3, np.float32)]


def test_distributions_are_those_of_onnx_runtime(work):
    work.compile(ALL)
    ours = work.run(CHANCES)
    # ONNX Runtime's Bernoulli gives 0 with the chance that ONNX's text has for 1.
    for got, wanted in zip(ours, reference(ALL, [1 - CHANCES[0]]), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        for mark in np.quantile(wanted, [0.02, 0.2, 0.5, 0.8, 0.98]):
            assert abs((got <= mark).mean() - (wanted <= mark).mean()) < 0.025
    rows = [noise.ravel() for noise in ours]
    alike = np.corrcoef([*rows, np.roll(rows[0], 1)]) - np.eye(7)
    assert np.abs(alike).max() < 0.03


def test_seeds(work):
    text = """(float[64] x) => (float[64] a, float[64] b, float[64] c) {
        a = RandomNormalLike<seed=1.0>(x)
        b = RandomNormalLike<seed=1.0>(x)
        c = RandomNormalLike<seed=2.0>(x)
    }"""

    def noise(*flags):
        work.compile(parse(text), *flags)
        return np.array(work.run([random(64)]))

    first = noise()
    assert (first[0] == first[1]).all() and (first[0] != first[2]).all()
    assert (noise() == first).all() and (noise("--seed", "7") != first).all()


def test_calibration_sees_the_noise_of_the_first_run(work):
    text = """(float[1,16,16,16] x) => (float[1,16,16,16] y) {
        a = Conv(x, w) n = RandomNormalLike(a) b = Add(a, n) y = Conv(b, w)
    }"""
    model = parse(text, w=random(16, 16, 1, 1, scale=0.3))
    samples = [[random(1, 16, 16, 16, seed=seed)] for seed in range(4)]
    work.compile(model)
    (expected,) = work.run(samples[0])
    work.compile(model, *work.calibration(samples), target="rk3588")
    assert relative_error(work.run(samples[0], "--device", "sim")[0], expected) < 0.05
