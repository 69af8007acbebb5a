"""What INT8 costs PP-OCRv4, on drawn text, against ONNX Runtime's float.

    python bench/ocr.py DATA ZOO [lines|masks] [-- compile flags]

DATA holds images/calibration and images/eval/images, which text is drawn on for the detector. ZOO
holds ppocrv4-rec.onnx and ppocrv4-det.onnx. Lines are of words from images/classes.txt, and then
of random letters, where float itself is often in doubt.
"""

import string
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import knap
import numpy as np
import onnxruntime

FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)
HALF = ((127.5,) * 3, (127.5,) * 3)
IMAGENET = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
Norm = tuple[Sequence[float], Sequence[float]]


def words(random: np.random.Generator, length: int, known: Sequence[str] = ()) -> str:
    alphabets = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
    text = ""
    while len(text) < length:
        letters = list(alphabets[random.integers(3)])
        word = "".join(random.choice(letters, random.integers(2, 8)))
        text += (random.choice(known) if known and not word.isdigit() else word) + " "
    return text[:length].strip()


def drawn_line(random: np.random.Generator, width: int, known: Sequence[str] = ()) -> np.ndarray:
    paper, ink = random.integers(160, 256, 3), random.integers(0, 90, 3)
    if random.random() < 0.25:
        paper, ink = ink, paper
    line: np.ndarray = np.full((48, width, 3), paper, np.uint8)
    text = words(random, int(random.integers(width // 48, width // 22)), known)
    font, size = FONTS[random.integers(3)], random.uniform(0.8, 1.05)
    cv2.putText(line, text, (4, 34), font, size, ink.tolist(), 2, cv2.LINE_AA)
    return np.clip(line + random.normal(0, random.uniform(0, 10), line.shape), 0, 255).astype(
        np.uint8
    )


def with_text(random: np.random.Generator, path: Path) -> np.ndarray:
    picture = cv2.resize(np.array(cv2.imread(str(path))), (480, 480))
    for row in random.choice(8, random.integers(2, 6), replace=False):
        left, base = int(random.integers(10, 200)), 45 + 58 * int(row)
        ink = (0, 0, 0) if picture[base - 25 : base, left : left + 200].mean() > 128 else (255,) * 3
        text, font = words(random, int(random.integers(5, 14))), FONTS[random.integers(3)]
        cv2.putText(
            picture, text, (left, base), font, random.uniform(0.7, 1.2), ink, 2, cv2.LINE_AA
        )
    return picture


class Pair:
    """A model in float, and compiled with these pictures as its calibration."""

    def __init__(
        self, model: Path, norm: Norm, pictures: list[np.ndarray], flags: list[str]
    ) -> None:
        self.mean, self.std = (np.array(values, np.float32) for values in norm)
        self.session = onnxruntime.InferenceSession(model)
        height, width = pictures[0].shape[:2]
        with tempfile.TemporaryDirectory() as folder:
            for number, picture in enumerate(pictures):
                cv2.imwrite(f"{folder}/{number}.png", picture)
            mean, std = (",".join(map(str, values)) for values in norm)
            own = ["--calibration", folder, "--mean", mean, "--std", std, "--color", "bgr"]
            own += ["--input-shape", f"x=1x3x{height}x{width}"]
            self.runner, self.cost = knap.compile_with_cost(model, own, flags)

    def __call__(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floats = ((picture - self.mean) / self.std).transpose(2, 0, 1)[None]
        return self.session.run(None, {"x": floats})[0], self.runner(picture[None])[0]


def reading(probabilities: np.ndarray) -> list[int]:
    best = probabilities[0].argmax(axis=1)
    return [int(c) for c, before in zip(best, [0, *best], strict=False) if c not in (0, before)]


def compare_lines(zoo: Path, width: int, known: Sequence[str], flags: list[str]) -> None:
    random = np.random.default_rng(width)
    pair = Pair(
        zoo / "ppocrv4-rec.onnx", HALF, [drawn_line(random, width, known) for _ in range(64)], flags
    )
    results = (pair(drawn_line(random, width, known)) for _ in range(300))
    same = sum(reading(exact) == reading(rounded) for exact, rounded in results)
    kind = "words" if known else "letters"
    print(f"{kind}, {width}: {same} of 300 lines are read as in float; {pair.cost}", flush=True)


def compare_masks(data: Path, zoo: Path, flags: list[str]) -> None:
    random = np.random.default_rng(0)
    calibration, others = (
        [with_text(random, path) for path in sorted((data / "images" / folder).glob("*.jpg"))[:64]]
        for folder in ("calibration", "eval/images")
    )
    pair = Pair(zoo / "ppocrv4-det.onnx", IMAGENET, calibration, flags)
    masks = [(exact > 0.3, rounded > 0.3) for exact, rounded in map(pair, others)]
    overlap = sum((a & b).sum() for a, b in masks) / sum((a | b).sum() for a, b in masks)
    print(f"the masks at 0.3 overlap by {overlap:.3f} on {len(masks)} pictures; {pair.cost}")


def main(words: list[str]) -> None:
    end = words.index("--") if "--" in words else len(words)
    data, zoo, *only = words[:end]
    if "masks" not in only:
        for known in (Path(data, "images/classes.txt").read_text().split(), []):
            for width in (320, 640):
                compare_lines(Path(zoo), width, known, words[end + 1 :])
    if "lines" not in only:
        compare_masks(Path(data), Path(zoo), words[end + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:] if len(sys.argv) > 2 else sys.exit(__doc__))
