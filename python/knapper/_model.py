"""Loading and running."""

import math
import operator
import os
import queue
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._commands import StrPath
from ._errors import warn
from ._tensors import Array, TensorInfo, as_input, check_output, tensor_info

Device = Literal["auto", "npu", "cpu", "sim"]

# The first are in the order of knap_device.
_DEVICES = ("auto", "npu", "cpu", "sim")
_MAX_THREADS = 256


class _Instance:
    """For one thread at a time."""

    def __init__(self, native: _native.Instance) -> None:
        self.native = native
        self.device = native.device()
        self._warnings_read = 0

    def new_warnings(self) -> list[str]:
        found = []
        while (message := self.native.warning(self._warnings_read)) is not None:
            found.append(message)
            self._warnings_read += 1
        if found:
            self.device = self.native.device()
        return found


class Model:
    """A compiled model, made by `load`. Threads may share it."""

    def __init__(self, native: _native.Model, instances: list[_Instance]) -> None:
        self.inputs: tuple[TensorInfo, ...] = tuple(tensor_info(*t) for t in native.inputs())
        self.outputs: tuple[TensorInfo, ...] = tuple(tensor_info(*t) for t in native.outputs())
        self._native = native
        self._process = os.getpid()
        self._instances = instances
        self._idle: queue.SimpleQueue[_Instance] = queue.SimpleQueue()
        for instance in instances:
            self._idle.put(instance)

    @property
    def device(self) -> str:
        """Its name: "rocket", "rknpu" or "simulator" while any layer runs on the NPU; else "cpu"."""
        return next((each.device for each in self._instances if each.device != "cpu"), "cpu")

    def metadata(self, key: str) -> str | None:
        """An entry of the ONNX file's metadata."""
        return self._native.metadata(key)

    def run(
        self, *inputs: ArrayLike | Mapping[str, ArrayLike], out: Sequence[Array] | None = None
    ) -> list[Array]:
        """Runs once, on one array for each input in order, or on one dict of them by name.

        The results are new arrays, or else lie in `out`: one array for each output, with the type
        and shape in `outputs`. Other Python threads go on meanwhile.
        """
        # Before the wait for an instance, which a thread of the parent may have taken for good.
        if os.getpid() != self._process:
            raise ValueError("the model was loaded before fork(); load it again in this process")
        arrays = list(map(as_input, self._in_order(inputs), self.inputs))
        buffers = self._buffers(out)
        instance = self._idle.get()
        messages = []
        try:
            shapes = instance.native.run(arrays, buffers)
            messages = instance.new_warnings()
        finally:
            self._idle.put(instance)
        for message in messages:
            warn(message)
        return list(map(_front, buffers, shapes))

    def _in_order(self, given: Sequence[ArrayLike | Mapping[str, ArrayLike]]) -> list[ArrayLike]:
        names = [info.name for info in self.inputs]
        if len(given) == 1 and isinstance(given[0], Mapping):
            if given[0].keys() != set(names):
                raise ValueError(f"the model's inputs are {names}, not {list(given[0])}")
            return [given[0][name] for name in names]
        arrays = [value for value in given if not isinstance(value, Mapping)]
        if len(arrays) != len(given) or len(arrays) != len(names):
            raise ValueError(
                f"the model's inputs are {names}, but {len(given)} argument(s) were given; pass "
                "one array for each, as in run(a, b), or one dict"
            )
        return arrays

    def _buffers(self, out: Sequence[Array] | None) -> list[Array]:
        if out is None:
            return [np.empty(info.shape, info.dtype) for info in self.outputs]
        if isinstance(out, np.ndarray) or len(out) != len(self.outputs):
            raise ValueError(f"out must be a list of {len(self.outputs)} array(s), one per output")
        buffers = list(out)
        for array, info in zip(buffers, self.outputs, strict=True):
            check_output(array, info)
        return buffers


def _front(buffer: Array, shape: list[int]) -> Array:
    if tuple(shape) == buffer.shape:
        return buffer
    return buffer.reshape(-1)[: math.prod(shape)].reshape(shape)


def load(
    source: StrPath | bytes | bytearray | memoryview,
    *,
    device: Device = "auto",
    threads: int | None = None,
    instances: int = 1,
    skip_npu_check: bool = False,
) -> Model:
    """Loads a compiled model from its path or its bytes.

    `device` "auto" takes the NPU where it works, and else warns; "npu" fails instead; "sim" runs the
    NPU's commands on the simulator. `instances` is how many calls of `run` can work at once;
    further ones wait. Each has its own working memory and `threads` CPU threads, by default its
    share of the cores.
    """
    if device not in _DEVICES:
        raise ValueError(f"device must be one of {_DEVICES}, not {device!r}")
    if operator.index(instances) < 1:
        raise ValueError(f"instances must be 1 or more, not {instances}")
    if threads is None:
        share = len(os.sched_getaffinity(0)) // instances
        threads = 0 if instances == 1 else min(max(share, 1), _MAX_THREADS)
    elif not 1 <= operator.index(threads) <= _MAX_THREADS:
        raise ValueError(f"threads must be None or 1 to {_MAX_THREADS}, not {threads}")

    if isinstance(source, bytes | bytearray | memoryview):
        native = _native.Model.from_memory(np.frombuffer(source, np.uint8))
    elif b"\0" in (path := os.fsencode(source)):
        raise ValueError("the path holds a null character")
    else:
        native = _native.Model.from_file(path)
    options = (threads, _DEVICES.index(device), bool(skip_npu_check))
    made = [_Instance(native.simulate(threads) if device == "sim" else native.instantiate(*options)) for _ in range(instances)]
    for message in dict.fromkeys(text for each in made for text in each.new_warnings()):
        warn(message)
    return Model(native, made)
