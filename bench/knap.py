"""Knapper's compiler and C API for the benchmarks, which run it in one process with its peers."""

import ctypes
import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

BUILD = Path(__file__).resolve().parents[1] / "build" / "release"
TYPES = {1: np.float32, 2: np.uint8, 6: np.int32, 7: np.int64}

# Without the flag, the compiler takes its default chip.
TARGET_FLAGS = {"cpu": ("--target", "cpu"), "npu": ()}


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


def compile_model(model: Path, blob: Path, *flags: object, quiet: bool = False) -> Path:
    command = [BUILD / "bin" / "knapper", "compile", model, "-o", blob, *flags]
    subprocess.run(
        [str(word) for word in command],
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
    )
    return blob


def buffers(arrays: list[np.ndarray]) -> ctypes.Array:
    return (Buffer * len(arrays))(*(Buffer(array.ctypes.data, array.nbytes) for array in arrays))


class Runner:
    """One instance of a model. Each call overwrites the outputs of the one before."""

    def __init__(self, blob: Path, threads: int = 0) -> None:
        self.library = ctypes.CDLL(str(BUILD / "lib" / "libknapper.so"))
        self.library.knap_last_error.restype = ctypes.c_char_p
        self.instance = ctypes.c_void_p()
        model = ctypes.c_void_p()
        self.check(self.library.knap_model_load_file(bytes(blob), ctypes.byref(model)))
        options = (ctypes.c_uint32 * 2)(8, threads)
        self.check(self.library.knap_instance_create(model, options, ctypes.byref(self.instance)))
        self.outputs = []
        for index in range(self.library.knap_model_output_count(model)):
            pointer = ctypes.POINTER(TensorInfo)()
            self.check(
                self.library.knap_model_output(model, ctypes.c_size_t(index), ctypes.byref(pointer))
            )
            info = pointer.contents
            self.outputs.append(np.empty(info.shape[: info.rank], TYPES[info.type]))
        self.library.knap_model_free(model)

    def __del__(self) -> None:
        self.library.knap_instance_free(self.instance)

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.knap_last_error().decode())

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        dense = [np.ascontiguousarray(array) for array in inputs]
        counts = ctypes.c_size_t(len(dense)), ctypes.c_size_t(len(self.outputs))
        self.check(
            self.library.knap_run(
                self.instance, buffers(dense), counts[0], buffers(self.outputs), counts[1]
            )
        )
        return self.outputs


class Cost(NamedTuple):
    seconds: float  # to compile
    frame_ms: float  # estimated, as is the next
    pure_ms: float

    def __str__(self) -> str:
        ratio = self.frame_ms / self.pure_ms
        return f"{self.frame_ms:.2f} ms, {ratio:.2f} of pure INT8; compiled in {self.seconds:.0f} s"


def frame_ms(blob: Path) -> float:
    report = subprocess.check_output([BUILD / "bin" / "knapper", "inspect", "--json", blob])
    return float(json.loads(report)["estimate"]["frame_ms"])


def compile_with_cost(model: Path, own: Sequence[object], flags: list[str]) -> tuple[Runner, Cost]:
    """`own` are the flags that the model needs, and `flags` those under test."""
    with tempfile.TemporaryDirectory() as folder:
        pure = compile_model(
            model, Path(folder) / "pure.knap", *own, "--quick", "--pure-int8", quiet=True
        )
        start = time.perf_counter()
        blob = compile_model(model, Path(folder) / "m.knap", *own, *flags)
        return Runner(blob), Cost(time.perf_counter() - start, frame_ms(blob), frame_ms(pure))
