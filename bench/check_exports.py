"""Compiles models, and compares each with ONNX Runtime on seeded random inputs.

    python bench/check_exports.py MODEL.onnx[@SHAPE] ...

Prints the compiler's time and peak memory, and the relative L2 error, for both targets. FP16 for
the NPU runs on the CPU's twins.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import knap
import numpy as np
import onnxruntime


def compile_measured(model: Path, blob: Path, flags: list[str]) -> str:
    start = time.perf_counter()
    # A fresh process in between, as a child starts with its parent's peak memory.
    command = ["time", "-f", "%M", str(knap.BUILD / "bin/knapper"), "compile", str(model)]
    result = subprocess.run([*command, "-o", blob, *flags], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    peak = 1024 * int(result.stderr.split()[-1]) / os.path.getsize(model)
    return f"{time.perf_counter() - start:5.1f} s, {peak:4.1f}x its size in memory"


def check(model: Path, shape: str, blob: Path) -> None:
    session = onnxruntime.InferenceSession(model)
    rng = np.random.default_rng(0)
    inputs: dict[str, np.ndarray] = {}
    for port in session.get_inputs():
        sizes = [int(size) for size in shape.split("x")] if shape else port.shape
        if "int64" not in port.type:
            inputs[port.name] = rng.uniform(-1, 1, sizes).astype(np.float32)
        else:  # token ids, then a mask
            inputs[port.name] = rng.integers(0, 2 if inputs else 20_000, sizes)
    expected = session.run(None, inputs)[0]
    for target, target_flags in knap.TARGET_FLAGS.items():
        flags = [*target_flags, *(["--input-shape", shape] if shape else [])]
        cost = compile_measured(model, blob, flags)
        actual = knap.Runner(blob)(*inputs.values())[0]
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        size = os.path.getsize(model) / 1e6
        print(f"{model.stem:28} {size:6.0f} MB  {target:6}  {cost}, error {error:.1e}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for argument in sys.argv[1:] or sys.exit(__doc__):
            path, _, fixed = argument.partition("@")
            check(Path(path), fixed, Path(scratch) / "model.knap")
