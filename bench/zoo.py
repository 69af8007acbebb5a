"""The zoo on the NPU: runs, share of the multiplies and estimated time, as a Markdown table.

    python bench/zoo.py ZOO CALIBRATION [--check PICTURE] [--keep DIR] [--cores N]
        [--target CHIP] [--repair] [NAME...]

ZOO holds the models and their zoo.tsv; CALIBRATION is a folder of pictures. --check also runs each
file on the simulator: INT8 has to give the CPU twins' bytes, and FP16 is held to ONNX Runtime.
INT8 is pure and quickly calibrated, unless --repair asks for the compiler's defaults.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import knap
import numpy as np
import onnx
import onnxruntime

FP16_ERROR = 0.02
RANKING = ("TopK", "NonMaxSuppression", "NonZero")
COLUMNS = [
    "Model",
    "Type",
    "Runs",
    "Multiplies",
    "NPU",
    "Crossings",
    "CPU",
    "Sum",
    "Tail",
    "Reference",
]


@dataclass
class Model:
    path: Path
    shapes: dict[str, list[int]]
    mean: str
    std: str

    @property
    def takes_pictures(self) -> bool:
        return self.mean != "-"

    def flags(self) -> list[str]:
        flags = [f"--input-shape={n}={'x'.join(map(str, s))}" for n, s in self.shapes.items()]
        return flags + (["--mean", self.mean, "--std", self.std] if self.takes_pictures else [])

    def inputs(self, picture: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For Knapper, and for ONNX Runtime."""
        rng = np.random.default_rng(0)
        if self.takes_pictures:
            ((_, _, height, width),) = self.shapes.values()
            pixels = cv2.resize(np.array(cv2.imread(str(picture)))[..., ::-1], (width, height))[
                None
            ]
            mean, std = (np.array(text.split(","), np.float32) for text in (self.mean, self.std))
            return [pixels], [((pixels - mean) / std).transpose(0, 3, 1, 2)]
        first, *others = self.shapes.values()
        if not others:
            arrays = [rng.uniform(-1, 1, first).astype(np.float32)]
        else:  # token ids, a mask that hides the last quarter, and token types
            mask = np.arange(first[1])[None] < 0.75 * first[1]
            arrays = [rng.integers(1000, 20_000, first), mask.astype(int), np.zeros(first, int)]
        return arrays, arrays


def read_zoo(folder: Path) -> dict[str, Model]:
    models = {}
    with (folder / "zoo.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            ports = (entry.rsplit(":", 1) for entry in row["inputs"].split(";"))
            shapes = {name: [int(size) for size in shape.split("x")] for name, shape in ports}
            path = folder / row["file"]
            models[path.stem] = Model(path, shapes, row["mean"], row["std"])
    return models


def command(program: str, *words: object) -> str:
    line = [str(word) for word in (knap.BUILD / "bin" / program, *words)]
    result = subprocess.run(line, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return result.stdout


def run_blob(blob: Path, inputs: list[np.ndarray], device: str) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch) / f"input_{index}.npy" for index in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        command("knapper-run", blob, *files, "--device", device, "--skip-npu-check", "-o", scratch)
        return [np.load(file) for file in sorted(Path(scratch).glob("output_*.npy"))]


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape:
        return float("inf")
    difference = actual.astype(np.float64) - expected
    return float(np.linalg.norm(difference) / (np.linalg.norm(expected.astype(np.float64)) or 1))


def before_ranking(proto: onnx.ModelProto) -> list[str]:
    """The float maps that are read from a TopK or NMS on, where nearly equal rows change places."""
    graph = onnx.shape_inference.infer_shapes(proto).graph
    floats = {
        v.name for v in graph.value_info if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    }
    computed, ranked, read = {port.name for port in graph.input}, set[str](), set[str]()
    for node in graph.node:
        if node.op_type != "Shape" and computed & set(node.input):
            computed |= set(node.output)
        if node.op_type in RANKING or ranked & set(node.input):
            ranked |= set(node.output)
            read |= set(node.input)
    return sorted(read & computed & floats - ranked)


def check_int8(model: Model, blob: Path, picture: Path) -> tuple[str, bool]:
    inputs, _ = model.inputs(picture)
    same = all(map(np.array_equal, run_blob(blob, inputs, "sim"), run_blob(blob, inputs, "cpu")))
    return "equal" if same else "DIFFERENT", same


def check_fp16(model: Model, blob: Path, picture: Path) -> tuple[str, bool]:
    ours, theirs = model.inputs(picture)
    proto = onnx.load(model.path)
    if names := before_ranking(proto):
        del proto.graph.output[:]
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        outputs = (f"--output={name}" for name in names)
        command("knapper", "compile", model.path, "-o", blob, *model.flags(), *outputs)
    simulated = run_blob(blob, ours, "sim")
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    ports = session.get_inputs()
    feed = {
        port.name: array.astype(np.float16) if "float16" in port.type else array
        for port, array in zip(ports, theirs, strict=True)
    }
    error = max(map(relative_error, simulated, session.run(None, feed)))
    return f"{error:.4f}", error <= FP16_ERROR


def figures(blob: Path) -> list[str]:
    report = json.loads(command("knapper", "inspect", "--json", blob))
    times = report["estimate"]
    parts = [times["npu_ms"], times["crossing_ms"], times["cpu_ms"]]
    by_reference = report["estimated_npu_ms"] + sum(parts[1:])
    cells = [f"{time:.1f}" for time in (*parts, sum(parts), times["tail_ms"], by_reference)]
    return [str(report["npu_runs"]), f"{report['npu_mac_share']:.1%}", *cells]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("calibration", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--check", type=Path)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--cores", default="1")
    parser.add_argument("--target", default="rk3588")
    parser.add_argument("--repair", action="store_true")
    options = parser.parse_intermixed_args()
    zoo = read_zoo(options.zoo)
    int8 = ["--calibration", options.calibration]
    int8 += [] if options.repair else ["--quick", "--pure-int8"]
    floats = ["FP16"] if options.target == "rk3588" else []
    columns = COLUMNS + (["Simulated"] if options.check else [])
    print_row(columns)
    print_row(["---"] * 2 + ["---:"] * (len(columns) - 2))
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or zoo:
            model = zoo[name]
            for kind in ["INT8", *floats] if model.takes_pictures else floats:
                flags = [
                    "--target",
                    options.target,
                    "--cores",
                    options.cores,
                    *(int8 if kind == "INT8" else []),
                ]
                blob = (options.keep or Path(scratch)) / f"{name}.{kind.lower()}.knap"
                try:
                    command("knapper", "compile", model.path, "-o", blob, *model.flags(), *flags)
                except RuntimeError as error:
                    print(error, file=sys.stderr)
                    print_row([name, kind, "refused"])
                    passed = False
                    continue
                cells = [name, kind, *figures(blob)]
                if options.check:
                    check = check_int8 if kind == "INT8" else check_fp16
                    verdict, is_right = check(model, blob, options.check)
                    cells.append(verdict)
                    passed &= is_right
                print_row(cells)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
