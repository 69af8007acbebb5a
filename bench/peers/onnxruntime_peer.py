"""ONNX Runtime, with both of its quantiser's formats."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from models import Model
from onnxruntime import quantization

from peers import Run, Variants, cached

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(3)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, inputs: list[np.ndarray]) -> None:
        self.rest = ({name: one} for one in inputs)

    def get_next(self) -> dict | None:
        return next(self.rest, None)


def simplify(model: Model, file: Path) -> None:
    """Folds constants and batch norms; the quantiser would leave such layers' weights in float."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(file)
    onnxruntime.InferenceSession(model.graph, options, ["CPUExecutionProvider"])
    quantization.quant_pre_process(file, file, skip_optimization=True, skip_symbolic_shape=True)


def quantized(model: Model, form: str, signed: bool = False) -> Path:
    """Its x86 kernels prefer unsigned activations, and its ARM kernels signed ones."""

    def write(file: Path) -> None:
        simplified = cached(model.folder / "onnxruntime.onnx", partial(simplify, model))
        graph = onnx.load(simplified).graph
        quantization.quantize_static(
            simplified,
            file,
            Samples(graph.input[0].name, model.floats()),
            quant_format=quantization.QuantFormat[form],
            per_channel=True,
            activation_type=quantization.QuantType["QInt8" if signed else "QUInt8"],
            nodes_to_exclude=model.nodes_left_in_float(graph),
        )

    return cached(model.folder / f"onnxruntime_{form}{'_signed' * signed}.onnx", write)


def load(model: Model, form: str | None, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    file = quantized(model, form) if form else model.graph
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    name, floats = session.get_inputs()[0].name, model.floats()[0]
    output = session.run(None, {name: floats})[0]
    binding = session.io_binding()
    binding.bind_cpu_input(name, floats)
    binding.bind_output(
        session.get_outputs()[0].name, "cpu", 0, np.float32, output.shape, output.ctypes.data
    )

    def run(_kept_alive: np.ndarray = floats) -> np.ndarray:
        session.run_with_iobinding(binding)
        return output

    return run


def variants(model: Model, precision: str) -> Variants:
    if precision == "fp32":
        return {"float": partial(load, model, None)}
    return {form: partial(load, model, form) for form in ("QDQ", "QOperator")}
