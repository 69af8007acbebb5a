"""Holds the estimate's CPU costs against modelled cycles. Run `make cross` first.

    python bench/fit_cpu_costs.py ARM_CYCLES a76|a72|a55

ARM_CYCLES is a program that counts the blocks of code in one inference under emulation, and gives
them to llvm-mca. There is one small model for each kind of operator. Their tensors fit the caches,
which llvm-mca leaves out.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import knap
import numpy as np
import onnx
import onnx.parser

MAP, ROWS = [1, 64, 32, 32], [256, 256]
PADS = "pads=[1,1,1,1]"
# The input's shape, the nodes, and the shape of the weights `w`.
CASES: dict[str, tuple[list[int], str, list[int]]] = {
    "3x3": (MAP, f"y = Conv<{PADS}, strides=[2,2]>(x, w)", [128, 64, 3, 3]),
    "1x1": (MAP, "a = Conv(x, w) b = Conv(a, w) y = Conv(b, w)", [64, 64, 1, 1]),
    "depthwise": (
        MAP,
        f"a = Conv<{PADS}, group=64>(x, w) y = Conv<{PADS}, group=64>(a, w)",
        [64, 1, 3, 3],
    ),
    "pool": (MAP, "y = MaxPool<kernel_shape=[3,3]>(x)", []),
    "product": ([2, 128, 128], "y = MatMul(x, x)", []),
    "product, transposed": ([2, 128, 128], "t = Transpose<perm=[0,2,1]>(x) y = MatMul(x, t)", []),
    "sum": (ROWS, "y = Add(x, x)", []),
    "sigmoid": (ROWS, "y = Sigmoid(x)", []),
    "gelu": (ROWS, "y = Gelu(x)", []),
    "sine": (ROWS, "y = Sin(x)", []),
    "softmax": (ROWS, "y = Softmax(x)", []),
    "softmax, across": ([16, 4096], "y = Softmax<axis=0>(x)", []),
    "normalize": (ROWS, "y = LayerNormalization(x, w, w)", [256]),
    "transpose": (ROWS, "y = Transpose(x)", []),
    "concat": (ROWS, "y = Concat<axis=1>(x, x)", []),
    "maximum": (ROWS, "y = ReduceMax(x)", []),
    "bilinear": (
        MAP,
        's = Constant<value=float[4]{1,1,2,2}>() y = Resize<mode="linear">(x, , s)',
        [],
    ),
}


def write_case(name: str, folder: Path, int8: bool) -> Path:
    shape, nodes, weights = CASES[name]
    unknown = ",".join("?" * len(shape))
    graph = f"g (float{shape} x) => (float[{unknown}] y) {{ {nodes} }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {graph}')
    rng = np.random.default_rng(0)
    values = rng.standard_normal(weights).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(values, "w"))
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "sample.npy", rng.standard_normal(shape).astype(np.float32))
    flags = ["--calibration", folder / "sample.npy", "--quick"] if int8 else []
    return knap.compile_model(folder / "model.onnx", folder / "model.knap", "--target=cpu", *flags)


def compare(title: str, blob: Path, tool: str, core: str) -> None:
    report = subprocess.check_output([knap.BUILD / "bin/knapper", "inspect", "--json", blob])
    estimate = json.loads(report)["estimate"]["frame_ms"] * 1000
    runner = knap.BUILD.parent / "aarch64/bin/knapper-run"
    line = [tool, "--core", core, "--", str(runner), str(blob), "--threads=1", "--bench={runs}0"]
    profile = subprocess.check_output(line, text=True)
    (modelled,) = (float(ms) * 100 for ms in re.findall(r"([\d.]+) ms at", profile))
    print(f"| {title} | {estimate:.0f} | {modelled:.0f} | {estimate / modelled:.2f} |", flush=True)


def main(tool: str, core: str) -> None:
    print("| Case | Estimated µs | Modelled µs | Ratio |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, (_, nodes, _) in CASES.items():
            compare(name, write_case(name, Path(scratch), False), tool, core)
            if "Conv" in nodes:
                compare(f"{name}, INT8", write_case(name, Path(scratch), True), tool, core)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
