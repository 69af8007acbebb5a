"""knapper.Detector on every form of export, and frames against OpenCV."""

import os
import select
import subprocess

import cv2
import numpy as np
import pytest
from support.commands import BIN, DEMO, ROOT, YOLO_FLAGS, command, output_of
from support.detectors import CELLS, SIZE, by_grid, columns, giving, grids
from support.models import parse

pytestmark = pytest.mark.filterwarnings("error")

# Its letterbox is half its size, and starts at row 16.
PICTURE = np.zeros((64, 128, 3), np.uint8)
BOX = (16, 8, 80, 40)
ROW = [24, 28, 32, 16]
TWO = {0: "cat", 1: "dog"}
# From the cell at row 1, column 1 of stride 16.
DISTANCES = grids(4, 16, 1, 1, [1, 0.25, 1, 0.75])
SCORES = grids(2, 16, 1, 1, [0.1, 0.75])
OFFSETS = [0.5, 0.75, np.log(2), 0, 0.75, 0.1, 1]
CELL = 64 + 5


def rows(row, count, at=0):
    output = np.zeros((1, count, len(row)))
    output[0, at] = row
    return output


def decoded_yolox():
    output = rows([*ROW, 0.75, 0.1, 1], CELLS, CELL)
    output[0, -1, :2] = 48
    return output


PLAIN = {
    "v8": [columns([*ROW, 0.1, 0.75])],
    "fractions": [columns([*np.divide(ROW, SIZE), 0.1, 0.75])],
    "v5": [rows([*ROW, 0.75, 0.1, 1], 3 * CELLS)],
    "final rows": [rows([8, 20, 40, 36, 0.75, 1], 300)],
    "yolox": [rows(OFFSETS, CELLS, CELL)],
    "decoded yolox": [decoded_yolox()],
    "cut yolox": grids(7, 16, 1, 1, OFFSETS),
    "cut yolo26": by_grid(DISTANCES, SCORES),
}


@pytest.fixture
def detect(knapper, work):
    def run(model, **options):
        work.compile(model, *YOLO_FLAGS)
        (found,) = knapper.Detector(work.blob, **options)(PICTURE)
        assert (found.class_id, found.score) == (1, pytest.approx(0.75))
        return found

    return run


@pytest.mark.parametrize("form", PLAIN)
def test_boxes_are_in_the_pictures_pixels(detect, form):
    found = detect(giving(*PLAIN[form], names=TWO))
    assert found.box == pytest.approx(BOX, abs=1e-3) and found.label == "dog"
    assert found.mask is None and found.keypoints is None and found.rotated is None


POINTS = [10, 20, 0.5, 70, 30, 0.25]
POINTS_BY_CELL = np.zeros((1, 2, 3, CELLS))
POINTS_BY_CELL[0, :, :, CELL] = np.reshape(POINTS, (2, 3))
JOINED = [np.concatenate(pair, axis=1) for pair in zip(DISTANCES, SCORES, strict=True)]
POSES = {
    "stock": ([columns([*ROW, 0.1, 0.75, *POINTS])], {"kpt_shape": [2, 3]}, {}),
    "told": ([columns([*ROW, 0.1, 0.75, *POINTS])], {}, {"task": "pose"}),
    "final": ([rows([8, 20, 40, 36, 0.75, 1, *POINTS], 300)], {"kpt_shape": [2, 3]}, {}),
    "cut": ([*JOINED, POINTS_BY_CELL], {}, {}),
}


@pytest.mark.parametrize("form", POSES)
def test_keypoints(detect, form):
    outputs, metadata, options = POSES[form]
    found = detect(giving(*outputs, names=TWO, **metadata), **options)
    np.testing.assert_allclose(found.keypoints, [[20, 8, 0.5], [128, 28, 0.25]])


def test_what_is_unclear_names_the_way_out(knapper, work):
    work.compile(giving(*POSES["told"][0], names=TWO), *YOLO_FLAGS)
    with pytest.raises(knapper.Error, match="--task"):
        knapper.Detector(work.blob)
    work.compile(giving(*POSES["told"][0]), *YOLO_FLAGS)
    with pytest.raises(knapper.Error, match="--task"):
        knapper.Detector(work.blob)(PICTURE)


