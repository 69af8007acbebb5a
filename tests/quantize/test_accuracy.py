"""Each default step lowers the error on inputs that calibration has not seen."""

import numpy as np
import pytest
from support.models import parse, random, reference, relative_error


def smooth(seed):
    """Channels that are mixtures of a few sources, and so correlate, as features do."""
    sources = random(1, 4, 12, 12, seed=seed)
    return np.einsum("cs,nshw->nchw", random(32, 4), sources).astype(np.float32)


def error_with(work, model, *flags):
    work.compile(
        model, *work.calibration([[smooth(seed)] for seed in range(1, 17)]), "--pure-int8", *flags
    )
    return relative_error(work.run([smooth(0)])[0], reference(model, [smooth(0)])[0])


def test_equalisation_saves_quiet_channels(work):
    sizes = np.geomspace(0.02, 1, 32, dtype=np.float32)[:, None, None, None]
    model = parse(
        """(float[1,32,12,12] x) => (float[?,?,?,?] y) {
            a = Conv(x, w)  r = Relu(a)  y = Conv<group=32>(r, back) }""",
        w=random(32, 32, 1, 1) * sizes,
        back=random(32, 1, 3, 3) / sizes,
    )
    assert error_with(work, model) < 0.5 * error_with(work, model, "--quick")


def test_rounding_makes_up_for_coarse_weights(work):
    # Two large weights that cancel set each filter's step, far above the others' size.
    weights = random(16, 34, 1, 1)
    weights[:, -2], weights[:, -1] = 60, -60
    model = parse(
        """(float[1,32,12,12] x) => (float[?,?,?,?] y) {
            first = Slice(x, zero, one, one)
            all = Concat<axis=1>(x, first, first)
            y = Conv(all, w) }""",
        w=weights,
        zero=np.array([0]),
        one=np.array([1]),
    )
    assert error_with(work, model) < 0.5 * error_with(work, model, "--quick")


@pytest.mark.parametrize("method", ["minmax", "percentile", "kl", "mse"])
def test_every_range_method_is_close(work, method):
    model = parse(
        """(float[1,32,12,12] x) => (float[?,?,?,?] y) {
            a = Conv(x, w)  r = Relu(a)  y = Conv(r, w) }""",
        w=random(32, 32, 1, 1),
    )
    assert error_with(work, model, "--ranges", method) < 0.06


def sliced_head(second_start):
    """Two anchors of 8 channels each: 2 that stay small, and 6 that are 10 times as large."""
    sizes = np.tile(np.float32([0.02] * 2 + [0.2] * 6), 2)[:, None, None, None]
    return parse(
        """(float[1,32,12,12] x) => (float[?,?,?,?] small, float[?,?,?,?] large) {
            a = Conv(x, w, b)  r = Reshape(a, shape)  t = Transpose<perm=[0,1,3,2]>(r)  s = Tanh(t)
            small = Slice(s, zero, two, last)  large = Slice(s, start, end, last) }""",
        w=random(16, 32, 1, 1) * sizes * 0.5,
        b=sizes.flatten() * 3,
        shape=np.array([1, 2, 8, 144]),
        zero=np.array([0]),
        two=np.array([2]),
        start=np.array([second_start]),
        end=np.array([8]),
        last=np.array([3]),
    )


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
def test_parts_of_a_last_layer_get_their_own_scales(work, target):
    errors = {}
    samples = work.calibration([[smooth(seed)] for seed in range(1, 9)])
    for start in (2, 1):  # From 1 on the slices overlap, so they have to share a scale.
        model = sliced_head(start)
        work.compile(model, *samples, "--pure-int8", target=target)
        pairs = zip(work.run([smooth(0)]), reference(model, [smooth(0)]), strict=True)
        errors[start] = [relative_error(*pair) for pair in pairs]
    assert max(errors[2]) < 0.03
    assert errors[2][0] < 0.5 * errors[1][0]


def test_scores_lose_the_bias_that_earlier_layers_give_them(work):
    # One loud channel makes the input's steps coarse. Abs turns that noise into a shift, which the
    # last layer can't see in its own input's rounding.
    def sample(seed):
        x = random(1, 256, 24, 24, seed=seed)
        x[0, 0] = 100 * np.sign(x[0, 0])
        return [x]

    pick = np.eye(256, dtype=np.float32)[1:, :, None, None]
    mix = np.full((1, 255, 1, 1), 0.04, np.float32)
    samples = work.calibration([sample(seed) for seed in range(1, 9)])
    shifts = {}
    for last, logit in (("Identity", lambda y: y), ("Sigmoid", lambda y: np.log(y / (1 - y)))):
        model = parse(
            f"""(float[1,256,24,24] x) => (float[?,?,?,?] y) {{
                a = Conv(x, pick)  r = Abs(a)  b = Conv(r, mix, bias)  y = {last}(b) }}""",
            pick=pick,
            mix=mix,
            bias=np.float32([-11.5]),
        )
        work.compile(model, *samples, "--pure-int8", "--ranges", "minmax")
        error = logit(work.run(sample(0))[0]) - logit(reference(model, sample(0))[0])
        shifts[last] = abs(error.mean())
    assert shifts["Sigmoid"] < 0.3 * shifts["Identity"], shifts
