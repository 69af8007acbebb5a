"""Channels of very different sizes behind SiLU or HardSwish stay in INT8, in bands."""

import numpy as np
import pytest
from support.models import parse, random, reference, relative_error

SAMPLES = [[random(1, 16, 40, 40, seed=seed)] for seed in range(1, 13)]
X = random(1, 16, 40, 40)
SIZES = np.random.default_rng(0).permutation(np.repeat(np.float32([40, 0.5]), [32, 64]))
COLUMN = SIZES[:, None, None, None]
SILU = "s = Sigmoid(c)  a = Mul(c, s)"
BODIES = {
    "dense": f"{SILU}  y = Conv<pads=[1,1,1,1]>(a, back)",
    "depthwise": "a = HardSwish(c)  d = Conv<group=96, pads=[1,1,1,1]>(a, own)  y = Conv(d, mix)",
    "scaled": """h = HardSwish(c)  m = Mul(h, two)  a = Add(m, two)
        d = Conv<group=96, pads=[1,1,1,1]>(a, own)  y = Conv(d, mix)""",
    "gated": f"""{SILU}  p = GlobalAveragePool(a)  e = Conv(p, squeeze)  g = Sigmoid(e)
        m = Mul(a, g)  y = Conv(m, back)""",
    "joined": f"""{SILU}  p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)
        j = Concat<axis=1>(x, a, p)  y = Conv<pads=[1,1,1,1]>(j, wide)""",
    "twice": """a = HardSwish(c)  d = Conv<group=96, pads=[1,1,1,1]>(a, flipped)
        h = HardSwish(d)  y = Conv(h, late)""",
}


def uneven(body):
    undo, later = 1 / SIZES[:, None, None], np.full((96, 1, 1), 0.5, np.float32)
    later[np.flatnonzero(SIZES < 1)[::2]] = 40
    return parse(
        f"(float[1,16,40,40] x) => (float[?,?,?,?] y) {{ c = Conv(x, w)  {BODIES[body]} }}",
        opset=14,
        w=random(96, 16, 1, 1, scale=0.25) * COLUMN,
        back=random(16, 96, 3, 3) * undo,
        own=random(96, 1, 3, 3) / COLUMN,
        flipped=random(96, 1, 3, 3) / COLUMN * later[:, None],
        late=random(16, 96, 1, 1) / later,
        mix=random(16, 96, 1, 1, seed=1),
        squeeze=random(96, 96, 1, 1, scale=0.2) * undo,
        wide=random(16, 208, 3, 3) * np.concatenate([np.ones((16, 1, 1), "f"), undo, undo]),
        two=np.float32(0.25),
    )


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
@pytest.mark.parametrize("body", BODIES)
def test_bands_save_the_quiet_channels(work, body, target):
    model, flags = uneven(body), (*work.calibration(SAMPLES), "--pure-int8")
    (expected,) = reference(model, [X])
    work.compile(model, *flags, "--quick", target=target)
    plain = relative_error(work.run([X])[0], expected)
    ranges = work.folder / "ranges.yaml"
    work.compile(model, *flags, "--save-ranges", ranges, target=target)
    (banded,) = work.run([X])
    assert "bands:" in ranges.read_text() and relative_error(banded, expected) < 0.3 * plain
    if target == "rk3588":
        assert work.inspect()["npu_runs"] == 1
        np.testing.assert_array_equal(work.run([X], "--device", "sim")[0], banded)

    first = work.blob.read_bytes()
    work.compile(model, "--load-ranges", ranges, target=target)
    assert work.blob.read_bytes() == first
    # The split itself changes nothing.
    ranges.write_text(ranges.read_text().replace(": int8", ": fp32"))
    work.compile(model, "--load-ranges", ranges, target=target)
    assert relative_error(work.run([X])[0], expected) < 1e-5
