"""ncnn, converted by pnnx."""

import importlib.util
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import ncnn
import numpy as np
from models import Model

from peers import Run, Variants, cached


def convert(model: Model, weights: Path) -> None:
    # The package's program needs no PyTorch, but importing the package does.
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise RuntimeError("pnnx is not installed")
    shape = ",".join(map(str, model.floats()[0].shape))
    program = Path(package.origin).with_name("pnnx")
    with tempfile.TemporaryDirectory() as scratch:  # it writes many files beside its input
        shutil.copy(model.graph, Path(scratch, "m.onnx"))
        command = [str(program), "m.onnx", f"inputshape=[{shape}]", "fp16=0"]
        if subprocess.run(command, cwd=scratch, capture_output=True).returncode != 0:
            raise RuntimeError("pnnx does not convert the model")
        shutil.move(Path(scratch, "m.ncnn.param"), model.folder / "ncnn.param")
        shutil.move(Path(scratch, "m.ncnn.bin"), weights)


def converted(model: Model) -> Path:
    """The weights, which have the graph beside them as .param."""
    return cached(model.folder / "ncnn.bin", partial(convert, model))


def load(model: Model, threads: int) -> Run:
    weights = converted(model)
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    if net.load_param(str(weights.with_suffix(".param"))) or net.load_model(str(weights)):
        raise RuntimeError("it does not load what pnnx wrote")
    planes = model.floats()[0][0]

    def run() -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(planes))
            status, output = extractor.extract("out0")
        if status != 0:
            raise RuntimeError("it does not run what pnnx wrote")
        return np.asarray(output)

    return run


def variants(model: Model, precision: str) -> Variants:
    if precision == "int8":
        raise RuntimeError("its wheel has no quantiser")
    return {"float": partial(load, model)}
