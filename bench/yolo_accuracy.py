"""What INT8 costs YOLOv5n: mAP by pycocotools, and objectness error, against ONNX Runtime's float.

    python bench/yolo_accuracy.py DATA [compile flags]

DATA holds models/yolov5n.onnx, images/calibration, images/eval/images and images/eval/labels.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import knap
import numpy as np
import onnxruntime
import yolo
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def mean_average_precision(truth: list[dict], found: list[dict], images: int) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(images)],
            "categories": [{"id": label} for label in range(80)],
            "annotations": [
                {**box, "id": number, "iscrowd": 0, "area": box["bbox"][2] * box["bbox"][3]}
                for number, box in enumerate(truth, 1)
            ],
        }
        labels.createIndex()
        evaluation = COCOeval(labels, labels.loadRes(found), "bbox")
        evaluation.params.maxDets = [300]
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return 100 * float(precision[precision >= 0].mean())


def true_boxes(path: Path, image: int, place: np.ndarray) -> list[dict]:
    boxes = []
    for line in path.read_text().splitlines() if path.exists() else []:
        label, x, y, width, height = map(float, line.split())
        box = np.array([x - width / 2, y - height / 2, width, height]) * np.tile(place[2:], 2)
        box[:2] += place[:2]
        boxes.append({"image_id": image, "category_id": int(label), "bbox": box.tolist()})
    return boxes


def found_boxes(rows: np.ndarray, image: int, place: np.ndarray) -> list[dict]:
    boxes = []
    for label, score, box in yolo.detections(rows):
        start, end = np.clip([box[:2], box[:2] + box[2:]], place[:2], place[:2] + place[2:])
        clipped = np.concatenate([start, end - start]).tolist()
        boxes.append({"image_id": image, "category_id": label, "score": score, "bbox": clipped})
    return boxes


def main(data: Path, flags: list[str]) -> None:
    model = data / "models" / "yolov5n.onnx"
    with tempfile.TemporaryDirectory() as folder:
        calibration = ("--calibration", data / "images" / "calibration")
        blob = knap.compile_model(model, Path(folder) / "m.knap", *calibration, *yolo.FLAGS, *flags)
        quantized = knap.Runner(blob)
    reference = onnxruntime.InferenceSession(model)
    pictures = sorted((data / "images" / "eval" / "images").glob("*.jpg"))
    truth, by_float, by_int8, errors = [], [], [], []
    for image, path in enumerate(pictures):
        pixels, place = yolo.letterbox(path)
        exact = reference.run(None, {"images": yolo.normalized(pixels)})[0][0]
        rounded = quantized(pixels)[0][0]
        truth += true_boxes(path.parents[1] / "labels" / f"{path.stem}.txt", image, place)
        by_float += found_boxes(exact, image, place)
        by_int8 += found_boxes(rounded, image, place)
        errors.append(np.abs(exact[:, 4] - rounded[:, 4])[exact[:, 4] > 0.1])
    before, after = (mean_average_precision(truth, b, len(pictures)) for b in (by_float, by_int8))
    print(f"mAP 0.5:0.95 on {len(pictures)} pictures: float {before:.2f}, INT8 {after:.2f}")
    print(f"lost {before - after:.2f}; objectness error {np.concatenate(errors).mean():.4f}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
