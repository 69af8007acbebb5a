"""`knapper-yolov5 --eval`, against pycocotools."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.commands import DEMO, YOLO_FLAGS, Workspace, command


@pytest.fixture(scope="module")
def blob(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("detector"))
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    return work.blob


def evaluate(blob, folder, *flags):
    return json.loads(command("knapper-yolov5", blob, "--eval", folder, "--json", *flags).stdout)


def coco_scores(detections, labels):
    truth, found = [], []
    pictures = [json.loads(line) for line in detections.read_text().splitlines()]
    for image, picture in enumerate(pictures):
        path = labels / f"{Path(picture['image']).stem}.txt"
        for label, x, y, width, height in np.loadtxt(path, ndmin=2) if path.exists() else []:
            box = np.array([x - width / 2, y - height / 2, width, height])
            box *= [picture["width"], picture["height"]] * 2
            entry = {"image_id": image, "category_id": int(label), "bbox": box.tolist()}
            truth.append({**entry, "id": len(truth) + 1, "iscrowd": 0, "area": box[2] * box[3]})
        for hit in picture["detections"]:
            left, top, right, bottom = hit["box"]
            entry = {"image_id": image, "category_id": hit["class"], "score": hit["score"]}
            found.append({**entry, "bbox": [left, top, right - left, bottom - top]})
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(pictures))],
        "categories": [{"id": label} for label in {box["category_id"] for box in truth + found}],
        "annotations": truth,
    }
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
    evaluation.params.maxDets = [300]
    evaluation.params.areaRng = evaluation.params.areaRng[:1]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return [part[part >= 0].mean() for part in (precision[0], precision)]


def test_scores_match_pycocotools(blob, tmp_path):
    """On noisy pictures with sloppy labels, one class absent and one picture without a file."""
    for name in ("images", "labels"):
        (tmp_path / name).mkdir()
    rng = np.random.default_rng(0)
    scene, objects = cv2.imread(str(DEMO / "scene.jpg")), np.loadtxt(DEMO / "scene.txt")
    objects = objects[objects[:, 0] != 1]
    for index in range(8):
        noisy = np.clip(scene + rng.normal(0, 12 * index, scene.shape), 0, 255).astype(np.uint8)
        cv2.imwrite(str(tmp_path / f"images/{index}.jpg"), noisy)
        sloppy = objects.copy()
        sloppy[:, 3:] *= rng.uniform(0.65, 1.3, (len(objects), 2))
        if index != 2:
            np.savetxt(tmp_path / f"labels/{index}.txt", np.vstack([sloppy, objects[:1]]))
    report = evaluate(blob, tmp_path, "--detections", tmp_path / "found.json")
    expected = coco_scores(tmp_path / "found.json", tmp_path / "labels")
    assert 0.1 < expected[1] < expected[0] < 0.95
    assert [report["map50"], report["map50_95"]] == pytest.approx(expected, abs=1e-4)
    assert (report["images"], report["objects"]) == (8, 7 * (len(objects) + 1))
    assert 1 not in [entry["class"] for entry in report["classes"]]


@pytest.mark.parametrize(
    ("pictures", "labels", "given"),
    [
        ("images", "labels", ""),
        ("images", "labels", "images/"),
        ("images/val", "labels/val", ""),
        ("images/val", "labels/val", "images/val"),
        ("mixed", "mixed", "mixed"),
    ],
)
def test_folder_layouts_and_windows_text(blob, tmp_path, pictures, labels, given):
    for name in (pictures, labels):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(DEMO / "scene.jpg", tmp_path / pictures / "a.b.JPG")
    text = "\ufeff" + (DEMO / "scene.txt").read_text().replace("\n", "\r\n \r\n")
    (tmp_path / labels / "a.b.txt").write_bytes(text.encode())
    result = command("knapper-yolov5", blob, "--eval", f"{tmp_path}/{given}")
    assert "1 picture(s), 8 object(s): mAP@0.5 1.0000" in result.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0.1", "it has 4 numbers"),
        ("star 0.5 0.5 0.1 0.1", "field 1 is not a number"),
        ("0 nan 0.5 0.1 0.1", "field 2 is not a number"),
        ("4 0.5 0.5 0.1 0.1", "the model has classes 0 to 3"),
        ("0 160 120 30 30", "160 is not from 0 to 1"),
    ],
)
def test_a_bad_line_is_named(blob, tmp_path, line, cause):
    shutil.copy(DEMO / "scene.jpg", tmp_path)
    (tmp_path / "scene.txt").write_text(f"0 0.5 0.5 0.1 0.1\n\n{line}\n")
    result = command("knapper-yolov5", blob, "--eval", tmp_path, status=1)
    assert f"scene.txt, line 3: {cause}" in result.stderr


def test_nothing_to_score_is_refused(blob, tmp_path):
    def refusal(*arguments, status=1):
        return command("knapper-yolov5", blob, *arguments, status=status).stderr

    assert "No such file" in refusal("--eval", tmp_path / "missing")
    assert "no pictures" in refusal("--eval", tmp_path)
    shutil.copy(DEMO / "scene.jpg", tmp_path)
    assert "none of its pictures has a labelled object" in refusal("--eval", tmp_path)
    assert "SOURCE or --eval" in refusal(status=2)
    assert "excludes" in refusal(DEMO / "scene.jpg", "--eval", tmp_path, status=2)
