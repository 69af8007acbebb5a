"""Seeded random graphs against ONNX Runtime. KNAPPER_RANDOM_GRAPHS=FIRST:END chooses the seeds."""

import os

import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference
from support.random_graphs import RandomGraph

SEEDS = range(*map(int, os.environ.get("KNAPPER_RANDOM_GRAPHS", "0:16").split(":")))
FP32, FP16, INT8 = 1e-4, 0.01, 0.2


def assert_near(actual, expected, allowed):
    """By root mean squares. An output near zero was still made from values near 1."""
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        error = np.sqrt(np.mean((got - wanted) ** 2) / max(np.mean(wanted**2), 1))
        assert error < allowed


def simulate(work, inputs):
    """A warning would mean that the check at load has moved a wrong layer to the CPU."""
    folder = work.folder / "simulated"
    arguments = (work.blob, *work.save(inputs), "-o", folder, "--device", "sim", "--threads", 1)
    assert "warning" not in command("knapper-run", *arguments).stderr
    return [np.load(folder / f"output_{i}.npy") for i in range(len(list(folder.iterdir())))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(work, seed):
    graph = RandomGraph(seed)
    flags, inputs, floats = graph.sample()
    expected = reference(graph.model, floats)
    model = work.path_of(graph.model)
    threads = ("--threads", 1 + seed % 2)

    work.compile(model, *flags, "--no-optimize")
    plain = work.run(inputs, *threads)
    assert_near(plain, expected, FP32)
    work.compile(model, *flags)
    optimized = work.run(inputs, *threads)
    assert_near(optimized, expected, FP32)
    assert_near(optimized, plain, FP32)

    npu_flags = (*flags, "--proven-only") if seed % 5 == 0 else flags
    work.compile(model, *npu_flags, target="rk3588")
    simulated = simulate(work, inputs)
    assert_near(simulated, expected, FP16)
    assert_near(work.run(inputs, "--device", "cpu", *threads), simulated, FP16)

    calibration = (*work.calibration([inputs]), "--pure-int8", *(["--quick"] if seed % 3 else []))
    work.compile(model, *npu_flags, *calibration, target="rk3588")
    simulated = simulate(work, inputs)
    assert_near(simulated, expected, INT8)
    twins = work.run(inputs, "--device", "cpu", *threads)
    assert [array.tobytes() for array in twins] == [array.tobytes() for array in simulated]
    if seed % 2:
        work.compile(model, *flags, *calibration)
        assert_near(work.run(inputs, *threads), expected, INT8)


def test_no_optimize_leaves_every_step(work):
    model = parse(
        """(float[1,16,4,4] x) => (float[1,512] y) {
            c = Conv (x, w)  r = Relu (c)  j = Concat <axis = 1> (r, c)  y = Flatten (j) }""",
        w=random(16, 16, 1, 1),
    )
    work.compile(model)
    assert not {"Concat", "Reshape"} & set(work.operations())
    work.compile(model, "--no-optimize")
    assert {"Concat", "Reshape"} <= set(work.operations())
