"""Mixed precision from Python: the analysis, precisions by layer, and the vendor's two steps."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.models import parse, random, reference, relative_error
from support.vendor_models import MEAN, STD, pixels, planar, write_dataset

pytestmark = pytest.mark.filterwarnings("error")

CHAIN = parse(
    """(float[1,3,H,W] x) => (float[?,?,?,?] d) {
        a = Conv(x, u)  ra = Relu(a)  b = Conv(ra, v)  rb = Relu(b)
        c = Conv(rb, v)  rc = Relu(c)  d = Conv(rc, v) }""",
    u=random(16, 3, 1, 1),
    v=np.eye(16, dtype=np.float32)[:, :, None, None] + random(16, 16, 1, 1, scale=0.05),
)
for node in CHAIN.graph.node:
    node.name = f"to_{node.output[0]}"
SHAPE = planar(pixels(), MEAN, STD).shape


def wide_layers(work):
    layers = work.inspect()["layers"]
    return {layer["name"] for layer in layers if layer["macs"] and layer["precision"] != "int8"}


def test_the_analysis_leads_to_a_build_that_the_simulator_runs(knapper, work):
    samples = [random(*SHAPE, seed=seed) for seed in range(12)]
    options = {"calibration": samples, "input_shapes": {"x": SHAPE}}
    report = knapper.analyze(work.path_of(CHAIN), samples=3, html=work.folder / "p.html", **options)
    assert report["samples"] == 3 and "Harm against time" in (work.folder / "p.html").read_text()
    worst = report["layers"][0]["name"]
    knapper.compile(work.path_of(CHAIN), work.blob, layer_precisions={worst: "fp16"}, **options)
    assert wide_layers(work) == {worst}

    knapper.compile(work.path_of(CHAIN), work.blob, **options)
    simulated, twins = (knapper.load(work.blob, device=device) for device in ("sim", "cpu"))
    np.testing.assert_array_equal(simulated.run(samples[0])[0], twins.run(samples[0])[0])
    assert (simulated.device, twins.device) == ("simulator", "cpu")


FILES = ("net.model", "net.data", "net.quantization.cfg")


def first_step(vendor, work, **arguments):
    onnx.save(CHAIN, "net.onnx")
    rknn = vendor.RKNN()
    rknn.config(mean_values=[MEAN], std_values=[STD], target_platform="rk3588")
    assert rknn.load_onnx("net.onnx", inputs=["x"], input_size_list=[list(SHAPE)]) == 0
    assert rknn.hybrid_quantization_step1(dataset=write_dataset(work.folder), **arguments) == 0
    rknn.release()


def edit(lines):
    path = Path(FILES[2])
    path.write_text(path.read_text().replace("custom_quantize_layers:", lines))


@pytest.mark.parametrize(
    ("stretches", "tensors", "expected"),
    [
        (None, "{}", set()),
        (None, "\n  rb: float16", {"to_b"}),
        (None, "\n  b: float16\n  x: float32", {"to_a", "to_b"}),
        ([["ra", "rc"]], "", {"to_b", "to_c"}),
    ],
)
def test_the_vendors_two_steps(vendor, work, stretches, tensors, expected):
    first_step(vendor, work, custom_hybrid=stretches)
    edit(f"custom_quantize_layers: {tensors}")
    Path(FILES[1]).rename("renamed.data")
    rknn = vendor.RKNN()
    assert rknn.hybrid_quantization_step2(FILES[0], "renamed.data", FILES[2]) == 0
    assert rknn.export_rknn(work.blob) == 0 and rknn.init_runtime() == 0
    assert wide_layers(work) == expected
    exact = reference(CHAIN, [planar(pixels(), MEAN, STD)])[0]
    assert relative_error(rknn.inference([pixels()])[0], exact) < 0.05
    assert rknn.export_rknn(FILES[2]) == -1
    rknn.release()


def test_mistakes_in_the_second_step_are_named(vendor, work, capsys):
    first_step(vendor, work)
    rknn = vendor.RKNN()
    assert rknn.hybrid_quantization_step2("net.onnx", *FILES[1:]) == -1
    assert "net.onnx: it is not from" in capsys.readouterr().err
    edit("custom_quantize_layers:\n  rbb: float16")
    assert rknn.hybrid_quantization_step2(*FILES) == -1
    said = capsys.readouterr().err
    assert FILES[2] in said and "no tensor 'rbb'" in said
