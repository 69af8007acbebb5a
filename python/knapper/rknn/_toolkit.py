"""The class that converts models."""

import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .. import _commands, _native
from .._commands import StrPath, path_text
from .._errors import Error, warn
from ._conversion import Conversion, Source, as_json, inspect, naming_weights
from ._runtime import Runtime, is_target, warn_of_unknown, with_status

_TIMED_RUNS = 10


def _refused(name: str, way_out: str) -> Callable[..., int]:
    def method(self: Runtime, *args: object, **kwargs: object) -> None:
        raise Error(f"Knapper does not have this; {way_out}")

    method.__name__ = name
    return with_status(method)


def _only_onnx(name: str, how: str) -> Callable[..., int]:
    return _refused(name, f"it reads only ONNX, so convert the model{how} and call load_onnx")


_HYBRID_SECTIONS = b"""# Tensors whose layers leave INT8, a line each, as in `conv3_out: float16`
custom_quantize_layers:

# Pairs of a first and a last tensor, between which all layers are FP16
custom_hybrid: %s

"""


class RKNN(Runtime):
    """Converts an ONNX model, and runs the result on this machine."""

    def __init__(
        self, verbose: bool | str | None = False, verbose_file: StrPath | None = None
    ) -> None:
        super().__init__(verbose, verbose_file)
        self._configs: dict[str, Any] = {}
        self._source: Source | None = None
        self._conversion: Conversion | None = None
        self._by_layer = False
        self._logs = [os.path.abspath(verbose_file)] if verbose_file else []

    def config(
        self,
        mean_values: Any = None,
        std_values: Any = None,
        *,
        target_platform: str | None = None,
        **options: Any,
    ) -> None:
        """`build` checks the options, and warns of each that it does not honour."""
        if target_platform is not None and not is_target(str(target_platform)):
            raise Error(_native.why_unsupported(str(target_platform).lower()))
        named = {"mean_values": mean_values, "std_values": std_values}
        self._configs = {**named, "target_platform": target_platform, **options}

    @with_status
    def load_onnx(
        self,
        model: StrPath,
        inputs: Sequence[str] | None = None,
        input_size_list: Sequence[Sequence[int]] | None = None,
        input_initial_val: Sequence[ArrayLike | None] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        self._forget()
        self._source = None
        self._source = Source(model, inputs, input_size_list, input_initial_val, outputs)

    @with_status
    def build(
        self,
        do_quantization: bool = True,
        dataset: StrPath | None = None,
        rknn_batch_size: int | None = None,
        auto_hybrid: bool = False,
        **options: object,
    ) -> None:
        warn_of_unknown("build", options)
        self._built(do_quantization, dataset, rknn_batch_size, auto_hybrid)

    @with_status
    def hybrid_quantization_step1(
        self,
        dataset: StrPath | None = None,
        rknn_batch_size: int | None = None,
        proposal: bool = False,
        proposal_dataset_size: int = 1,
        custom_hybrid: Sequence[Sequence[str]] | None = None,
    ) -> None:
        """Writes NAME.model, NAME.data and NAME.quantization.cfg into the working folder.

        The last is a ranges file. It has the repair's precisions, with or without `proposal`.
        """
        if self._source is not None and self._source.is_quantized:
            raise Error("the model is quantised already; load the float model")
        conversion = self._built(True, dataset, rknn_batch_size, False)
        if not conversion.ranges.exists():
            raise Error("it is for INT8; leave quantized_dtype out of config")
        recipe = conversion.recipe()
        name = Path(recipe["onnx"]).stem
        weights = Path(f"{conversion.ranges}.weights")
        files = {
            f"{name}.model": as_json({"knapper_hybrid": 1, **recipe}),
            f"{name}.data": weights.read_bytes() if weights.exists() else b"",
            f"{name}.quantization.cfg": _HYBRID_SECTIONS % as_json(custom_hybrid or [])
            + naming_weights(conversion.ranges.read_bytes(), f"{name}.data"),
        }
        self._check_outputs(list(files), "the working folder's files")
        for path, content in files.items():
            _native.write_file(os.fsencode(path), content)

    @with_status
    def hybrid_quantization_step2(
        self, model_input: StrPath, data_input: StrPath, model_quantization_cfg: StrPath
    ) -> None:
        """Builds from the first step's files. The ONNX file must still be where it was."""
        self._forget()
        try:
            recipe = json.loads(os.fsdecode(Path(model_input).read_bytes()))
            if recipe["knapper_hybrid"] != 1:
                raise ValueError
        except (ValueError, KeyError, TypeError):
            raise Error(
                f"{path_text(model_input)}: it is not from Knapper's hybrid_quantization_step1; "
                "run that step again"
            ) from None
        conversion = Conversion.from_recipe(recipe, self.rknn_log.logger.info)
        self._keep(
            conversion, lambda: conversion.build_with_ranges(model_quantization_cfg, data_input)
        )
        conversion.files_read += map(
            os.path.abspath, (model_input, data_input, model_quantization_cfg)
        )

    @with_status
    def export_rknn(self, export_path: StrPath, **options: object) -> None:
        """Writes Knapper's own format, which the vendor's runtime cannot load."""
        warn_of_unknown("export_rknn", options)
        content = self._compiled().read_bytes()
        self._check_outputs([export_path], "export_path")
        Path(os.path.realpath(export_path)).parent.mkdir(parents=True, exist_ok=True)
        _native.write_file(os.fsencode(export_path), content)

    @with_status
    def init_runtime(
        self,
        target: str | None = None,
        device_id: str | None = None,
        perf_debug: bool = False,
        eval_mem: bool = False,
        *,
        core_mask: int | None = Runtime.NPU_CORE_AUTO,
        fallback_prior_device: str = "cpu",
        **options: object,
    ) -> None:
        """Without a target, the CPU computes what the NPU would. With one, the local NPU runs."""
        if device_id is not None:
            warn("device_id is not honoured: the model runs on this machine, not over adb")
        if fallback_prior_device != "cpu":
            warn("fallback_prior_device is not honoured: what the NPU cannot do runs on the CPU")
        self._by_layer = perf_debug
        self._start("auto" if target else "cpu", target, core_mask, options)

    @with_status
    def accuracy_analysis(
        self,
        inputs: Sequence[StrPath],
        output_dir: StrPath = "./snapshot",
        target: str | None = None,
        device_id: str | None = None,
    ) -> None:
        """Prints each layer's error on one sample, and writes error_analysis.txt and .html."""
        if self._conversion is None or self._file != self._conversion.file:
            raise Error(
                "it compares with the ONNX model, so load_onnx and build must succeed first"
            )
        if target is not None or device_id is not None:
            warn(
                "accuracy_analysis: target and device_id are not honoured; it computes the NPU's "
                "arithmetic on this machine"
            )
        page, text = (Path(output_dir, f"error_analysis.{kind}") for kind in ("html", "txt"))
        files = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        self._check_outputs([page, text], "output_dir", files)
        page.parent.mkdir(parents=True, exist_ok=True)
        table = self._conversion.analyze(files, page)
        table += "Knapper reports relative RMS errors, not cosines, and writes no layer's values.\n"
        _native.write_file(os.fsencode(text), table.encode())
        print(table, end="")

    def eval_perf(self, is_print: bool = True, fix_freq: bool = True) -> str:
        """The time on this machine, and the estimate for the NPU. Sets no clock."""
        device = "cpu" if self._running().device == "cpu" else "auto"
        words = [str(self._compiled()), f"--bench={_TIMED_RUNS}", f"--device={device}"]
        text = _commands.run("knapper-run", words + ["--profile"] * bool(self._by_layer)).text
        if _commands.is_installed("knapper") and (
            time := inspect(self._compiled())["estimated_npu_ms"]
        ):
            text += (
                f"estimate, not measured: {time:.3f} ms on one NPU core at its top clock; "
                "the CPU's layers come on top\n"
            )
        if is_print:
            print(text, end="")
        return text

    def eval_memory(self, is_print: bool = True) -> dict[str, int]:
        """Bytes as the compiler planned them. Other memory is the inputs and outputs."""
        model, report = self._running(), inspect(self._compiled())
        ports = (*model.inputs, *model.outputs)
        sizes = {
            "weight_memory": report["weight_bytes"],
            "internal_memory": report["arena_bytes"],
            "other_memory": sum(port.dtype.itemsize * math.prod(port.shape) for port in ports),
        }
        sizes["total_memory"] = sum(sizes.values())
        if is_print:
            print("Memory as planned, not measured; packed copies of the weights come on top:")
            for name, size in sizes.items():
                print(f"  {name:<16}{size:>12} bytes")
        return sizes

    def list_devices(self) -> tuple[list[str], list[str]]:
        warn("list_devices finds nothing: Knapper runs on this machine, not over adb or ntb")
        return [], []

    def release(self) -> None:
        self._forget()
        self._source = None
        super().release()

    def _built(
        self, quantize: bool, dataset: StrPath | None, batch_size: int | None, auto_hybrid: bool
    ) -> Conversion:
        self._forget()
        if self._source is None:
            raise Error("there is no model; load_onnx must succeed first")
        if quantize and dataset is None and not self._source.is_quantized:
            raise Error("give a dataset that lists calibration files, or do_quantization=False")
        conversion = Conversion(self._source, self._configs, self.rknn_log.logger.info)
        self._keep(
            conversion,
            lambda: conversion.build(dataset if quantize else None, batch_size, auto_hybrid),
        )
        return conversion

    def _keep(self, conversion: Conversion, build: Callable[[], None]) -> None:
        try:
            build()
        except BaseException:
            conversion.remove()
            raise
        self._conversion, self._file = conversion, conversion.file

    def _check_outputs(
        self, outputs: Sequence[StrPath], argument: str, inputs: Sequence[StrPath] = ()
    ) -> None:
        sources = self._conversion.files_read if self._conversion else []
        files = _native.FileGuard()
        for path in (self._compiled(), *sources, *inputs):
            files.protect(os.fsencode(path))
        for path in self._logs:
            files.claim(os.fsencode(path), "verbose_file")
        for path in outputs:
            files.claim(os.fsencode(path), argument)

    def _forget(self) -> None:
        if self._conversion is not None:
            self._conversion.remove()
        self._conversion = self._file = self._model = None

    load_pytorch = _only_onnx("load_pytorch", " with torch.onnx.export")
    load_tensorflow = _only_onnx("load_tensorflow", " with tf2onnx")
    load_tflite = _only_onnx("load_tflite", " with tf2onnx")
    load_caffe = _only_onnx("load_caffe", "")
    load_darknet = _only_onnx("load_darknet", "")
    export_encrypted_rknn_model = _refused(
        "export_encrypted_rknn_model", "encrypt the file yourself, and give knapper.load its bytes"
    )
    reg_custom_op = _refused(
        "reg_custom_op",
        "cut the graph before the operator with load_onnx's outputs, "
        "or supply it to knapper compile with --functions or --kernel",
    )
    codegen = _refused("codegen", "knapper/knapper.h runs a model from C in a few lines")
