"""Runs a converted model in a peer, on one thread. arm_cycles.py starts this inside the emulator.

    python3 emulated_peer.py PEER PRECISION MODEL INPUT.npy OUTPUT.npy RUNS

It stands alone, because the modules of peers/ import converters that the sysroot lacks.
"""

import sys
from collections.abc import Callable

import numpy as np

Run = Callable[[], np.ndarray]


def load_onnxruntime(file: str, _precision: str, floats: np.ndarray) -> Run:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: floats}
    return lambda: session.run(None, feed)[0]


def load_ncnn(file: str, precision: str, floats: np.ndarray) -> Run:
    import ncnn

    net = ncnn.Net()
    options = net.opt
    options.num_threads = 1
    halves = precision == "fp16"
    options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = halves
    options.use_bf16_storage = False
    if net.load_param(file.removesuffix(".bin") + ".param") or net.load_model(file):
        raise RuntimeError("it does not load what pnnx wrote")

    def run() -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(floats[0]))
            status, output = extractor.extract("out0")
        if status != 0:
            raise RuntimeError("it does not run what pnnx wrote")
        return np.asarray(output)

    return run


def load_mnn(file: str, precision: str, floats: np.ndarray) -> Run:
    import MNN

    interpreter = MNN.Interpreter(file)
    settings = {"numThread": 1, "precision": "low" if precision == "fp16" else "high"}
    session = interpreter.createSession(settings)
    source, result = interpreter.getSessionInput(session), interpreter.getSessionOutput(session)
    host_input, host_output = (
        MNN.Tensor(values.shape, MNN.Halide_Type_Float, values, MNN.Tensor_DimensionType_Caffe)
        for values in (floats, np.zeros(result.getShape(), np.float32))
    )
    output = host_output.getNumpyData()

    def run() -> np.ndarray:
        source.copyFrom(host_input)
        interpreter.runSession(session)
        result.copyToHostTensor(host_output)
        return output

    return run


LOADERS = {"onnxruntime": load_onnxruntime, "ncnn": load_ncnn, "mnn": load_mnn}


def main(peer: str, precision: str, file: str, source: str, result: str, runs: str) -> None:
    run = LOADERS[peer](file, precision, np.load(source))
    # Floats emulate slowly, so their difference is between no inference and one.
    inferences = int(runs) if precision == "int8" else int(runs) - 1
    for _ in range(inferences):
        output = run()
    if inferences:
        np.save(result, output)


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
