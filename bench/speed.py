"""Times INT8 YOLOv5n in Knapper and in ONNX Runtime, in turns, from input to outputs.

    python bench/speed.py DATA

DATA holds models/yolov5n.onnx and images/calibration.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import knap
import onnx
import onnxruntime
import yolo
from onnxruntime import quantization

ROUNDS = 12
RUNS = 8


class Samples(quantization.CalibrationDataReader):
    def __init__(self, pictures: list[Path]) -> None:
        self.rest = ({"images": yolo.normalized(yolo.letterbox(path)[0])} for path in pictures)

    def get_next(self) -> dict | None:
        return next(self.rest, None)


def decode_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes after the last convolutions."""
    needed: set[str] = set()
    names = []
    for node in reversed(graph.node):
        if node.op_type == "Conv" or needed.intersection(node.output):
            needed.update(node.input)
        else:
            names.append(node.name)
    return names


def quantize_for_onnxruntime(model: Path, pictures: list[Path], folder: Path) -> list[Path]:
    """Both of its formats, with the unsigned activations that its x86 kernels prefer."""
    prepared = folder / "prepared.onnx"
    onnx.save(onnx.version_converter.convert_version(onnx.load(model), 13), prepared)
    quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
    files = []
    for form in quantization.QuantFormat:
        files.append(folder / f"{form}.onnx")
        quantization.quantize_static(
            prepared,
            files[-1],
            Samples(pictures),
            quant_format=form,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=decode_nodes(onnx.load(prepared).graph),
        )
    return files


def median_times(runners: dict[str, Callable[[], object]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS):
        for name, run in runners.items():
            time.sleep(0.3)  # lets the last runner's threads stop spinning
            run()
            for _ in range(RUNS):
                start = time.perf_counter()
                run()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(samples) for name, samples in times.items()}


def main(data: Path, folder: Path) -> None:
    model, calibration = data / "models" / "yolov5n.onnx", data / "images" / "calibration"
    pictures = sorted(calibration.glob("*.jpg"))
    blob = knap.compile_model(
        model, folder / "m.knap", "--target", "cpu", "--calibration", calibration, *yolo.FLAGS
    )
    files = quantize_for_onnxruntime(model, pictures[:4], folder)
    pixels = yolo.letterbox(pictures[0])[0]
    for threads in (1, 2):
        runners = {"Knapper": partial(knap.Runner(blob, threads), pixels)}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        for file in files:
            session = onnxruntime.InferenceSession(file, options)
            feed = {"images": yolo.normalized(pixels)}
            runners[f"ONNX Runtime {file.stem}"] = partial(session.run, None, feed)
        times = median_times(dict(runners))
        for name, median in times.items():
            print(
                f"{threads} thread(s)  {name:24} {median:7.2f} ms  {median / times['Knapper']:.2f}x"
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
