"""What INT8 costs a detector: mAP by pycocotools, and objectness error, against float.

    python bench/yolo_accuracy.py DATA yolov5n|yolox-nano [SUBSETS] [compile flags]

DATA holds the model in models/, images/calibration, images/eval/images and images/eval/labels. It
calibrates on each of 3 subsets, which leave out every fourth picture from another start.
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


def main(data: Path, name: str, subsets: int, flags: list[str]) -> None:
    model, form = data / "models" / f"{name}.onnx", yolo.FORMS[name]
    reference = onnxruntime.InferenceSession(model)
    paths = sorted((data / "images" / "eval" / "images").glob("*.jpg"))
    pictures = [form.prepare(path) for path in paths]
    truth, by_float, objectness = [], [], []
    for image, (path, (pixels, place)) in enumerate(zip(paths, pictures, strict=True)):
        exact = reference.run(None, {reference.get_inputs()[0].name: form.normalized(pixels)})[0][0]
        truth += true_boxes(path.parents[1] / "labels" / f"{path.stem}.txt", image, place)
        by_float += found_boxes(form.decoded(exact), image, place)
        objectness.append(exact[:, 4].copy())
    before = mean_average_precision(truth, by_float, len(paths))
    print(f"mAP 0.5:0.95 in float on {len(paths)} pictures: {before:.2f}")
    results = []
    for subset in range(subsets):
        files = sorted((data / "images" / "calibration").resolve().glob("*.jpg"))
        del files[subset::4]
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
            print(*files, sep="\n", file=listing, flush=True)
            runner, cost = knap.compile_with_cost(
                model, ["--calibration", listing.name, *form.flags], flags
            )
        found, errors = [], []
        for image, ((pixels, place), wanted) in enumerate(zip(pictures, objectness, strict=True)):
            rounded = runner(pixels)[0][0]
            found += found_boxes(form.decoded(rounded), image, place)
            errors.append(np.abs(wanted - rounded[:, 4])[wanted > 0.1])
        results.append(
            (
                before - mean_average_precision(truth, found, len(paths)),
                np.concatenate(errors).mean(),
            )
        )
        print("lost {:.2f}; objectness error {:.4f};".format(*results[-1]), cost, flush=True)
    print("on average: lost {:.2f}; objectness error {:.4f}".format(*np.mean(results, axis=0)))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    rest = sys.argv[3:]
    count = int(rest.pop(0)) if rest and rest[0].isdigit() else 3
    main(Path(sys.argv[1]), sys.argv[2], count, rest)
