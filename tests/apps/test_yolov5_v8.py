"""`knapper-yolov5` on YOLOv8's and YOLO11's outputs, against ONNX Runtime and OpenCV's NMS."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.commands import DEMO, YOLO_FLAGS, command
from support.models import reference

from support import yolov8

NAMES = ["circle", "square's", "三角", "star"]


def detections_of(output):
    """Rows of class, score, left, top, right and bottom from the stock output, best first."""
    centres, sizes, scores = np.split(output[0].T, [2, 4], axis=1)
    labels, best = scores.argmax(1), scores.max(1)
    corners = centres - sizes / 2
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([corners, sizes]), best, labels, 0.25, 0.45)
    boxes = np.clip(np.hstack([corners, corners + sizes]), 0, yolov8.SIZE)
    return np.column_stack([labels, best, boxes])[kept]


def rows_of(found):
    return np.array([[hit["class"], hit["score"], *hit["box"]] for hit in found])


def check_found_again(first, second):
    """Scores that nearly tie may put a neighbouring cell's box on top."""
    for label, score, *box in first[first[:, 1] > 0.5]:
        rivals = second[second[:, 0] == label]
        errors = np.abs(rivals[:, 2:] - box).max(1)
        assert errors.min() < 0.25 * (box[2] - box[0])
        assert rivals[errors.argmin(), 1] == pytest.approx(score, abs=0.15)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    graph, exports = yolov8.build()
    scene = cv2.resize(
        cv2.imread(str(DEMO / "scene.jpg")), (320, 240), interpolation=cv2.INTER_AREA
    )
    bgr = np.pad(scene, [(40, 40), (0, 0), (0, 0)], constant_values=114)
    picture = tmp_path_factory.mktemp("scene") / "scene.png"
    cv2.imwrite(str(picture), bgr)
    pixels = bgr[None, :, :, ::-1]
    floats = np.float32(pixels.transpose(0, 3, 1, 2) / 255)
    (output,) = reference(graph.model(exports["stock"]), [floats])
    assert len(detections_of(output)) >= 8
    return SimpleNamespace(
        model=lambda export, names=NAMES: graph.model(exports[export], names),
        picture=picture,
        pixels=pixels,
        output=output,
    )


@pytest.mark.parametrize("export", ["stock", "transposed", "nine", "six", "logits", "joined"])
def test_float_detections_are_onnx_runtimes(work, case, export):
    work.compile(case.model(export), *YOLO_FLAGS)
    found, expected = work.detect(case.picture), detections_of(case.output)
    assert [hit["label"] for hit in found] == [NAMES[int(label)] for label in expected[:, 0]]
    np.testing.assert_allclose(rows_of(found)[:, 1], expected[:, 1], atol=1e-3)
    np.testing.assert_allclose(rows_of(found)[:, 2:], expected[:, 2:], atol=0.02)


@pytest.mark.parametrize(
    ("export", "target", "precision"),
    [
        ("stock", "cpu", "int8"),
        ("stock", "rk3588", "int8"),
        ("stock", "rk3588", "fp16"),
        ("nine", "rk3588", "int8"),
    ],
)
def test_narrow_types_keep_scores_and_boxes(work, case, export, target, precision):
    flags = ("--calibration", DEMO / "calibration") if precision == "int8" else ()
    work.compile(case.model(export), *YOLO_FLAGS, *flags, target=target)
    found, expected = rows_of(work.detect(case.picture)), detections_of(case.output)
    check_found_again(expected, found)
    check_found_again(found, expected)
    if export == "stock":
        (whole,) = work.run([case.pixels])
        np.testing.assert_allclose(np.sort(found, 0), np.sort(detections_of(whole), 0), atol=0.01)
        errors = np.abs(whole - case.output)[0]
        scores = case.output[0, 4:]
        assert errors[4:][scores > 0.1].mean() < 0.03
        assert errors[:4, scores.max(0) > 0.25].mean() < 0.5  # pixels


def test_outputs_that_could_mean_something_else_need_names(work, case):
    def refusal():
        return command("knapper-yolov5", work.blob, case.picture, status=1).stderr

    work.compile(case.model("stock", ["person"]), *YOLO_FLAGS)
    assert "it names 1 class(es) but gives 4 values for each box" in refusal()
    work.compile(case.model("transposed", None), *YOLO_FLAGS)
    assert "could be transposed YOLOv8 with 4 classes or YOLOX" in refusal()
    (work.folder / "names.txt").write_text("a\nb\nc\nd\n")
    found = work.detect(case.picture, "--labels", work.folder / "names.txt")
    assert len(found) == len(detections_of(case.output))


def test_yolox_finds_the_bus(work, data):
    work.compile(data / "models/yolox-nano.onnx")
    labels = [hit["label"] for hit in work.detect(data / "images/samples/bus.jpg", "--conf=0.5")]
    assert labels.count("bus") == 1 and labels.count("person") >= 3
