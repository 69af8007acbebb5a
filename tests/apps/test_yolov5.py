"""The main job, on real exports."""

import shlex

import cv2
import numpy as np
import pytest
from support.commands import DEMO, YOLO_FLAGS
from support.models import assert_close, reference

FILES = ["yolov5n", "yolov5n-dynamic", "yolov5-focus-random", "yolov5-focus-random-torch19"]
# ONNX Runtime's float result.
BUS_OBJECTS = [
    ("person", [219, 408, 349, 863]),
    ("person", [52, 399, 207, 895]),
    ("person", [681, 377, 810, 870]),
    ("bus", [49, 237, 810, 772]),
]


def overlap(a, b):
    inside = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return inside / (sum(np.prod(np.subtract(box[2:], box[:2])) for box in (a, b)) - inside)


def assert_finds(found, key, expected):
    assert len(found) == len(expected)
    for name, box in expected:
        assert max(overlap(hit["box"], box) for hit in found if hit[key] == name) > 0.8


def bus_pixels(data):
    picture = cv2.imread(str(data / "images/samples/bus.jpg"))
    return cv2.resize(picture, (640, 640))[None, :, :, ::-1]


@pytest.mark.parametrize("as_image", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_fp32_matches_onnx_runtime(work, data, name, as_image):
    model = data / "models" / f"{name}.onnx"
    pixels = bus_pixels(data)
    floats = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    work.compile(model, "--input-shape", "images=1x3x640x640", *(YOLO_FLAGS if as_image else ()))
    outputs = work.run([pixels if as_image else floats])
    assert_close(outputs, reference(model, [floats]), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("heads", [False, True])
def test_int8_finds_the_bus_and_the_people(work, data, heads):
    cut = [f"--output=/model.24/m.{head}/Conv_output_0" for head in range(3)] if heads else []
    calibration = ("--calibration", data / "images/calibration", *["--quick"] * heads)
    work.compile(data / "models/yolov5n.onnx", *calibration, *YOLO_FLAGS, *cut)
    assert_finds(work.detect(data / "images/samples/bus.jpg"), "label", BUS_OBJECTS)
    layers = work.inspect()["layers"]
    assert {layer["precision"] for layer in layers if layer["macs"]} == {"int8"}
    assert not {"Concat", "Reshape", "Transpose", "Slice"} & set(work.operations())


def test_the_demo_finds_its_scene_and_compiles_to_the_same_bytes_twice(work):
    arguments = (DEMO / "shapes.onnx", "--calibration", DEMO / "calibration", *YOLO_FLAGS)
    work.compile(*arguments)
    first = work.blob.read_bytes()
    work.compile(*arguments)
    assert work.blob.read_bytes() == first
    size = np.tile(cv2.imread(str(DEMO / "scene.jpg")).shape[1::-1], 2)
    truth = [
        (label, np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2]) * size)
        for label, x, y, w, h in np.loadtxt(DEMO / "scene.txt")
    ]
    assert_finds(work.detect(DEMO / "scene.jpg", "-o", work.folder / "out.jpg"), "class", truth)
    assert cv2.imread(str(work.folder / "out.jpg")).shape[1] == size[0]


def test_names_from_another_exporter_are_refused_with_flags_that_work(work, data):
    model = data / "models/yolov5-focus-random.onnx"
    message = work.refusal(model, "--output", "378", "--output", "439", "--output", "500")
    for part in ("'378'", "'439'", "'500'", "similar to 'onnx::Reshape_378'", "1x255x20x20"):
        assert part in message
    work.compile(model, *shlex.split(message.splitlines()[-1]))
    outputs = [(port["name"], port["shape"][2]) for port in work.inspect()["outputs"]]
    assert outputs == [(f"onnx::Reshape_{n}", s) for n, s in ((378, 80), (433, 40), (488, 20))]
