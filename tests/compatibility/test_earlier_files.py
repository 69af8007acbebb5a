"""Files that each release wrote, which every later one has to read. They are never made again."""

from pathlib import Path

import numpy as np
import pytest
from support.models import assert_close, reference, relative_error
from support.networks import IMAGE_FLAGS, normalised

each_release = pytest.mark.parametrize("release", ["0.1"])


def folder_of(release):
    return Path(__file__).parent / release


def check_outputs(work, release, target, device, drift):
    """The first output is from INT8 layers, and may be `drift` away from the one that was kept."""
    folder = folder_of(release)
    picture, x = (np.load(folder / f"input_{index}.npy") for index in range(2))
    actual = work.run([picture, x], "--device", device)
    kept = list(np.load(folder / f"{target}.npz").values())
    floats = reference(folder / "model.onnx", [normalised(picture), x])
    assert relative_error(actual[0], kept[0]) <= drift
    assert relative_error(actual[0], floats[0]) < 0.03
    assert_close(actual[1:], kept[1:])
    assert_close(actual[1:], floats[1:])


@each_release
@pytest.mark.parametrize(
    ("target", "device"), [("cpu", "cpu"), ("rk3588", "cpu"), ("rk3588", "sim")]
)
def test_a_blob_still_runs(work, release, target, device):
    work.blob = folder_of(release) / f"{target}.knap"
    check_outputs(work, release, target, device, drift=1e-3)


@each_release
def test_a_ranges_file_is_still_read(work, release):
    folder = folder_of(release)
    ranges = ("--load-ranges", folder / "ranges.yaml")
    work.compile(folder / "model.onnx", *IMAGE_FLAGS, *ranges, target="rk3588")
    layers = [layer for layer in work.inspect()["layers"] if layer["operation"].startswith("Conv")]
    assert {layer["precision"] for layer in layers} == {"int8", "float16", "float32"}
    check_outputs(work, release, "rk3588", "cpu", drift=0.02)
