"""The product of two tensors on the NPU."""

import json

import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference, relative_error

SIMULATED = ("--device", "sim")


def gated(shape, scale=0.2):
    channels = shape[1]
    return parse(
        f"""(float[{",".join(map(str, shape))}] x) => (float[?,?,?,?] y) {{
            a = Conv(x, w1)  c = Conv(x, w2)  b = Relu(c)  p = Mul(a, b)  y = Conv(p, w3) }}""",
        **{f"w{i}": random(channels, channels, 1, 1, seed=i, scale=scale) for i in (1, 2, 3)},
    )


def product_of(work):
    (layer,) = (layer for layer in work.inspect()["layers"] if layer["operation"] == "Mul")
    return layer["device"], layer["precision"]


@pytest.mark.parametrize("shape", [(1, 40, 10, 12), (2, 5, 3, 7), (1, 16, 1, 9000)])
@pytest.mark.parametrize(("precision", "name"), [("int8", "int8"), ("fp16", "float16")])
def test_it_stays_between_its_convolutions(work, shape, precision, name):
    model, x = gated(shape), random(*shape)
    work.compile(model, "--precision", precision, *work.calibration([[x]]), target="rk3588")
    assert product_of(work) == ("npu", name)
    (simulated,), (twin,) = work.run([x], *SIMULATED), work.run([x], "--device", "cpu")
    assert relative_error(simulated, twin) <= (0 if precision == "int8" else 1e-3)
    limit = 0.08 if precision == "int8" else 0.002
    assert relative_error(simulated, reference(model, [x])[0]) < limit


def test_a_product_past_fp16s_range_is_computed_again(work):
    shape = (1, 16, 4, 4)
    model, x = gated(shape), random(*shape, scale=1000)
    work.compile(model, target="rk3588")
    assert product_of(work) == ("npu", "float16")
    assert relative_error(work.run([x], *SIMULATED)[0], reference(model, [x])[0]) < 0.002


def registers(path, count):
    """Their last values, by offset. The tail and the addresses are left out."""
    words = np.fromfile(path, "<u8")[:count].tolist()
    values = {word & 0xFFFF: word >> 16 & 0xFFFFFFFF for word in words}
    return {offset: values[offset] for offset in values if offset >= 0x4000}


def test_the_fp16_words_are_those_of_another_generator(work, data):
    theirs = data / "hardware/jobs-more/ork-fp16-mul-c40"
    work.compile(gated((1, 40, 1, 44)), target="rk3588")
    command("knapper-run", work.blob, *SIMULATED, "--dump-jobs", work.folder / "jobs")
    (ours,) = (
        path.parent
        for path in work.folder.glob("jobs/*/job.json")
        if "Binary" in json.loads(path.read_text())["layer"]
    )
    job = json.loads((ours / "job.json").read_text())
    actual = registers(ours / job["buffers"][-1]["file"], job["tasks"][0]["words"])
    expected = registers(theirs / "commands.bin", 73)
    addresses = {0x4020, 0x5018, 0x5038}
    assert len(expected) > 60
    assert {offset for offset in expected if actual.get(offset) != expected[offset]} == addresses