def test_rotated_boxes_suppress_each_other_by_their_true_overlap(knapper, work):
    quarter = np.pi / 4
    bars = [
        [32, 32, 30, 4, score, 0, angle]
        for score, angle in [(0.9, quarter), (0.8, quarter + 0.05), (0.7, -quarter)]
    ]
    work.compile(giving(columns(*bars), names=TWO, task="obb"), *YOLO_FLAGS)
    first, crossing = knapper.Detector(work.blob)(PICTURE)
    assert first.rotated == pytest.approx((64, 32, 60, 8, quarter), abs=1e-4)
    assert crossing.rotated[4] == pytest.approx(-quarter)
    corners = cv2.boxPoints(((64, 32), (60, 8), 45))
    assert first.box == pytest.approx((*corners.min(0), *corners.max(0)), abs=1e-3)


def test_a_cut_rotated_box_turns_about_its_cell(detect):
    angles = np.full((1, 1, CELLS), 0.75)
    found = detect(giving(*JOINED, angles, names=TWO))
    assert found.rotated == pytest.approx((40, 16, 64, 32, np.pi / 2), abs=1e-3)


PROTOTYPES = np.random.default_rng(0).standard_normal((1, 3, 16, 16))
WEIGHTS = [0.5, -1, 2]
MASKS = {
    "v8": [columns([*ROW, 0.1, 0.75, *WEIGHTS])],
    "v5": [rows([*ROW, 0.75, 0.1, 1, *WEIGHTS], 3 * CELLS)],
    "final": [rows([8, 20, 40, 36, 0.75, 1, *WEIGHTS], 300)],
    "cut": by_grid(DISTANCES, SCORES, grids(3, 16, 1, 1, WEIGHTS)),
}


@pytest.mark.parametrize("form", MASKS)
def test_masks(detect, work, form):
    found = detect(giving(*MASKS[form], PROTOTYPES, names=TWO))
    logits = cv2.resize(np.tensordot(WEIGHTS, PROTOTYPES[0], 1)[4:12], (128, 64))
    expected = np.zeros((64, 128), bool)
    expected[8:40, 16:80] = logits[8:40, 16:80] > 0
    np.testing.assert_array_equal(found.mask, expected)

    cv2.imwrite(str(work.folder / "p.png"), PICTURE)
    (hit,) = work.detect(work.folder / "p.png")
    counts = hit["mask"]["counts"]
    assert hit["mask"]["size"] == [64, 128] and min(counts[1:]) > 0
    np.testing.assert_array_equal(np.repeat(np.arange(len(counts)) % 2, counts), expected.T.ravel())


def test_a_crop_gives_the_whole_frames_pixels(knapper, work):
    work.compile(giving(*PLAIN["v8"], names=TWO), *YOLO_FLAGS)
    frame = knapper.Frame(np.zeros((200, 300, 3), np.uint8), crop=(30, 7, 128, 64))
    assert knapper.Detector(work.blob)(frame)[0].box == pytest.approx(np.add(BOX, [30, 7] * 2))


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def nv16_to_rgb(frame):
    return cv2.cvtColor(np.dstack(np.split(frame, 2)), cv2.COLOR_YUV2RGB_YUYV)


FORMATS = {
    "nv12": (noise(135, 150), lambda frame: cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)),
    "nv21": (noise(135, 150), lambda frame: cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV21)),
    "nv16": (noise(180, 150), nv16_to_rgb),
    "yuyv": (noise(90, 150, 2), lambda frame: cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_YUYV)),
    "rgb": (noise(90, 150, 3), np.copy),
    "bgr": (noise(90, 150, 3), lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)),
    "rgba": (noise(90, 150, 4), lambda frame: cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB)),
    "gray": (noise(90, 150), lambda frame: cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB)),
}
PIXELS = parse("(float[1,3,53,71] x) => (float[1,53,71,3] y) { y = Transpose<perm=[0,2,3,1]>(x) }")


