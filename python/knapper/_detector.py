"""From a picture to boxes, masks and keypoints."""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._errors import warn
from ._frames import Frame
from ._model import Device, Instance, Source, open_model, place_for
from ._tensors import Array

Task = Literal["detect", "segment", "pose", "obb"]

# In the order of knap_task.
_TASKS = (None, "detect", "segment", "pose", "obb")


@dataclass(frozen=True, eq=False)
class Detection:
    """In the frame's own pixels. What the model does not give is None."""

    box: tuple[float, float, float, float]  # left, top, right, bottom
    score: float
    class_id: int
    label: str
    keypoints: Array | None = field(default=None, repr=False)  # rows of x, y, score
    rotated: tuple[float, ...] | None = None  # centre x, centre y, width, height, radians
    _patch: tuple[Array, tuple[tuple[int, int], ...]] | None = field(default=None, repr=False)

    @property
    def mask(self) -> Array | None:
        """Booleans for the whole frame, made when they are asked for."""
        return None if self._patch is None else np.pad(*self._patch)


class Detector:
    """A compiled YOLO model. Threads may share it, and then take turns."""

    def __init__(
        self,
        source: Source,
        *,
        min_score: float = 0.25,
        max_overlap: float = 0.45,
        max_count: int = 300,
        labels: Sequence[str] | None = None,
        task: Task | None = None,
        anchors: ArrayLike = (),
        device: Device = "auto",
        threads: int | None = None,
        skip_npu_check: bool = False,
        core_mask: int = 0,
    ) -> None:
        """`labels`, `task` and `anchors` are for what the model leaves open."""
        if task not in _TASKS:
            raise ValueError(f"task must be one of {_TASKS}, not {task!r}")
        if isinstance(labels, str):
            raise TypeError("labels must be a list of names")
        if not 0 < operator.index(max_count) < 2**32:
            raise ValueError(f"max_count must be 1 or more, not {max_count}")
        self._labels = [] if labels is None else list(labels)
        place = place_for(device, threads, skip_npu_check, core_mask)
        numbers = np.asarray(anchors, float).ravel().tolist()
        self._instance = Instance(
            _native.Detector(
                open_model(source),
                place,
                min_score,
                max_overlap,
                max_count,
                _TASKS.index(task),
                len(self._labels),
                numbers,
            )
        )
        # After the instance, so that it is freed after any work on it has ended.
        self._submitted: Frame | None = None
        self._turn = threading.Lock()
        self.task = _TASKS[self._instance.native.task()]
        self._pass_on_warnings()

    @property
    def device(self) -> str:
        return self._instance.device

    def __call__(self, image: Frame | Any) -> list[Detection]:
        """Best first. An array is BGR, as OpenCV reads it; wrap any other in a `Frame`."""
        frame = image if isinstance(image, Frame) else Frame(image)
        with self._turn:
            return self._detections(self._instance.native.detect(frame.native), frame)

    def submit(self, image: Frame | Any) -> None:
        """Starts on the picture, and returns. `wait` gives the result."""
        frame = image if isinstance(image, Frame) else Frame(image)
        with self._turn:
            self._instance.native.submit(frame.native)
            self._submitted = frame

    def wait(self) -> list[Detection]:
        with self._turn:
            frame, self._submitted = self._submitted, None
            if frame is None:
                raise ValueError("there is nothing to wait for; submit first")
            return self._detections(self._instance.native.wait(), frame)

    def fileno(self) -> int:
        """For `select`: readable once `wait` would not block."""
        return self._instance.native.descriptor()

    def _pass_on_warnings(self) -> None:
        for message in self._instance.new_warnings():
            warn(message)

    def _detections(self, rows: list[tuple[Any, ...]], frame: Frame) -> list[Detection]:
        self._pass_on_warnings()
        found = []
        for box, score, class_id, label, points, rotated, (x, y, width, height), mask in rows:
            margins = (y, frame.height - y - height), (x, frame.width - x - width)
            found.append(
                Detection(
                    box,
                    score,
                    class_id,
                    self._labels[class_id] if self._labels else label or str(class_id),
                    np.frombuffer(points, np.float32).reshape(-1, 3).copy() if points else None,
                    tuple(rotated) if self.task == "obb" else None,
                    (np.frombuffer(mask, bool).reshape(height, width), margins)
                    if self.task == "segment"
                    else None,
                )
            )
        return found
