"""Whole models for the RK3576 and the RK3568, whose NPUs compute in INT8 only."""

import json

import pytest
from support.commands import DEMO, YOLO_FLAGS, command
from support.models import random, reference, relative_error
from support.npu_patterns import PATTERNS, SHAPE, Network, between_layers, random_chain

X = random(*SHAPE)
on_both = pytest.mark.parametrize("chip", ["rk3576", "rk3568"])


def build(work, model, chip, x=X, *flags):
    work.compile(model, *work.calibration([[x]]), "--quick", "--pure-int8", *flags, target=chip)
    return work.inspect()


def check_results(work, model, x=X, limit=0.06):
    (simulated,), (twin,) = work.run([x], "--device=sim"), work.run([x], "--device=cpu")
    assert simulated.tobytes() == twin.tobytes()
    assert relative_error(simulated, reference(model, [x])[0]) < limit


# What takes each chip off its NPU. All other patterns run in one piece.
PRODUCTS = {"Mul", "excite", "spatial gate", "pyramid"}
RESIZING = {
    "add by channel",
    "mean",
    "nearest",
    "bilinear",
    "corners",
    "transposed 2x2",
    "transposed 4x4",
}
LEAVES = {"rk3576": PRODUCTS | RESIZING, "rk3568": PRODUCTS | RESIZING | {"global maximum"}}


@on_both
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(work, chip, pattern):
    model = between_layers(pattern)
    report = build(work, model, chip)
    check_results(work, model)
    assert ((report["npu_runs"], report["npu_mac_share"]) == (1, 1)) == (
        pattern not in LEAVES[chip]
    )


@on_both
@pytest.mark.parametrize("seed", range(10))
def test_patterns_that_follow_each_other(work, chip, seed):
    model = random_chain(seed)
    build(work, model, chip, X, *[(), ("--proven-only",), ("--no-optimize",)][seed % 3])
    check_results(work, model, limit=0.18)


@on_both
@pytest.mark.parametrize("shape", [(1, 32, 7, 7), (2, 32, 5, 9), (1, 32, 13, 1)])
def test_maps_whose_surfaces_need_gaps(work, chip, shape):
    n = Network()
    a = n.silu(n.conv(n.conv("x", 64), 64, 3, group=64))
    b = n.node("MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>", a)
    both = n.concat(a, n.node("Sub", b, a), n.node("Tanh", b), n.slice(a, 32, 56))
    gated = n.node("Mul", both, n.gate(both))
    model, x = n.model(n.conv(n.resize(gated, 2, 'mode="linear"'), 40, 3), shape), random(*shape)
    assert build(work, model, chip, x)["npu_mac_share"] > 0.95
    check_results(work, model, x)


@on_both
def test_a_float_layer_between_int8_ones(work, chip):
    n = Network()
    model = n.model(n.conv(n.silu(n.conv(n.silu(n.conv("x", 40, 3)), 24, 3)), 32, 3))
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    convolutions[1].name = "wide"
    report = build(work, model, chip, X, "--layer-precision", "wide=fp16")
    layers = [layer for layer in report["layers"] if layer["operation"].startswith("Conv")]
    assert [layer["device"] for layer in layers] == ["npu", "cpu", "npu"]
    check_results(work, model)


@on_both
def test_the_demo_finds_its_scene_and_its_jobs_replay(work, chip):
    flags = (*YOLO_FLAGS, "--calibration", DEMO / "scene.jpg", "--quick", "--pure-int8")
    found = {}
    for target in ("rk3588", chip):
        work.compile(DEMO / "shapes.onnx", *flags, target=target.upper())
        found[target] = sorted(each["class"] for each in work.detect(DEMO / "scene.jpg"))
    assert found[chip] == found["rk3588"] != []
    pixels = (random(*work.inspect()["inputs"][0]["shape"]) * 40 + 128).astype("uint8")
    work.run([pixels], "--device=sim", "--dump-jobs", work.folder / "jobs")
    for job in (work.folder / "jobs").iterdir():
        assert json.loads((job / "job.json").read_text())["chip"] == chip
        command("knapper", "replay", job, "-o", work.folder / "out.bin", "--check", "--strict")
    assert "CONV_CON1" in command("knapper", "inspect", work.blob, "--words").stdout
    report = command("knapper-run", "--selftest", "--device=sim", "--chip", chip).stdout
    assert chip.upper() in report and "Every feature tried matches" in report


@on_both
def test_the_jobs_of_sums_replay(work, chip):
    n = Network()
    a, b = n.silu(n.conv("x", 48, 3)), n.silu(n.conv("x", 48, 3))
    build(work, n.model(n.conv(n.node("Add", n.node("Sub", a, b), a), 32, 3)), chip)
    work.run([X], "--device=sim", "--dump-jobs", work.folder / "jobs")
    jobs = list((work.folder / "jobs").iterdir())
    assert len(jobs) == 5
    for job in jobs:
        command("knapper", "replay", job, "-o", work.folder / "out.bin", "--check", "--strict")


@pytest.mark.parametrize("chip", ["rk3576", "rk3568", "RK3566"])
@pytest.mark.parametrize("flags", [(), ("--precision", "fp16"), ("--precision", "fp32")])
def test_without_samples_nothing_is_written(work, chip, flags):
    message = work.refusal(between_layers("split"), *flags, target=chip)
    assert all(text in message for text in ("INT8 only", "--calibration", "--target cpu"))
    assert not work.blob.exists()


@on_both
def test_only_one_core_is_used(work, chip):
    flags = (*work.calibration([[X]]), "--cores", 2)
    assert "1 NPU core" in work.refusal(between_layers("split"), *flags, target=chip)


@pytest.mark.parametrize("chip", ["rk3562", "rv1103", "RV1106", "rv1109", "rv1126", "rk1808"])
def test_other_chips_are_told_why_and_what_to_do(work, chip):
    message = work.refusal(between_layers("split"), target=chip)
    assert f"{chip.lower()} is not supported, as" in message and "--target cpu" in message
    assert ("armv7" if chip.lower().startswith("rv") else "aarch64") in message
