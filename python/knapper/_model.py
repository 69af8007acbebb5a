"""Loading and running."""

import math
import operator
import os
import queue
from collections.abc import Mapping, Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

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


Source = StrPath | bytes | bytearray | memoryview
Native = TypeVar("Native", _native.Instance, _native.Detector)


class Plan(NamedTuple):
    """A model's inputs and outputs at one of the sizes that it was compiled for."""

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]


class Instance(Generic[Native]):
    """For one thread at a time."""

    def __init__(self, native: Native) -> None:
        self.native: Native = native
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

    def __init__(self, native: _native.Model, instances: list[Instance[_native.Instance]]) -> None:
        self.plans = tuple(
            Plan(
                *(
                    tuple(tensor_info(*t) for t in ports(plan))
                    for ports in (native.inputs, native.outputs)
                )
            )
            for plan in range(native.plan_count())
        )
        self.inputs, self.outputs = self.plans[0]
        self._native = native
        self._process = os.getpid()
        self._instances = instances
        self._idle: queue.SimpleQueue[Instance[_native.Instance]] = queue.SimpleQueue()
        for instance in instances:
            self._idle.put(instance)

    @property
    def device(self) -> str:
        """One of "rocket", "rknpu" and "simulator" while any layer runs on the NPU; else "cpu"."""
        return next((each.device for each in self._instances if each.device != "cpu"), "cpu")

    def metadata(self, key: str) -> str | None:
        """An entry of the ONNX file's metadata."""
        return self._native.metadata(key)

    def run(
        self, *inputs: ArrayLike | Mapping[str, ArrayLike], out: Sequence[Array] | None = None
    ) -> list[Array]:
        """Runs once, on one array for each input in order, or on one dict of them by name.

        The results are new arrays, or else lie in `out`: one array for each output, with the type
        and shape in `outputs`. The inputs' shapes pick the plan. Other threads go on meanwhile.
        """
        # Before the wait for an instance, which a thread of the parent may have taken for good.
        if os.getpid() != self._process:
            raise ValueError("the model was loaded before fork(); load it again in this process")
        given = self._in_order(inputs)
        plan = self._plan_for(given)
        arrays = list(map(as_input, given, self.plans[plan].inputs))
        buffers = _buffers(out, self.plans[plan].outputs)
        instance = self._idle.get()
        messages = []
        try:
            instance.native.use_plan(plan)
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

    def _plan_for(self, given: Sequence[ArrayLike]) -> int:
        if len(self.plans) == 1:
            return 0
        shapes = [np.shape(array) for array in given]
        wanted = [[info.shape for info in plan.inputs] for plan in self.plans]
        for plan, its in enumerate(wanted):
            if all(b in (a, (1, *a)) for a, b in zip(shapes, its, strict=True)):
                return plan
        raise ValueError(
            f"the inputs have shapes {shapes}, but the model was compiled for {wanted}"
        )


def _buffers(out: Sequence[Array] | None, infos: Sequence[TensorInfo]) -> list[Array]:
    if out is None:
        return [np.empty(info.shape, info.dtype) for info in infos]
    if isinstance(out, np.ndarray) or len(out) != len(infos):
        raise ValueError(f"out must be a list of {len(infos)} array(s), one per output")
    buffers = list(out)
    for array, info in zip(buffers, infos, strict=True):
        check_output(array, info)
    return buffers


def _front(buffer: Array, shape: list[int]) -> Array:
    if tuple(shape) == buffer.shape:
        return buffer
    return buffer.reshape(-1)[: math.prod(shape)].reshape(shape)


def open_model(source: Source) -> _native.Model:
    if isinstance(source, bytes | bytearray | memoryview):
        return _native.Model.from_memory(np.frombuffer(source, np.uint8))
    if b"\0" in (path := os.fsencode(source)):
        raise ValueError("the path holds a null character")
    return _native.Model.from_file(path)


def place_for(
    device: Device, threads: int | None, skip_npu_check: bool, core_mask: int
) -> _native.Place:
    if device not in _DEVICES:
        raise ValueError(f"device must be one of {_DEVICES}, not {device!r}")
    if threads is not None and not 1 <= operator.index(threads) <= _MAX_THREADS:
        raise ValueError(f"threads must be None or 1 to {_MAX_THREADS}, not {threads}")
    if not 0 <= operator.index(core_mask) < 2**32:
        raise ValueError(f"core_mask has a bit for each core, and cannot be {core_mask}")
    return _native.Place(threads or 0, _DEVICES.index(device), bool(skip_npu_check), core_mask)


def load(
    source: Source,
    *,
    device: Device = "auto",
    threads: int | None = None,
    instances: int = 1,
    skip_npu_check: bool = False,
    core_mask: int = 0,
) -> Model:
    """Loads a compiled model from its path or its bytes.

    `device` "auto" takes the NPU where it works, and else warns; "npu" fails instead; "sim" runs
    the NPU's commands on the simulator. `instances` is how many calls of `run` can work at once;
    further ones wait. Each has its own working memory and `threads` CPU threads, by default its
    share of the cores. `core_mask` has a bit for each NPU core that they may use.
    """
    if operator.index(instances) < 1:
        raise ValueError(f"instances must be 1 or more, not {instances}")
    if threads is None and instances > 1:
        threads = min(max(len(os.sched_getaffinity(0)) // instances, 1), _MAX_THREADS)
    place = place_for(device, threads, skip_npu_check, core_mask)
    native = open_model(source)
    made = [Instance(native.instantiate(place)) for _ in range(instances)]
    for message in dict.fromkeys(text for each in made for text in each.new_warnings()):
        warn(message)
    return Model(native, made)
