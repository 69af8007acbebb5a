"""Holds the detector against Ultralytics' own prediction on the same ONNX files, in FP32.

    python bench/against_ultralytics.py PICTURE[,PICTURE...] MODEL.onnx...

It needs the `ultralytics` package, which is under the AGPL and only runs here. Both get the same
letterbox, as a last bit of difference in the pixels changes what a model of random weights finds.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import knap
import numpy as np
import yolo
from ultralytics import YOLO


def mask_of(run_lengths: dict[str, Any]) -> np.ndarray:
    counts = run_lengths["counts"]
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(run_lengths["size"][::-1]).T


def corners_of(x: float, y: float, width: float, height: float, angle: float) -> np.ndarray:
    return np.sort(cv2.boxPoints(((x, y), (width, height), np.degrees(angle))), axis=0).ravel()


def compare(ours: list[dict[str, Any]], theirs: Any, worst: dict[str, float]) -> None:
    rotated = theirs.obb is not None
    found = theirs.obb if rotated else theirs.boxes
    boxes = (
        np.array([corners_of(*box) for box in found.xywhr.tolist()])
        if rotated
        else found.xyxy.numpy()
    )
    # It keeps boxes that lie wholly outside the picture, and may drop those with an empty mask.
    outline = found.xyxy.numpy().clip(0, np.tile(theirs.orig_shape[::-1], 2))
    inside = np.flatnonzero((outline[:, 2:] > outline[:, :2]).all(axis=1))
    ours = [hit for hit in ours if "mask" not in hit or mask_of(hit["mask"]).any()]
    worst["objects"] += len(inside)
    worst["more or fewer"] += abs(len(ours) - len(inside))
    for index in inside:
        alike = [hit for hit in ours if hit["class"] == found.cls[index]]
        errors = [
            np.abs((corners_of(*hit["rotated"]) if rotated else hit["box"]) - boxes[index]).max()
            for hit in alike
        ]
        worst["box"] = max(worst["box"], min(errors, default=np.inf))
        hit = alike[np.argmin(errors)] if alike else {}
        if "keypoints" in hit:
            worst["keypoint"] = max(
                worst["keypoint"],
                np.abs(hit["keypoints"] - theirs.keypoints.data[index].numpy()).max(),
            )
        if "mask" in hit:
            mine, other = mask_of(hit["mask"]), theirs.masks.data[index].numpy() > 0
            worst["mask's overlap lost"] = max(
                worst["mask's overlap lost"],
                1 - (mine & other).sum() / max((mine | other).sum(), 1),
            )


def main(pictures: list[str], models: list[str], folder: Path) -> None:
    keys = ("objects", "more or fewer", "box", "keypoint", "mask's overlap lost")
    print(f"| Model | {' | '.join(keys)} |\n|---{'|---:' * len(keys)}|")
    for model in map(Path, models):
        blob = knap.compile_model(
            model, folder / "m.knap", "--target=cpu", "--input-shape=1x3x640x640", *yolo.FLAGS
        )
        peer, worst = YOLO(model, verbose=False), dict.fromkeys(keys, 0.0)
        for path in pictures:
            pixels, (left, top, width, height) = yolo.letterbox(Path(path))
            cv2.imwrite(
                str(file := folder / "p.png"),
                pixels[0, top : top + height, left : left + width, ::-1],
            )
            report = subprocess.check_output(
                [knap.BUILD / "bin/knapper-yolov5", blob, file, "--json"]
            )
            (theirs,) = peer.predict(
                file, iou=0.45, imgsz=640, rect=False, retina_masks=True, verbose=False
            )
            compare(json.loads(report)["detections"], theirs, worst)
        print(
            f"| {model.stem} | {' | '.join(f'{figure:.3g}' for figure in worst.values())} |",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1].split(","), sys.argv[2:], Path(scratch))
