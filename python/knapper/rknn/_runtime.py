"""What both classes do: load a compiled model, and run it."""

import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._commands import StrPath
from .._errors import Error, print_message, warn
from .._model import Device, Model, load
from .._tensors import Array
from ._inputs import fit_inputs

Arguments = ParamSpec("Arguments")
Owner = TypeVar("Owner", bound="Runtime")

CHIPS = tuple(map(str, takewhile(bool, map(_native.chip, count()))))


def has_npu(target: str) -> bool:
    """A variant of a chip has its name with a suffix."""
    return target.lower().startswith(CHIPS)


def is_target(target: str) -> bool:
    return has_npu(target) or target.lower() == "cpu"


def with_status(
    method: Callable[Concatenate[Owner, Arguments], None],
) -> Callable[Concatenate[Owner, Arguments], int]:
    """The vendor's convention: 0 for success, and -1 with a message for failure."""

    @functools.wraps(method)
    def call(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> int:
        try:
            method(self, *args, **kwargs)
        except (Error, ValueError, OSError) as error:
            self.rknn_log.logger.error("error: %s: %s", method.__name__, error)
            return -1
        return 0

    return call


def warn_of_unknown(method: str, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            warn(f"{method}: {name} is not honoured")


class _ToStderr(logging.Handler):
    """Follows sys.stderr when it is redirected, which a StreamHandler does not."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(self.format(record))


class Runtime:
    NPU_CORE_AUTO = 0
    NPU_CORE_0 = 1
    NPU_CORE_1 = 2
    NPU_CORE_2 = 4
    NPU_CORE_0_1 = 3
    NPU_CORE_0_1_2 = 7
    NPU_CORE_ALL = 0xFFFF

    def __init__(
        self, verbose: bool | str | None = False, verbose_file: StrPath | None = None
    ) -> None:
        logger = logging.Logger("knapper.rknn", logging.INFO if verbose else logging.WARNING)
        logger.addHandler(_ToStderr())
        if verbose_file:
            Path(verbose_file).write_bytes(b"")
            logger.addHandler(logging.FileHandler(verbose_file, "a", "utf-8", delay=True))
        self.rknn_log = SimpleNamespace(logger=logger)
        self._file: Path | None = None
        self._model: Model | None = None

    @with_status
    def load_rknn(self, path: StrPath) -> None:
        """Takes a file that Knapper compiled, whatever its name."""
        self._file = self._model = None
        _native.Model.from_file(os.fsencode(path))
        self._file = Path(path).absolute()

    def inference(
        self,
        inputs: Sequence[ArrayLike] | Array,
        data_format: str | Sequence[str | None] | None = None,
        inputs_pass_through: Sequence[int] | None = None,
        **options: object,
    ) -> list[Array]:
        """Four-dimensional inputs are NHWC, unless `data_format` says "nchw"."""
        model = self._running()
        warn_of_unknown("inference", options)
        if np.any(inputs_pass_through or 0):
            raise ValueError(
                "inputs_pass_through is not honoured, as the model's inner format is not the "
                "vendor's; leave it out, and pass pixels or floats"
            )
        outputs = model.run(*fit_inputs(inputs, data_format, [plan.inputs for plan in model.plans]))
        return [
            out.astype(np.float32, copy=False) if out.dtype.kind == "f" else out for out in outputs
        ]

    def get_sdk_version(self) -> str:
        device = f", device {self._model.device}" if self._model else ""
        return f"Knapper {_native.version()}{device}"

    def release(self) -> None:
        self._file = self._model = None
        # A file in append mode opens again with the next message.
        for handler in self.rknn_log.logger.handlers:
            handler.close()

    def _compiled(self) -> Path:
        if self._file is None:
            raise Error("there is no compiled model; build or load_rknn must succeed first")
        return self._file

    def _running(self) -> Model:
        model = self._model
        if model is None:
            raise Error("the runtime is not started; init_runtime must succeed first")
        return model

    def _start(
        self,
        device: Device,
        target: str | None,
        core_mask: int | None,
        options: Mapping[str, object],
    ) -> None:
        self._model = None
        file = self._compiled()
        warn_of_unknown("init_runtime", options)
        if target and not is_target(target):
            warn(f"there is no back end for {target!r}, so the model runs on the cpu")
        if target and not has_npu(target):
            device = "cpu"
        self._model = load(file, device=device, core_mask=core_mask or 0)


class RKNNLite(Runtime):
    """Runs a compiled model, on the NPU where there is one."""

    @with_status
    def init_runtime(
        self,
        target: str | None = None,
        *,
        core_mask: int | None = Runtime.NPU_CORE_AUTO,
        **options: object,
    ) -> None:
        self._start("auto", target, core_mask, options)

    def list_support_target_platform(
        self, rknn_model: StrPath | None = None
    ) -> dict[str, list[str]]:
        """Every file runs on the NPU of its chip, and on the CPU of any other board."""
        if rknn_model is not None:
            _native.Model.from_file(os.fsencode(rknn_model))
        return {"support_target_platform": [*CHIPS, "cpu"]}
