"""Each default step lowers the error on inputs that calibration has not seen."""

import numpy as np
import pytest
from support.models import parse, random, reference, relative_error


def smooth(seed):
    """Channels that are mixtures of a few sources, and so correlate, as features do."""
    sources = random(1, 4, 12, 12, seed=seed)
    return np.einsum("cs,nshw->nchw", random(32, 4), sources).astype(np.float32)


def error_with(work, model, *flags):
    work.compile(model, *work.calibration([[smooth(seed)] for seed in range(1, 17)]), *flags)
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