@pytest.mark.parametrize("name", FORMATS)
def test_frames_are_within_two_levels_of_opencv(knapper, work, name):
    array, to_rgb = FORMATS[name]
    work.compile(PIXELS, "--std=1")
    (info,) = knapper.load(work.blob).inputs
    padded = np.pad(array.reshape(len(array), -1), [(0, 0), (0, 13)])
    padded.tofile(work.folder / "frame")
    stride = padded.shape[1]
    for x, y, width, height in [(0, 0, 150, 90), (3, 5, 147, 85), (11, 1, 31, 17), (0, 0, 71, 53)]:
        expected = cv2.resize(to_rgb(array)[y : y + height, x : x + width], (71, 53))
        crop = (x, y, width, height)
        fitted = knapper.Frame(array, name, crop=crop).to_input(info)
        assert np.abs(fitted[0] - expected.astype(int)).max() <= 2
        with (work.folder / "frame").open() as file:
            mapped = knapper.Frame(file.fileno(), name, size=(150, 90), stride=stride, crop=crop)
            np.testing.assert_array_equal(mapped.to_input(info), fitted)
    flags = ("--frame", work.folder / "frame", "--frame-format", name, "--frame-size=150x90")
    (output,) = work.run([], *flags, "--frame-stride", stride, "--crop=0,0,71,53")
    np.testing.assert_array_equal(output, fitted)
    assert "--frame-stride" in command("knapper-run", work.blob, *flags, status=1).stderr
    said = command("knapper-run", work.blob, *flags, "--frame-stride", stride + 1, status=1).stderr
    assert "does not fit" in said


def test_wrong_pictures_are_named(knapper, work):
    work.compile(giving(*PLAIN["v8"], names=TWO), *YOLO_FLAGS)
    detector = knapper.Detector(work.blob)
    reader, writer = os.pipe()
    for make, message in [
        (lambda: None, "imread"),
        (lambda: np.float32(PICTURE), "uint8"),
        (lambda: noise(8, 8, 4), "needs a format"),
        (lambda: knapper.Frame(PICTURE, "nv12"), "no frame in nv12"),
        (lambda: knapper.Frame(PICTURE, crop=(1, 0, 128, 64)), "not inside"),
        (lambda: knapper.Frame(bytes(95), "nv12", size=(8, 8)), "does not fit"),
        (lambda: knapper.Frame(reader, "nv12", size=(8, 8)), "descriptor"),
    ]:
        with pytest.raises(ValueError, match=message):
            detector(make())
    os.close(reader)
    os.close(writer)
    assert len(detector(PICTURE[::-1, ::-1])) == 1


def test_one_thread_keeps_several_detectors_busy(knapper, work):
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    scene = cv2.imread(str(DEMO / "scene.jpg"))
    pictures = [scene, scene[:200], scene[:, ::-1]]
    detectors = [knapper.Detector(work.blob, threads=1) for _ in pictures]
    expected = [[found.box for found in detectors[0](picture)] for picture in pictures]
    for detector, picture in zip(detectors, pictures, strict=True):
        detector.submit(picture)
    for detector, boxes in zip(detectors, expected, strict=True):
        assert select.select([detector], [], [], 60)[0]
        assert boxes and [found.box for found in detector.wait()] == boxes


@pytest.mark.parametrize("example", ["example-detect", "example-three-frames", "detect.py"])
def test_the_examples_find_the_demos_objects_in_a_cameras_frames(installed, work, example):
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    scene = cv2.imread(str(DEMO / "scene.jpg"))
    height, width = scene.shape[:2]
    frames = []
    for picture in [scene, scene * 0, scene, scene, scene * 0]:
        luma, u, v = np.split(
            cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).ravel(),
            [width * height, width * height * 5 // 4],
        )
        frames.append(luma.tobytes() + np.dstack([u, v]).tobytes())
    program = [installed.python, ROOT / "examples" / example] if "." in example else [BIN / example]
    words = [*program, work.blob, str(width), str(height)]
    result = subprocess.run(words, input=b"".join(frames) + b"x", capture_output=True)
    assert result.returncode == 1 and b"error" in result.stderr
    lines = [
        line.replace(",", "").replace(":", "").split()
        for line in result.stdout.decode().splitlines()
    ]
    truth = np.loadtxt(DEMO / "scene.txt")
    assert [int(line[1]) for line in lines] == np.repeat([0, 2, 3], len(truth)).tolist()
    for line in lines:
        centre = np.float32(line[-4:]).reshape(2, 2).mean(0) / (width, height)
        assert np.abs(truth[truth[:, 0] == int(line[3]), 1:3] - centre).max(1).min() < 0.02


def test_the_alias_package_answers_the_vendors_imports(installed, tmp_path):
    options = ["--no-build-isolation", "--no-deps", "--no-index", "--target", tmp_path]
    output_of(installed.python, "-m", "pip", "install", *options, ROOT / "python/alias")
    script = "from rknn.api import RKNN; from rknnlite.api import RKNNLite; print(RKNN, RKNNLite)"
    assert output_of(installed.python, "-c", script, cwd=tmp_path).count("knapper.rknn") == 2
