"""MNN, with its own converter and quantiser."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import MNN
import numpy as np
import onnx
from models import SIZES, Model

from peers import Run, Variants, cached


def call_native_tool(name: str, *arguments: object) -> None:
    """Its Python commands wrap these functions in logging to a remote service."""
    script = f"import sys, _tools; _tools.{name}(sys.argv)"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    if subprocess.run(command, capture_output=True).returncode != 0:
        raise RuntimeError(f"{name} fails on the model")


def convert(model: Model, file: Path) -> None:
    call_native_tool("mnnconvert", "-f", "ONNX", "--modelFile", model.graph, "--MNNModel", file)


def quantize(model: Model, source: Path, method: str, file: Path) -> None:
    height, width = SIZES[model.name]
    settings = {
        "format": "RGB",
        "mean": model.mean,
        "normal": [1 / value for value in model.std],
        "width": width,
        "height": height,
        "path": f"{model.pictures}/",
        "used_image_num": len(model.pixels()),
        "feature_quantize_method": method,
        "batch_size": 1,  # for EMA
        "weight_quantize_method": "MAX_ABS",
        "skip_quant_op_names": tensors_left_in_float(model),
    }
    config = model.folder / "mnn.json"
    config.write_text(json.dumps(settings))
    call_native_tool("mnnquant", source, file, config)


def tensors_left_in_float(model: Model) -> list[str]:
    """Its converter names an operator after the output."""
    graph = onnx.load(model.graph).graph
    names = model.nodes_left_in_float(graph)
    return [node.output[0] for node in graph.node if node.name in names]


def converted(model: Model, precision: str, method: str = "KL") -> Path:
    file = cached(model.folder / "mnn_fp32.mnn", partial(convert, model))
    if precision == "int8":
        file = cached(model.folder / f"mnn_{method}.mnn", partial(quantize, model, file, method))
    return file


def load(model: Model, precision: str, threads: int) -> Run:
    interpreter = MNN.Interpreter(str(converted(model, precision)))
    session = interpreter.createSession({"numThread": threads, "precision": "high"})
    source, result = interpreter.getSessionInput(session), interpreter.getSessionOutput(session)

    def on_host(values: np.ndarray) -> MNN.Tensor:
        return MNN.Tensor(
            values.shape, MNN.Halide_Type_Float, values, MNN.Tensor_DimensionType_Caffe
        )

    host_input = on_host(model.floats()[0])
    host_output = on_host(np.zeros(result.getShape(), np.float32))
    output = host_output.getNumpyData()

    def run() -> np.ndarray:
        source.copyFrom(host_input)
        interpreter.runSession(session)
        result.copyToHostTensor(host_output)
        return output

    return run


def variants(model: Model, precision: str) -> Variants:
    return {"float" if precision == "fp32" else "KL": partial(load, model, precision)}
