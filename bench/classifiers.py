"""What INT8 costs ImageNet classifiers: Knapper with default flags, ONNX Runtime and NNCF.

    python bench/classifiers.py DATA MODEL.onnx[@MEAN/STD]... [--no-peers] [-- compile flags]

DATA holds images/imagenet, with calibration/, eval/ and labels.tsv. Each cell has the points of
top-1 lost, and the pictures whose top class is not float's. ONNX Runtime gets per-channel weights,
and the better of min/max and percentile ranges.
"""

import contextlib
import io
import logging
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import knap
import numpy as np
import onnxruntime
from int8_error import Samples
from onnxruntime import quantization

IMAGENET = "123.675,116.28,103.53/58.395,57.12,57.375"
SIZE = 224


def pixels_of(path: Path) -> np.ndarray:
    return cv2.resize(np.array(cv2.imread(str(path)))[..., ::-1], (SIZE, SIZE))[None]


def by_onnxruntime(model: Path, samples: Iterable[np.ndarray]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    # Without VNNI, its INT8 sums would otherwise saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    name = session.get_inputs()[0].name
    return np.array([session.run(None, {name: x})[0].argmax() for x in samples])


def quantized_by_onnxruntime(model: Path, samples: list[np.ndarray], method: str, to: Path) -> Path:
    name = onnxruntime.InferenceSession(model).get_inputs()[0].name
    with contextlib.redirect_stdout(io.StringIO()):
        quantization.quantize_static(
            model,
            to,
            Samples([name], [[x] for x in samples]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
        )
    return to


def by_nncf(
    model: Path, calibration: list[np.ndarray], samples: Iterable[np.ndarray]
) -> np.ndarray:
    import nncf  # slow to import
    import openvino

    core = openvino.Core()
    with contextlib.redirect_stdout(io.StringIO()):
        network = nncf.quantize(
            core.read_model(model), nncf.Dataset(calibration), subset_size=len(calibration)
        )
    run = core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return np.array([run(x)[0].argmax() for x in samples])


def compare(data: Path, argument: str, flags: list[str], with_peers: bool, scratch: Path) -> None:
    path, _, norm = argument.partition("@")
    model, (mean, std) = Path(path), (norm or IMAGENET).split("/")
    offsets, scales = (np.array(text.split(","), np.float32) for text in (mean, std))
    folder = data / "images" / "imagenet"
    rows = [line.split("\t") for line in (folder / "labels.tsv").read_text().splitlines()]
    labelled = {
        folder / "eval" / Path(name).name: int(label) for name, label, *_ in rows if label.isdigit()
    }
    pictures = [pixels_of(file) for file in labelled]
    truth = np.array(list(labelled.values()))

    def normalized(pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(((pixels - offsets) / scales).transpose(0, 3, 1, 2))

    exact = by_onnxruntime(model, map(normalized, pictures))

    def cell(classes: np.ndarray) -> str:
        lost = 100 * ((exact == truth).mean() - (classes == truth).mean())
        return f"{lost:.1f}, {(classes != exact).sum()}"

    own: list[object] = ["--calibration", folder / "calibration", "--mean", mean, "--std", std]
    runner, cost = knap.compile_with_cost(model, own, flags)
    cells = [
        model.stem,
        f"{100 * (exact == truth).mean():.1f}",
        cell(np.array([runner(x)[0].argmax() for x in pictures])),
    ]
    cells += [f"{cost.frame_ms / cost.pure_ms:.2f}", f"{cost.seconds:.0f}"]
    if with_peers:
        samples = [
            normalized(pixels_of(file)) for file in sorted((folder / "calibration").iterdir())
        ]
        files = (
            quantized_by_onnxruntime(model, samples, m, scratch / "q.onnx")
            for m in ("MinMax", "Percentile")
        )
        results = [by_onnxruntime(file, map(normalized, pictures)) for file in files]
        cells.append(cell(min(results, key=lambda classes: (classes != exact).sum())))
        cells.append(cell(by_nncf(model, samples, map(normalized, pictures))))
    print(f"| {' | '.join(cells)} |", flush=True)


def main(words: list[str]) -> None:
    end = words.index("--") if "--" in words else len(words)
    data, *models = (word for word in words[:end] if word != "--no-peers")
    logging.disable(logging.WARNING)
    print(
        "| Model | Float top-1 | Knapper | Frame over pure INT8 | Compile, s "
        "| ONNX Runtime | NNCF |"
    )
    print("|---|---:|---:|---:|---:|---:|---:|")
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(data), model, words[end + 1 :], "--no-peers" not in words, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:] if len(sys.argv) > 2 else sys.exit(__doc__))
