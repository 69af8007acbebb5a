"""The runtimes that Knapper is compared with.

Each module has `variants(model, precision)`: the configurations worth timing, by name.
"""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

# Set here, before any peer is imported, so that none reports its use.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1")

TITLES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "ncnn": "ncnn", "mnn": "MNN"}

Run = Callable[[], np.ndarray]  # one inference, from the input to the output in host memory
Variants = dict[str, Callable[[int], Run]]  # each loads the model for a thread count


def cached(file: Path, write: Callable[[Path], object]) -> Path:
    """Writes under another name first, so that an interrupted conversion isn't kept."""
    if not file.exists():
        unfinished = file.with_stem(f"{file.stem}_unfinished")
        write(unfinished)
        if not unfinished.exists():
            raise RuntimeError(f"its converter did not write {file.name}")
        unfinished.rename(file)
    return file
