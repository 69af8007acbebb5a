"""Reductions of faults that people have reported of other converters, judged as their files say."""

import numpy as np
import pytest
from support.case_folders import inputs_for, lines, tensors
from support.commands import command
from support.models import relative_error

NAMES = [
    "fp16-overflow",
    "fp16-underflow",
    "dead-channel-bias",
    "dead-channel-qdq",
    "one-layer-mixed-scales",
    "masked-logits",
    "layernorm-outliers",
    "uneven-channels-before-depthwise",
    "log-mel-int8",
    "ranked-rows-max-error",
    "qat-clipped-integers",
    "uint8-input-pictures",
    "ort-fused-layers",
    "ort-fused-attention",
    "ort-dynamic-lstm",
    "four-bit-weights",
    "fixed-sequences",
    "early-image-operators",
    "noise-in-graph",
]


def index_of(text):
    """A NumPy index, such as `[..., 4:]`."""

    def item(word):
        if word == "...":
            return ...
        numbers = [int(number) if number.strip() else None for number in word.split(":")]
        return slice(*numbers) if ":" in word else numbers[0]

    return tuple(item(word.strip()) for word in text.strip("[] ").split(","))


@pytest.mark.parametrize("name", NAMES)
def test_reported_case(data, work, name):
    folder = data / "reported" / name
    flags = lines(folder / "flags.txt") or ["--target", "cpu"]
    command("knapper", "compile", "model.onnx", "-o", work.blob, *flags, cwd=folder)
    report = work.inspect()
    for least in lines(folder / "npu.txt"):
        assert 100 * report["npu_mac_share"] >= float(least)
    device = "cpu" if report["target"] == "cpu" else "sim"
    outputs = work.run(inputs_for(work, folder), "--device", device)
    (limit,) = lines(folder / "limit.txt") or [1e-3]
    for actual, expected in zip(outputs, tensors(folder, "output"), strict=True):
        for part in map(index_of, lines(folder / "parts.txt") or ["..."]):
            error = relative_error(np.asarray(actual[part]), np.asarray(expected[part]))
            assert error <= float(limit), part


APP_CASES = ["half-export", "boxes-as-fractions", "four-raw-heads", "other-bin-count", "final-rows"]


@pytest.mark.parametrize("pixels", [(), ("--std=255",)])
@pytest.mark.parametrize("name", APP_CASES)
def test_reported_detector(data, work, name, pixels):
    folder = data / "reported" / f"app-{name}"
    work.compile(folder / "model.onnx", *pixels)
    found = work.detect(folder / "picture.png", *lines(folder / "app-flags.txt"))
    rows = [[hit["class"], hit["score"], *hit["box"]] for hit in found]
    np.testing.assert_allclose(rows, np.loadtxt(folder / "detections.txt", ndmin=2), atol=0.01)
