"""Knapper against its peers on one model at one precision."""

import importlib
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import knap
import numpy as np
import peers
import timing
from models import Model
from reference import Reference

KNAPPER = "Knapper"
AVX2_ONLY = {"KNAPPER_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}


@dataclass
class Result:
    model: str
    precision: str
    avx2: bool
    gmac: float
    # By thread count, runtime and variant.
    median_ms: dict[int, dict[str, dict[str, float]]] = field(default_factory=dict)
    first_result_ms: dict[int, float] = field(default_factory=dict)
    not_timed: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.model} {self.precision.upper()}{', AVX2' if self.avx2 else ''}"

    def best(self, threads: int) -> dict[str, float]:
        """Each runtime's time in its quickest variant."""
        return {name: min(times.values()) for name, times in self.median_ms[threads].items()}


def compile_for_knapper(model: Model, precision: str, blob: Path) -> np.ndarray:
    """Returns the input that the blob takes."""
    flags = ["--target", "cpu", "--precision", precision]
    if precision == "int8":
        flags += ["--calibration", str(model.pictures), "--resize", "stretch"]
        flags += ["--pure-int8"]  # the peers' quantisers repair nothing either
        flags += ["--mean", ",".join(map(str, model.mean)), "--std", ",".join(map(str, model.std))]
    knap.compile_model(model.graph, blob, *flags)
    return (model.pixels() if precision == "int8" else model.floats())[0]


def first_result_ms(blob: Path, sample: np.ndarray, threads: int) -> float:
    alive = []  # so that no load reuses the memory of the one before, and freeing isn't timed

    def load_and_run() -> None:
        alive.append(knap.Runner(blob, threads))
        alive[-1](sample)

    times = []
    for _ in range(5):
        timing.wait_for_idle_threads()
        times.append(timing.milliseconds(load_and_run))
    return statistics.median(times)


def measure(
    model: Model, precision: str, avx2: bool, threads: list[int], rivals: list[str], rounds: int
) -> Result:
    reference = Reference(model)
    result = Result(model.name, precision, avx2, reference.multiplies / 1e9)
    runners = {}
    with tempfile.TemporaryDirectory() as scratch:
        blob = Path(scratch, "model.knap")
        sample = compile_for_knapper(model, precision, blob)
        for count in threads:
            run = partial(knap.Runner(blob, count), sample)
            reference.check(run()[0], precision)
            runners[count, KNAPPER, precision] = run
            if model.name == "yolov5n" and not avx2:
                result.first_result_ms[count] = first_result_ms(blob, sample, count)
    # Peers fail in their own ways; each failure is reported with the table.
    for peer in rivals:
        title = peers.TITLES[peer]
        try:
            variants = importlib.import_module(f"peers.{peer}_peer").variants(model, precision)
        except Exception as error:
            result.not_timed[title] = summary(error)
            continue
        for variant, load in variants.items():
            try:
                for count in threads:
                    run = load(count)
                    reference.check(run(), precision)
                    runners[count, title, variant] = run
            except Exception as error:
                result.not_timed[f"{title} ({variant})"] = summary(error)
    for (count, title, variant), median in timing.median_times(runners, rounds).items():
        result.median_ms.setdefault(count, {}).setdefault(title, {})[variant] = median
    return result


def summary(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__


def send_output_to_stderr() -> None:
    """Peers print as they load, and stdout is for the table."""
    os.dup2(2, 1)


def measure_in_new_process(
    model: Model, precision: str, avx2: bool, threads: list[int], rivals: list[str], rounds: int
) -> Result:
    """oneDNN reads its limit once in a process, and thread pools outlive their models."""
    with (
        patch.dict(os.environ, AVX2_ONLY if avx2 else {}),
        ProcessPoolExecutor(1, get_context("spawn"), send_output_to_stderr) as pool,
    ):
        return pool.submit(measure, model, precision, avx2, threads, rivals, rounds).result()
