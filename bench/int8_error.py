"""Output error against float: Knapper's INT8 and ONNX Runtime's, calibrated on the same pictures.

    python bench/int8_error.py DATA [MODEL,MODEL [compile flags]]

DATA holds models/ with models.tsv, images/calibration and images/eval/images. The error is the
relative L2 error of each output over 32 pictures from eval, averaged over the outputs. ONNX Runtime
gets per-channel weights and the best of four settings: min/max or percentile ranges, with the whole
graph quantised or with everything after the last convolutions left in float.
"""

import contextlib
import io
import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import knap
import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.zoo import ZooModel

MODELS = (
    "yolox-nano,yunet,ultraface-rfb320,ppocrv3-det,ppocr-cls,mobilenet-v1-025,"
    "selfie-segmentation,vittrack"
)
Arrays = list[np.ndarray]


def read(model: ZooModel, pictures: list[Path], form: Callable[[], Arrays]) -> list[Arrays]:
    samples = []
    for model.picture in pictures:
        samples.append(form())
    return samples


def run_all(path: Path, samples: list[Arrays]) -> list[Arrays]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Without VNNI, its INT8 sums would otherwise saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_inputs()]
    return [session.run(None, dict(zip(names, sample, strict=True))) for sample in samples]


def error(actual: list[Arrays], expected: list[Arrays]) -> float:
    by_output = zip(zip(*actual, strict=True), zip(*expected, strict=True), strict=True)
    return float(
        np.mean([np.linalg.norm(np.subtract(a, b)) / np.linalg.norm(b) for a, b in by_output])
    )


class Samples(quantization.CalibrationDataReader):
    def __init__(self, names: list[str], samples: list[Arrays]) -> None:
        self.rest = (dict(zip(names, sample, strict=True)) for sample in samples)

    def get_next(self) -> dict | None:
        return next(self.rest, None)


def tail_of(graph: onnx.GraphProto) -> list[str]:
    needed: set[str] = set()
    names = []
    for node in reversed(graph.node):
        if node.op_type in ("Conv", "ConvTranspose", "MatMul") or needed.intersection(node.output):
            needed.update(node.input)
        else:
            names.append(node.name)
    return names


def prepared_for_onnxruntime(model: ZooModel, path: Path) -> onnx.ModelProto:
    """At opset 13 or later, which per-channel scales need, with BatchNormalization folded."""
    source = onnx.load(model.path)
    stored = {entry.name for entry in source.graph.initializer}
    for port in [port for port in source.graph.input if port.name in stored]:
        source.graph.input.remove(port)
    del source.opset_import[1:]  # A repeated entry stops its quantiser.
    if source.opset_import[0].version < 13:
        source = onnx.version_converter.convert_version(source, 13)
    source.ir_version = max(source.ir_version, 7)
    for number, node in enumerate(source.graph.node):
        node.name = f"node{number}"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source.SerializeToString(), options)
    return onnx.load(path)


def onnxruntime_variants(model: ZooModel, samples: list[Arrays], folder: Path) -> list[Path]:
    prepared = prepared_for_onnxruntime(model, folder / "prepared.onnx")
    files = []
    for method in ("MinMax", "Percentile"):
        for excluded in ([], tail_of(prepared.graph)):
            files.append(folder / f"{method}-{len(excluded)}.onnx")
            with contextlib.redirect_stdout(io.StringIO()):
                quantization.quantize_static(
                    folder / "prepared.onnx",
                    files[-1],
                    Samples(list(model.shapes), samples),
                    per_channel=True,
                    activation_type=quantization.QuantType.QUInt8,
                    calibrate_method=quantization.CalibrationMethod[method],
                    nodes_to_exclude=excluded,
                )
    return files


def compare(data: Path, name: str, flags: list[str], folder: Path) -> str:
    model = ZooModel(data, name)
    calibration = sorted((data / "images" / "calibration").glob("*.jpg"))
    pictures = sorted((data / "images" / "eval" / "images").glob("*.jpg"))[:32]
    floats = read(model, pictures, model.floats)
    expected = run_all(model.path, floats)
    errors = []
    for target_flags in knap.TARGET_FLAGS.values():
        # Stretched, as the pictures that ONNX Runtime gets are.
        options = (*model.image_flags()[:-2], "--calibration", calibration[0].parent, *flags)
        runner = knap.Runner(
            knap.compile_model(model.path, folder / "m.knap", *target_flags, *options)
        )
        outputs = [
            [out.copy() for out in runner(*sample)]
            for sample in read(model, pictures, model.pixels)
        ]
        errors.append(error(outputs, expected))
    variants = onnxruntime_variants(model, read(model, calibration, model.floats), folder)
    errors.append(min(error(run_all(path, floats), expected) for path in variants))
    return f"| {name} | " + " | ".join(f"{value:.4f}" for value in errors) + " |"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)
    print("| Model | Knapper cpu | Knapper NPU | ONNX Runtime |\n|---|---|---|---|")
    for wanted in (sys.argv[2] if len(sys.argv) > 2 else MODELS).split(","):
        with tempfile.TemporaryDirectory() as scratch:
            print(compare(Path(sys.argv[1]), wanted, sys.argv[3:], Path(scratch)), flush=True)
