"""Modelled cycles of Knapper and its peers on ARM cores, as a Markdown table.

    make build cross && scripts/make-peer-sysroot SYSROOT
    python bench/arm_cycles.py ARM_CYCLES ZOO CALIBRATION --sysroot SYSROOT --cache DIR

ARM_CYCLES is a program that runs a command under emulation with one inference and with two, and
gives the blocks of code in the difference to llvm-mca. It leaves out caches and memory. Its
profiles go to stderr. Only Knapper is measured again when the cache has a peer's figure.

Every runtime gets the same graph and one thread. Peers are their makers' aarch64 wheels, run by
emulated_peer.py, and each output is held to float ONNX Runtime; a figure in brackets failed that.

- INT8: each runtime has its own quantiser, and peers leave a detector's decode in float. Knapper's
  is pure INT8, from pixels; peers take floats. ONNX Runtime's is signed QDQ. ncnn's wheel has no
  quantiser.
- Floats emulate slowly. Most of their inputs are smaller, and a peer's figure is its first
  inference, which adds up to about 1 M cycles. ONNX Runtime is not run in FP16.
- ONNX Runtime's A55 kernels, and ncnn's for the A55 and A53, load vectors in halves on purpose.
  llvm-mca models those loops as slower than plain ones, so their figures are likely too high.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import knap
import models
import numpy as np
import onnx
import peers
from models import Model
from onnx import numpy_helper
from reference import FP32_ERROR, Reference

# The input's side in INT8, and in floats, which emulate slowly.
SIDES = {
    "yolov5n": (640, 320),
    "yolov8n": (640, 320),
    "mobilenetv2": (224, 224),
    "resnet50": (224, 128),
}
STRIDES = (8, 16, 32)  # of both detectors' maps
# Multiplies a cycle. The A53 has no FP16 arithmetic.
PEAKS = {
    "int8": {"a76": 32, "a55": 16, "a53": 8},
    "fp16": {"a76": 16, "a55": 8},
    "fp32": {"a76": 8, "a55": 4, "a53": 4},
}
# Level 1 data, level 2 and level 3 in KiB: the RK3588's, and for the A53 the RK3576's.
CACHES = {"a76": (64, 512, 3072), "a55": (32, 128, 3072), "a53": (32, 512, 0)}
PEER_PRECISIONS = {
    "onnxruntime": ("int8", "fp32"),
    "ncnn": ("fp16", "fp32"),
    "mnn": ("int8", "fp16", "fp32"),
}
KNAPPER = "knapper"
WRONG_OUTPUT = "Wrong output: "
# Relative errors that tell a broken conversion from a coarse one. Sums in FP16 can reach 0.13.
ERRORS = {"int8": 0.5, "fp16": 0.2, "fp32": FP32_ERROR}
# libgcc asks this function whether the core has Armv8.1's atomics.
WITHOUT_ATOMICS = """#include <sys/auxv.h>
unsigned long __getauxval(unsigned long type) {
  return getauxval(type) & ~(type == AT_HWCAP ? HWCAP_ATOMICS : 0UL);
}
"""


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("tool", metavar="ARM_CYCLES")
    add("zoo", type=Path, help="holds yolov5n.onnx and the other models")
    add("calibration", type=Path, help="a folder of pictures")
    add("--sysroot", type=Path, help="from scripts/make-peer-sysroot; needed to measure a peer")
    add("--models", nargs="+", choices=list(SIDES), default=list(SIDES))
    add("--precisions", nargs="+", choices=list(PEAKS), default=list(PEAKS))
    add("--cores", nargs="+", choices=list(CACHES), default=list(CACHES))
    runtimes = [KNAPPER, *PEER_PRECISIONS]
    add(
        "--runtimes",
        nargs="*",
        choices=runtimes,
        default=runtimes,
        help="those to measure; the table also shows every peer's figure that is in the cache",
    )
    add("--cache", type=Path, help="keeps the peers' models and cycles; empty it after an upgrade")
    add("--stock-sizes", action="store_true", help="run floats at INT8's input sizes")
    options = parser.parse_args()
    if options.sysroot is None and set(options.runtimes) - {KNAPPER}:
        parser.error("give --sysroot, or --runtimes knapper")
    return options


def shrink_decode(graph: onnx.GraphProto, stock_side: int, side: int) -> None:
    """Fits a detector's grids and shapes, which its export made constant, to a smaller input."""
    maps = [(stock_side // stride, side // stride) for stride in STRIDES]
    # Which of all the maps' cells, in a row, lie inside the smaller input.
    kept = np.concatenate([(np.indices((old, old)) < new).all(axis=0).ravel() for old, new in maps])
    counts = {boxes * old**2: boxes * new**2 for old, new in maps for boxes in (1, 3)}
    counts[kept.size] = int(kept.sum())
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    shapes = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
    sides = {node.input[0] for node in graph.node if node.op_type == "Floor"}
    for name, tensor in tensors.items():
        values = numpy_helper.to_array(tensor)
        if name in shapes and values.size == 5:  # YOLOv5's boxes, values, rows and columns
            values = np.concatenate([values[:3], values[3:] * side // stock_side])
        elif name in shapes:
            values = np.array([counts.get(size, size) for size in values], np.int64)
        elif name in sides:  # of YOLOv5's Resizes
            values = np.array(values * side / stock_side, values.dtype)
        elif values.ndim == 5:  # YOLOv5's grids and anchors
            cells = values.shape[2] * side // stock_side
            values = values[:, :, :cells, :cells]
        elif values.shape[-1:] == kept.shape:  # YOLOv8's centres and strides
            values = values[..., kept]
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def pool_plainly(graph: onnx.GraphProto) -> None:
    """Spells a classifier's head as older exports do; MNN's quantiser crashes on the newer one."""
    for node in graph.node:
        if plain := {"ReduceMean": "GlobalAveragePool", "Reshape": "Flatten"}.get(node.op_type):
            node.op_type = plain
            del node.input[1:], node.attribute[:]


def prepare(name: str, side: int, options: argparse.Namespace) -> Model:
    title = f"{name}-{side}"
    scaling = models.UNIT_RANGE if name.startswith("yolo") else models.IMAGENET
    model = Model(title, options.cache / title, **scaling)
    models.SIZES[title] = (side, side)  # where the shared writers and converters look it up
    if model.graph.exists():
        return model
    models.write_pictures(model, options.calibration)
    proto = onnx.load(options.zoo / f"{name}.onnx")
    graph = proto.graph
    del graph.value_info[:]
    stock_side = graph.input[0].type.tensor_type.shape.dim[3].dim_value
    if not model.decodes_boxes:
        pool_plainly(graph)
    elif side != stock_side:
        shrink_decode(graph, stock_side, side)
        for dimension in graph.output[0].type.tensor_type.shape.dim:
            dimension.Clear()
    with tempfile.NamedTemporaryFile(suffix=".onnx") as source:
        onnx.save(proto, source.name)
        models.write_graph(model, Path(source.name))
    return model


def sysroot_of_core(sysroot: Path, core: str, scratch: Path) -> Path:
    """Adds the core's cache sizes, or ncnn would choose its tiles for the host's."""
    root = scratch / core
    if root.exists():
        return root
    first, second, third = CACHES[core]
    caches = [(1, "Data", first), (1, "Instruction", first), (2, "Unified", second)]
    caches.append((3, "Unified", third))
    for cpu in range(os.cpu_count() or 1):
        for index, (level, kind, size) in enumerate(caches):
            folder = root / f"sys/devices/system/cpu/cpu{cpu}/cache/index{index}"
            folder.mkdir(parents=True)
            files = {"level": level, "type": kind, "size": f"{size}K"}
            for name, text in (files | {"shared_cpu_map": f"{1 << cpu:x}"}).items():
                (folder / name).write_text(f"{text}\n")
    for entry in sysroot.resolve().iterdir():
        if entry.name != "sys":
            (root / entry.name).symlink_to(entry)
    return root


def peer_environment(core: str, scratch: Path) -> dict[str, str]:
    # Both runs must load alike, and no library may start threads.
    variables = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if core != "a53":  # llvm-mca has no timings for these atomics, so peers use the older ones
        library = scratch / "without_atomics.so"
        compiler = ["aarch64-linux-gnu-gcc", "-shared", "-fPIC", "-xc", "-", "-o", str(library)]
        subprocess.run(compiler, input=WITHOUT_ATOMICS, text=True, check=True)
        variables["QEMU_SET_ENV"] = f"LD_PRELOAD={library}"
    return variables


def million_cycles(profile: str) -> float:
    (cycles,) = re.findall(r"([\d.]+) M cycles", profile)
    return float(cycles)


@dataclass
class Case:
    """One model at one precision."""

    model: Model
    precision: str
    options: argparse.Namespace
    scratch: Path

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.model)

    @cached_property
    def blob(self) -> Path:
        model = self.model
        flags: list[object] = ["--target", "cpu", "--precision", self.precision]
        if self.precision == "int8":
            flags += ["--calibration", model.pictures, "--quick", "--pure-int8"]
            flags += ["--mean", ",".join(map(str, model.mean))]
            flags += ["--std", ",".join(map(str, model.std))]
        return knap.compile_model(model.graph, self.scratch / "model.knap", *flags, quiet=True)

    def multiplies(self) -> int:
        def write(file: Path) -> None:
            file.write_text(str(self.reference.multiplies))

        return int(peers.cached(self.model.folder / "multiplies.txt", write).read_text())

    def profile(self, runtime: str, core: str, *words: object) -> str:
        print(f"{self.model.name} {self.precision} {core} {runtime}", file=sys.stderr)
        variables = {} if runtime == KNAPPER else peer_environment(core, self.scratch)
        line = [self.options.tool, "--core", core, *map(str, words)]
        profile = subprocess.check_output(line, text=True, env=os.environ | variables)
        print(profile, file=sys.stderr)
        return profile

    def knapper_cycles(self, core: str) -> float:
        command = [self.scratch / "knapper-run", self.blob, "--threads=1", "--bench={runs}"]
        return million_cycles(self.profile(KNAPPER, core, "--", *command))

    def converted(self, peer: str) -> Path:
        module = importlib.import_module(f"peers.{peer}_peer")
        if peer == "mnn":  # its default calibration ruins the detectors
            method = "EMA" if self.model.decodes_boxes else "KL"
            return module.converted(self.model, self.precision, method)
        if peer == "ncnn":
            return module.converted(self.model)
        if self.precision == "int8":
            return module.quantized(self.model, "QDQ", signed=True)
        return self.model.graph

    def check(self, output: np.ndarray) -> None:
        self.reference.check(output, self.precision)
        expected = self.reference.output.ravel()
        error = np.linalg.norm(output.ravel() - expected) / np.linalg.norm(expected)
        print(f"Relative error {error:.2g}", file=sys.stderr)
        if not error < ERRORS[self.precision]:
            raise ValueError(f"its output's relative error is {error:.2g}")

    def peer_profile(self, peer: str, core: str) -> str | None:
        def measure(file: Path) -> None:
            source, result = self.scratch / "input.npy", self.scratch / "output.npy"
            np.save(source, self.model.floats()[0])
            result.unlink(missing_ok=True)
            root = sysroot_of_core(self.options.sysroot, core, self.scratch)
            # With -B, the first of the two runs leaves no bytecode for the second.
            python = [self.options.sysroot.resolve() / "usr/bin/python3", "-B", "-s"]
            script = [Path(__file__).with_name("emulated_peer.py"), peer, self.precision]
            script += [self.converted(peer), source, result, "{runs}"]
            profile = self.profile(peer, core, "--sysroot", root, "--", *python, *script)
            try:
                self.check(np.load(result))
            except ValueError as error:
                profile += f"{WRONG_OUTPUT}{error}\n"
            file.write_text(profile)

        file = self.model.folder / f"cycles_{peer}_{self.precision}_{core}.txt"
        if peer in self.options.runtimes and self.precision in PEER_PRECISIONS[peer]:
            peers.cached(file, measure)
        return file.read_text() if file.exists() else None

    def figures(self, core: str, notes: list[str]) -> list[str]:
        cells, valid = [], []
        for peer in PEER_PRECISIONS:
            where = f"{peers.TITLES[peer]}, {self.model.name} {self.precision.upper()}"
            try:
                profile = self.peer_profile(peer, core)
            except (RuntimeError, ValueError, subprocess.CalledProcessError) as error:
                notes.append(f"{where}, {core.upper()}: {error}")
                profile = None
            if profile is None:
                cells.append("-")
            elif fault := profile.partition(WRONG_OUTPUT)[2].strip():
                notes.append(f"{where} is left out of the ratio: {fault}")
                cells.append(f"({million_cycles(profile):.1f})")
            else:
                valid.append(million_cycles(profile))
                cells.append(f"{valid[-1]:.1f}")
        if KNAPPER not in self.options.runtimes:
            return ["-", "-", *cells, "-"]
        ours = self.knapper_cycles(core)
        share = self.multiplies() / (ours * 1e6 * PEAKS[self.precision][core])
        return [f"{ours:.1f}", f"{share:.0%}", *cells, f"{ours / min(valid):.2f}" if valid else "-"]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(options: argparse.Namespace, scratch: Path) -> None:
    # Converters print as they load, and stdout is for the table.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    options.cache = (options.cache or scratch).resolve()
    if KNAPPER in options.runtimes:  # a copy, so that a build meanwhile changes no figure
        shutil.copy(knap.BUILD.parent / "aarch64/bin/knapper-run", scratch)
    print("Modelled M cycles on one thread. The ratio is Knapper's to the fastest peer's.\n")
    titles = [peers.TITLES[peer] for peer in PEER_PRECISIONS]
    print_row(["Model", "Input", "Precision", "Core", "Knapper", "Of peak", *titles, "Ratio"])
    print_row(["---"] * 4 + ["---:"] * (len(titles) + 3))
    notes: list[str] = []
    for precision in options.precisions:
        for name in options.models:
            side = SIDES[name][precision != "int8" and not options.stock_sizes]
            case = Case(prepare(name, side, options), precision, options, scratch)
            for core in options.cores:
                if core in PEAKS[precision]:
                    labels = [name, f"{side}x{side}", precision.upper(), core.upper()]
                    print_row(labels + case.figures(core, notes))
    for note in dict.fromkeys(notes):
        print(f"\n{note}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(arguments(), Path(folder))
