"""Quantises an ImageNet classifier, and prints the five best classes for each picture.

python classify.py mobilenet.onnx calibration/ cat.jpg dog.jpg
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cv2
import knapper
import numpy as np

# The normalisation that the model was trained with, for pixels of 0..255. It moves into the model.
MEAN = (123.675, 116.28, 103.53)
DEVIATION = (58.395, 57.12, 57.375)
SHOWN_CLASSES = 5


def quantised(onnx: Path, calibration: Path) -> knapper.Model:
    """Compile once on a PC and keep the file; a board then only needs `knapper.load`."""
    with tempfile.TemporaryDirectory() as folder:
        blob = Path(folder, "model.knap")
        knapper.compile(onnx, blob, calibration=calibration, mean=MEAN, std=DEVIATION)
        return knapper.load(blob)


def print_best(model: knapper.Model, path: Path) -> None:
    bgr = cv2.imread(str(path))
    if bgr is None:
        sys.exit(f"error: {path} is not a picture that OpenCV can read")
    _, height, width, _ = model.inputs[0].shape
    pixels = cv2.cvtColor(cv2.resize(bgr, (width, height)), cv2.COLOR_BGR2RGB)
    scores = model.run(pixels)[0].ravel()
    print(path)
    for index in np.argsort(-scores, kind="stable")[:SHOWN_CLASSES]:
        print(f"class {index}: {scores[index]:g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", type=Path)
    parser.add_argument("calibration", type=Path, help="a folder of pictures like the real ones")
    parser.add_argument("pictures", type=Path, nargs="+")
    arguments = parser.parse_args()
    try:
        model = quantised(arguments.onnx, arguments.calibration)
        for path in arguments.pictures:
            print_best(model, path)
    except knapper.Error as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
