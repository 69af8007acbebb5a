"""--save-ranges and --load-ranges."""

import os
import re

import pytest
from support.models import parse, random, reference, relative_error

X = random(1, 16, 8, 8)


def network(seed=0):
    model = parse(
        """(float[1,16,8,8] x) => (float[?,?,?,?] y) {
            c = Conv(x, u)  a = Relu(c)  y = Conv(a, v) }""",
        u=random(16, 16, 1, 1, seed=seed),
        v=random(8, 16, 3, 3),
    )
    # Names that YAML would take for something else.
    model.graph.node[0].name = "null"
    model.graph.node[2].name = 'é: "b" #=1'
    model.graph.node[1].output[0] = model.graph.node[2].input[0] = "007"
    return model


@pytest.fixture
def saved(work):
    path = work.folder / "ranges.yaml"
    work.compile(network(), *work.calibration([[X]]), "--save-ranges", path)
    return path


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
@pytest.mark.parametrize("flags", [[], ["--quick"], ['--layer-precision=é: "b" #=1=fp16']])
def test_loading_gives_the_same_blob(work, target, flags):
    path = work.folder / "ranges.yaml"
    work.compile(network(), *work.calibration([[X]]), *flags, "--save-ranges", path, target=target)
    blob = work.blob.read_bytes()
    assert '"null": int8' in path.read_text() and '"007": [' in path.read_text()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    work.compile(network(), "--load-ranges", path, target=target)
    assert work.blob.read_bytes() == blob


def test_edits_take_effect(work, saved):
    edit(saved, r'"y": \[.*\]', '"y": [0, 2.55]')
    work.compile(network(), "--load-ranges", saved)
    clipped = work.run([X])[0]
    assert (clipped.min(), clipped.max()) == pytest.approx((0, 2.55))
    saved.write_text(saved.read_text().replace(": int8", ": fp32"))
    work.compile(network(), "--load-ranges", saved)
    assert relative_error(work.run([X])[0], reference(network(), [X])[0]) < 1e-5


def test_bad_files_are_refused(work, saved):
    original = saved.read_text()
    for pattern, replacement, message in [
        ("knapper_ranges: 2", "knapper_ranges: 3", "version '3'"),
        (r"(?s).*", "", "not a ranges file"),
        (r'"y": \[.*\]', '"y": [0, 1', "not valid YAML"),
        (r'"y": \[.*\]', '"y": [2, 1]', "low first"),
        (r'"y": \[.*\]', '"y": [0, nan]', "'nan' is not a number"),
        (r'"y": \[.*\]', "", "'y' has no range"),
        (r'"y": \[.*\]', '"x": [0, 1]', "given twice"),
        ('"null": int8', '"nul": int8', "Did you mean 'null'"),
        ('"007": ', '"0007": ', "Did you mean '007'"),
        ('"007": ', '"0007#2": ', "no such tensor"),
        ('"007": ', '"007 before nul": ', "no such tensor"),
        ('"007": ', '"nul (Conv 1x1)": ', "no such tensor"),
        (": int8", ": int4", "'int4' is not"),
        ("\nlayers:", "\nlayer:", "no such section"),
        (r'(gains:\n  "007": \[)[^,]*', r"\g<1>99", "gains have been edited"),
        ("ranges.yaml.weights", "gone", "delete the `weights` line"),
        ('checksum: "', 'checksum: "0', "saved with other ranges"),
    ]:
        saved.write_text(original)
        edit(saved, pattern, replacement)
        said = work.refusal(network(), "--load-ranges", saved)
        assert message in said and str(saved) in said
    saved.write_text(original)
    assert "another model" in work.refusal(network(seed=1), "--load-ranges", saved)


@pytest.mark.parametrize(
    "name",
    [
        b"n" * 997,
        b"n" * 1021,
        "猫\n".encode() * 20000,
        b"\1" * 300,
        bytes(range(256)),
        b"\xc0\x80\xed\xa0\x80\xf7\xbf\xbf\xbf\xe2\x82",
        "\x7f\x85\xa0\u2028\u2029\ufeff\ufffe\\x7f ".encode(),
    ],
    ids=lambda name: str(len(name)),
)
def test_any_name_loads_back(work, name):
    # Protobuf's Python side takes only text, so the bytes go into the saved model. The layers'
    # names differ only in a byte that is not text.
    model = network()
    marks = {end: f"{index}@".ljust(len(name) + 2, "@") for index, end in enumerate((254, 255))}
    model.graph.node[0].name, model.graph.node[2].name = marks.values()
    model.graph.node[1].output[0] = model.graph.node[2].input[0] = marks[254]
    contents = model.SerializeToString()
    for end, mark in marks.items():
        contents = contents.replace(mark.encode(), name + bytes([32, end]))
    source, path = work.folder / "odd.onnx", work.folder / "ranges.yaml"
    source.write_bytes(contents)
    work.compile(source, *work.calibration([[X]]), "--save-ranges", path)
    blob = work.blob.read_bytes()
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u2029]", path.read_text("utf-8"))
    work.compile(source, "--load-ranges", path)
    assert work.blob.read_bytes() == blob


@pytest.mark.parametrize("name", [b"caf\xe9.yaml", b'\n\x7f"}: #.yaml', b"\xef\xbf\xbe.yaml"])
def test_any_file_name_loads_back(work, name):
    path = work.folder / os.fsdecode(name)
    work.compile(network(), *work.calibration([[X]]), "--save-ranges", path)
    blob = work.blob.read_bytes()
    work.compile(network(), "--load-ranges", path.rename(work.folder / "renamed.yaml"))
    assert work.blob.read_bytes() == blob
