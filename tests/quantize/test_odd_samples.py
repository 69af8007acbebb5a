"""A sample far from the rest is named, an honest set is kept, and each sample is judged alone."""

import json
import re

import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference, relative_error

SHAPE = (1, 8, 12, 12)
# Without biases, so that silence gives a result of nearly zero.
WEIGHTS = {"u": random(16, 8, 3, 3, scale=0.1), "v": random(8, 16, 1, 1, scale=0.3)}
MODEL = parse(
    "(float[1,8,12,12] x) => (float[?,?,?,?] y) { c = Conv(x, u)  r = Relu(c)  y = Conv(r, v) }",
    **WEIGHTS,
)


def normal(seed):
    return random(*SHAPE, seed=seed)


def unit(seed):
    return np.random.default_rng(seed).random(SHAPE, np.float32)


def sound(seed):
    return (2 * unit(seed) - 1) * np.float32(0.9 - 0.1 * (seed % 5))


def pixels(seed):
    return np.round(255 * unit(seed))


def spiked(x):
    x.flat[7] = 1e4
    return x


def samples(kind, change=None, changed=0, count=20):
    """The first ones are changed."""
    return [[change(kind(seed)) if seed < changed else kind(seed)] for seed in range(count)]


def error_on(work, x):
    return relative_error(work.run([x])[0], reference(MODEL, [x])[0])


def set_aside(said):
    return sorted(map(int, re.findall(r"sample_(\d+)_\d.npy: set aside", said)))


def reported(said):
    return float(re.search(r"output 'y': (\S+) from float", said)[1])


@pytest.mark.parametrize(
    ("kind", "change", "changed", "count"),
    [
        (normal, lambda x: 255 * x, 1, 20),
        (normal, lambda x: 255 * x, 3, 20),
        (normal, lambda x: 255 * x, 1, 3),
        (normal, lambda x: 16 * x, 1, 20),
        (normal, lambda x: x / 255, 1, 20),
        (normal, lambda x: x + 100, 2, 20),
        (normal, lambda x: x + 100, 1, 4),
        (normal, lambda x: 0 * x + 255, 1, 20),
        (normal, spiked, 1, 20),
        (unit, lambda x: np.round(255 * x), 2, 20),
        (pixels, lambda x: 257 * x, 1, 20),
        (lambda seed: normal(seed) / 2000, lambda x: 255 * x, 1, 20),
    ],
)
def test_far_samples_are_set_aside(work, kind, change, changed, count):
    given = samples(kind, change, changed, count)
    said = work.compile(MODEL, *work.calibration(given)).stderr
    assert set_aside(said) == list(range(changed))
    assert error_on(work, kind(99)) < 0.06
    blob = work.blob.read_bytes()
    work.compile(MODEL, *work.calibration(given[changed:]))
    assert work.blob.read_bytes() == blob


def test_each_input_is_screened(work):
    model = parse(
        """(float[1,8,12,12] x, float[1,8,12,12] z) => (float[?,?,?,?] y) {
            a = Conv(x, u)  b = Conv(z, u)  s = Add(a, b)  y = Conv(s, v) }""",
        **WEIGHTS,
    )
    given = [[pixels(seed), unit(seed) * (255 if seed == 4 else 1)] for seed in range(12)]
    said = work.compile(model, *work.calibration(given)).stderr
    assert set_aside(said) == [4] and "sample_4_1.npy" in said and "input 'z'" in said


@pytest.mark.parametrize(
    ("kind", "factor", "changed", "count"),
    [(unit, 255, 10, 20), (normal, 1 / 255, 10, 20), (normal, 32768, 6, 20), (unit, 255, 1, 2)],
)
def test_a_set_in_two_units_is_refused(work, kind, factor, changed, count):
    flags = work.calibration(samples(kind, lambda x: factor * x, changed, count))
    said = work.refusal(MODEL, *flags)
    assert "of two sizes" in said and "sample_" in said and "--all-samples" in said


@pytest.mark.parametrize(
    ("kind", "change", "changed"),
    [
        (sound, lambda x: 0 * x, 17),
        (sound, lambda x: 1e-4 * x, 2),
        (sound, lambda x: x / 255, 10),
        (sound, lambda x: 1e-4 * x, 18),
        (normal, lambda x: 1e-5 * x, 10),
        (unit, lambda x: x / 20, 10),
        (unit, lambda x: 0 * x + 1, 3),
        (pixels, lambda x: np.floor(x / 200), 10),
    ],
)
def test_silence_and_darkness_are_kept_and_raise_no_alarm(work, kind, change, changed):
    flags = work.calibration(samples(kind, change, changed))
    said = work.compile(MODEL, *flags, "--max-error=0.05").stderr
    assert set_aside(said) == [] and "moved 0 of 2" in said
    assert error_on(work, kind(19)) < 0.05


def test_results_that_are_nearly_zero_raise_no_alarm(work):
    # All samples are of a size, but most are loud only in a channel that the model all but ignores.
    weights = np.abs(WEIGHTS["u"])
    weights[:, 0] *= 1e-4
    model = parse("(float[1,8,12,12] x) => (float[?,?,?,?] y) { y = Conv(x, w) }", w=weights)
    given = samples(unit, lambda x: x * np.eye(8, dtype=np.float32)[0][:, None, None], 13)
    assert (
        "moved 0 of 1" in work.compile(model, *work.calibration(given), "--max-error=0.05").stderr
    )


def test_loudness_may_vary_widely(work):
    given = [[normal(seed) * size] for seed, size in enumerate(np.geomspace(1e-3, 1e3, 20))]
    said = work.compile(MODEL, *work.calibration(given)).stderr
    assert set_aside(said) == []


@pytest.mark.parametrize("changed", [1, 10])
def test_a_large_sample_that_is_kept_hides_no_error(work, changed):
    flags = *work.calibration(samples(normal, lambda x: 255 * x, changed)), "--all-samples"
    said = work.compile(MODEL, *flags, "--pure-int8").stderr
    assert reported(said) > 0.5 and error_on(work, normal(99)) > 0.5 and "NOT CLOSE" in said
    arguments = (
        "analyze",
        work.path_of(MODEL),
        "--target=cpu",
        "--json",
        "--samples=20",
        "--pure-int8",
        *flags,
    )
    analysis = json.loads(command("knapper", *arguments).stdout)
    assert analysis["outputs"][0]["error"] == pytest.approx(reported(said), rel=0.01)
    assert analysis["layers"][0]["accumulated_error"] > 0.5
    for limit in ([], ["--max-error=0.05"]):
        work.compile(MODEL, *flags, *limit)
        assert error_on(work, normal(99)) < 0.05


def test_the_report_is_the_worst_samples_error(work):
    given = samples(normal, lambda x: 5 * x, 1, 12)
    said = work.compile(MODEL, *work.calibration(given)).stderr
    assert reported(said) == pytest.approx(max(error_on(work, x) for (x,) in given), rel=0.05)


def test_the_analysis_sets_aside_what_the_compile_does(work):
    flags = work.calibration(samples(normal, lambda x: 255 * x, 1, 5))
    result = command("knapper", "analyze", work.path_of(MODEL), "--json", "--samples=9", *flags)
    assert set_aside(result.stderr) == [0] and json.loads(result.stdout)["samples"] == 4
