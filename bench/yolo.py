"""YOLOv5's and YOLOX's preparation and decoding, for the benchmarks."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

SIZE, YOLOX_SIZE = 640, 416
FLAGS = ("--mean", "0,0,0", "--std", "255,255,255", "--resize", "letterbox")


def letterbox(path: Path, size: int = SIZE) -> tuple[np.ndarray, np.ndarray]:
    """RGB pixels as 1 x size x size x 3, and the picture's place in them as x, y, width, height."""
    picture = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
    scale = size / max(picture.shape[:2])
    height, width = (round(side * scale) for side in picture.shape[:2])
    top, left = (size - height) // 2, (size - width) // 2
    pixels: np.ndarray = np.full((1, size, size, 3), 114, np.uint8)
    pixels[0, top : top + height, left : left + width] = cv2.resize(picture, (width, height))
    return pixels, np.array([left, top, width, height])


def normalized(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255


def detections(rows: np.ndarray) -> list[tuple[int, float, np.ndarray]]:
    """Class, score and x, y, width, height: every class above 0.001, NMS at 0.6, at most 300."""
    rows = rows[rows[:, 4] > 0.001]
    scores = rows[:, 5:] * rows[:, 4:5]
    row, label = np.nonzero(scores > 0.001)
    score = scores[row, label]
    boxes = np.concatenate([rows[row, :2] - rows[row, 2:4] / 2, rows[row, 2:4]], axis=1)
    kept: list[int] = []
    for one in np.unique(label):
        (same,) = np.nonzero(label == one)
        kept.extend(same[cv2.dnn.NMSBoxes(boxes[same].tolist(), score[same].tolist(), 0, 0.6)])
    kept.sort(key=lambda index: -score[index])
    return [(int(label[index]), float(score[index]), boxes[index]) for index in kept[:300]]


def yolox_input(path: Path) -> tuple[np.ndarray, np.ndarray]:
    pixels, place = letterbox(path, YOLOX_SIZE)
    return np.ascontiguousarray(pixels[..., ::-1]), place


def yolox_rows(raw: np.ndarray) -> np.ndarray:
    """With the boxes in pixels, as YOLOv5 gives them."""
    cells = np.array(
        [
            (x, y, stride)
            for stride in (8, 16, 32)
            for y, x in np.ndindex(YOLOX_SIZE // stride, YOLOX_SIZE // stride)
        ]
    )
    centres, sizes = raw[:, :2] + cells[:, :2], np.exp(raw[:, 2:4])
    return np.hstack([centres * cells[:, 2:], sizes * cells[:, 2:], raw[:, 4:]])


class Form(NamedTuple):
    flags: tuple[str, ...]
    prepare: Callable[[Path], tuple[np.ndarray, np.ndarray]]
    normalized: Callable[[np.ndarray], np.ndarray]
    decoded: Callable[[np.ndarray], np.ndarray]


FORMS = {
    "yolov5n": Form(FLAGS, letterbox, normalized, np.asarray),
    "yolox-nano": Form(
        ("--std", "1", "--color", "bgr", "--resize", "letterbox"),
        yolox_input,
        lambda pixels: 255 * normalized(pixels),
        yolox_rows,
    ),
}
