"""OpenVINO in latency mode, on NNCF's model and on ONNX Runtime's, from floats and from pixels."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import openvino
from models import Model

from peers import Run, Variants, cached, onnxruntime_peer

CORE = openvino.Core()


def quantized(model: Model) -> Path:
    def write(file: Path) -> None:
        import nncf  # slow to import, and not needed once the file is cached

        nncf.set_log_level(logging.ERROR)
        samples = model.floats()
        in_float = model.nodes_left_in_float(onnx.load(model.graph).graph)
        result = nncf.quantize(
            CORE.read_model(model.graph),
            nncf.Dataset(samples),
            subset_size=len(samples),
            ignored_scope=nncf.IgnoredScope(names=in_float, validate=False),
        )
        openvino.save_model(result, file, compress_to_fp16=False)
        file.with_suffix(".bin").rename(model.folder / "nncf.bin")

    return cached(model.folder / "nncf.xml", write)


def taking_pixels(network: openvino.Model, model: Model) -> openvino.Model:
    steps = openvino.preprocess.PrePostProcessor(network)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    scaling = steps.input().preprocess().convert_element_type(openvino.Type.f32)
    if any(model.mean):
        scaling.mean(list(model.mean))
    scaling.scale(list(model.std) if len(set(model.std)) > 1 else model.std[0])
    return steps.build()


def load(model: Model, file: Callable[[], Path], from_pixels: bool, threads: int) -> Run:
    network = CORE.read_model(file())
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bfloat16 where the CPU has it
    }
    if from_pixels:
        network = taking_pixels(network, model)
    request = CORE.compile_model(network, "CPU", settings).create_infer_request()
    sample = (model.pixels() if from_pixels else model.floats())[0]
    request.get_input_tensor().data[:] = sample

    def run() -> np.ndarray:
        return request.infer(share_inputs=True, share_outputs=True)[0]

    return run


def variants(model: Model, precision: str) -> Variants:
    if precision == "fp32":
        return {"float": partial(load, model, lambda: model.graph, False)}
    files = {
        "NNCF": partial(quantized, model),
        "QDQ": partial(onnxruntime_peer.quantized, model, "QDQ"),
    }
    return {
        f"{name} from {source}": partial(load, model, file, source == "pixels")
        for name, file in files.items()
        for source in ("floats", "pixels")
    }
