"""Every real model in the test data, on both targets."""

import numpy as np
import pytest
from support.models import reference, relative_error
from support.zoo import ZooModel

FLOAT = [
    "yolov5n",
    "yolov5n-dynamic",
    "yolov5-focus-random",
    "yolov5-focus-random-torch19",
    "yolox-nano",
    "yunet",
    "ultraface-rfb320",
    "ppocrv3-det",
    "ppocr-cls",
    "mobilenet-v1-025",
    "selfie-segmentation",
    "super-resolution",
    "vittrack",
    "silero-vad",
]
QUANTIZED = ["mobilenet-v1-025-qdq", "shufflenet-v2-int8"]


def inputs_of(model):
    if model.row["layout"] != "-":
        return model.floats()
    sound = np.sin(np.arange(576, dtype=np.float32)[None] / 7) / 2
    return [sound, np.zeros((2, 1, 128), np.float32), np.array(16000)]


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
@pytest.mark.parametrize("name", FLOAT)
def test_matches_onnx_runtime(work, data, name, target):
    model = ZooModel(data, name)
    inputs = inputs_of(model)
    work.compile(model.path, *model.shape_flags(), target=target)
    outputs = work.run(inputs, "--device", "sim" if target == "rk3588" else "cpu")
    # Without calibration the NPU computes in FP16.
    allowed = 1e-3 if target == "cpu" else 5e-2
    for actual, expected in zip(outputs, reference(model.path, inputs), strict=True):
        assert relative_error(actual, expected) < allowed


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_models_keep_their_scales(work, data, name):
    model = ZooModel(data, name)
    inputs = model.floats()
    # One flipped rounding spreads through such a network. ONNX Runtime's own integer and float
    # paths differ by up to 0.11 for that reason, and only the first is exact.
    expected = [reference(model.path, inputs, optimized=on)[0] for on in (True, False)]
    work.compile(model.path)
    assert min(relative_error(work.run(inputs)[0], one) for one in expected) < 5e-2
    assert {layer["precision"] for layer in work.inspect()["layers"] if layer["macs"]} == {"int8"}

    work.compile(model.path, target="rk3588")
    assert work.inspect()["npu_mac_share"] > 0.95
    (simulated,) = work.run(inputs, "--device", "sim")
    assert np.array_equal(simulated, work.run(inputs, "--device", "cpu")[0])
    assert np.corrcoef(simulated[0], expected[1][0])[0, 1] > 0.97
