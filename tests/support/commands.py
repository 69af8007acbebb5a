"""Knapper's commands, run as a user runs them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("KNAPPER_BIN", ROOT / "build" / "release" / "bin"))
DEMO = ROOT / "apps" / "yolov5" / "demo"
YOLO_FLAGS = ("--mean", "0,0,0", "--std", "255,255,255", "--resize", "letterbox")
SANITIZED = "ASAN_OPTIONS" in os.environ


def command(name, *arguments, status=0, **options):
    """With `status` None, any exit status is returned to the caller."""
    words = [str(word) for word in (BIN / name, *arguments)]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    assert status in (None, result.returncode), (result.returncode, result.stderr)
    return result


def output_of(*words, **options):
    """What some other program prints. It has to succeed."""
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Workspace:
    """A scratch folder with one model in it at a time."""

    def __init__(self, folder):
        self.folder = folder
        self.blob = folder / "model.knap"

    def path_of(self, model):
        if not isinstance(model, onnx.ModelProto):
            return model
        onnx.save(model, self.folder / "model.onnx")
        return self.folder / "model.onnx"

    def compile(self, model, *flags, target="cpu", **options):
        arguments = (self.path_of(model), "-o", self.blob, "--target", target, *flags)
        return command("knapper", "compile", *arguments, **options)

    def refusal(self, model, *flags, **options):
        """The one error message of a compile that has to fail."""
        result = self.compile(model, *flags, status=1, **options)
        assert result.stderr.count("error:") == 1 and result.stdout == "", result.stderr
        return result.stderr

    def save(self, arrays, prefix="input"):
        paths = [self.folder / f"{prefix}_{index}.npy" for index in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            np.save(path, array)
        return paths

    def calibration(self, samples):
        """Flags that calibrate on these lists of input arrays."""
        lines = [
            " ".join(path.name for path in self.save(sample, f"sample_{index}"))
            for index, sample in enumerate(samples)
        ]
        (self.folder / "samples.txt").write_text("\n".join(lines))
        return "--calibration", self.folder / "samples.txt"

    def run(self, inputs, *flags, **options):
        arguments = (self.blob, *self.save(inputs), "-o", self.folder / "out", "--json", *flags)
        report = json.loads(command("knapper-run", *arguments, **options).stdout)
        return [np.load(path) for path in report["outputs"]]

    def inspect(self):
        return json.loads(command("knapper", "inspect", self.blob, "--json").stdout)

    def operations(self):
        return [layer["operation"] for layer in self.inspect()["layers"]]

    def detect(self, picture, *flags):
        result = command("knapper-yolov5", self.blob, picture, "--json", *flags)
        return json.loads(result.stdout)["detections"]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
