"""--device and --dump-jobs, on the demo's model."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.commands import DEMO, YOLO_FLAGS, command

CHIP = Path("/proc/device-tree/compatible")
without_npu = pytest.mark.skipif(
    CHIP.exists() and b"rk3588" in CHIP.read_bytes(), reason="this machine has an NPU"
)


@pytest.fixture
def demo(work):
    flags = ("--calibration", DEMO / "calibration", "--quick", *YOLO_FLAGS)
    work.compile(DEMO / "shapes.onnx", *flags, target="rk3588")
    return work


def test_the_simulator_gives_the_cpus_bytes(demo):
    _, height, width, _ = demo.inspect()["inputs"][0]["shape"]
    pixels = cv2.resize(cv2.imread(str(DEMO / "scene.jpg")), (width, height))[None]
    on_cpu = demo.run([pixels], "--device", "cpu")
    for simulated, twin in zip(demo.run([pixels], "--device", "sim"), on_cpu, strict=True):
        np.testing.assert_array_equal(simulated, twin)


def test_the_profile_says_where_each_layer_ran(demo):
    result = command("knapper-run", demo.blob, "--device", "sim", "--profile", "--json")
    report = json.loads(result.stdout)
    assert report["device"] == "simulator"
    assert {layer["device"] for layer in report["layers"]} == {"simulator", "cpu"}


@without_npu
@pytest.mark.parametrize(
    "words", [("knapper-run", "--bench", 1), ("knapper-yolov5", DEMO / "scene.jpg")]
)
def test_without_an_npu_auto_warns_and_npu_fails(demo, words):
    words = (words[0], demo.blob, *words[1:])
    assert "the model runs on the CPU" in command(*words).stderr
    assert command(*words, "--device", "cpu").stderr == ""
    assert "error:" in command(*words, "--device", "npu", status=1).stderr
    command(*words, "--device", "gpu", status=2)


def test_dumped_jobs_replay(demo):
    jobs = demo.folder / "jobs"
    command("knapper-run", demo.blob, "--dump-jobs", jobs, status=2)
    command("knapper-run", demo.blob, "--dump-jobs", jobs, "--device", "sim")
    folders = list(jobs.iterdir())
    assert len(folders) == sum(layer["device"] != "cpu" for layer in demo.inspect()["layers"]) > 0
    for folder in folders:
        command("knapper", "replay", folder, "-o", demo.folder / "out.bin")
        output = json.loads((folder / "job.json").read_text())["output"]
        mask = np.fromfile(folder / output["mask"], bool)
        expected = np.fromfile(folder / output["expected"], np.int8)
        actual = np.fromfile(demo.folder / "out.bin", np.int8)
        np.testing.assert_array_equal(actual[mask], expected[mask])
