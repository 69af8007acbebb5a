"""Whatever a name holds, it is shown whole and as text."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from support.commands import BIN, DEMO, YOLO_FLAGS, output_of
from support.models import parse, random

TYPED = "猫\x1b[2J\x7f\x9b\r\nerror: \u2028\u202e'\\end"
SHOWN = r"猫\x1b[2J\x7f\xc2\x9b\x0d\x0aerror: \xe2\x80\xa8\xe2\x80\xae'\end"
NAME, NAME_SHOWN = "\0" + TYPED, r"\x00" + SHOWN


def printed(name, *arguments, status=0):
    """Both streams. They have to be UTF-8, without a control character or a forged line."""
    result = subprocess.run([BIN / name, *map(str, arguments)], capture_output=True)
    assert result.returncode == status, result.stderr
    for text in (result.stdout.decode(), result.stderr.decode()):
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u202e]|\\\\x0d\n", text), text
    return result.stdout.decode(), result.stderr.decode()


def named(name, shape="N,3,4,4", operator="Relu"):
    model = parse(
        f"(float[{shape}] x) => (float[N,2,4,4] y) {{ c = Conv(x, w) y = {operator}(c) }}",
        w=random(2, 3, 1, 1),
    )
    conv, last = model.graph.node
    model.graph.input[0].name = conv.input[0] = name + " in"
    conv.output[0] = last.input[0] = name + " inner"
    model.graph.output[0].name = last.output[0] = name + " out"
    conv.name, last.name, model.producer_name = name + " conv", name + " last", name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    model.metadata_props.add(key=name, value=name)
    return model


@pytest.fixture
def folder(tmp_path):
    (tmp_path / TYPED).mkdir()
    return tmp_path / TYPED


def test_reports(folder):
    model, blob, sample = folder / "m.onnx", folder / "m.knap", folder / "x.npy"
    onnx.save(named(NAME), model)
    np.save(sample, random(1, 3, 4, 4))
    analyze = ("knapper", "analyze", model, "--calibration", sample, "--html", folder / "page")
    run = ("knapper-run", blob, sample, "-o", folder, "--profile", "--device", "sim")
    for words, part in [
        (("knapper", "compile", model, "-o", blob, "--dump-ir"), "out"),
        (("knapper", "inspect", blob), "conv"),
        (("knapper", "inspect", blob, "--words"), "conv"),
        (("knapper", "inspect", model), "in"),
        (analyze, "conv"),
        ((*run, "--dump-jobs", folder / "jobs"), "out"),
    ]:
        assert f"{NAME_SHOWN} {part}" in printed(*words)[0], words
    assert NAME_SHOWN.split("'")[0] in (folder / "page").read_text()
    assert f"note: input '{NAME_SHOWN} in' has a free batch" in printed(*analyze)[1]
    assert SHOWN in printed("knapper", "simplify", model, "-o", folder / "s.onnx")[0]
    job = min((folder / "jobs").iterdir())
    assert SHOWN in printed("knapper", "replay", job, "-o", folder / "out.bin")[0]

    def report(*words):
        return json.loads(printed(*words, "--json")[0])

    assert report("knapper", "inspect", model)["producer"] == NAME
    assert report("knapper", "inspect", blob)["metadata"] == {NAME: NAME}
    assert NAME + " conv" in [layer["name"] for layer in report(*analyze)["layers"]]
    assert report(*run)["outputs"] == [str(folder / "output_0.npy")]


def test_refusals_are_whole(folder):
    def refusal(model, *flags, status=1):
        onnx.save(model, folder / "m.onnx")
        words = ("compile", folder / "m.onnx", "-o", folder / "m.knap", *flags)
        return printed("knapper", *words, status=status)[1]

    message = refusal(named(NAME, "N,3,H,W"))
    assert f"{SHOWN}/m.onnx: input '{NAME_SHOWN} in'" in message
    assert message.endswith("with a size for each N\n") and message.count("\n") == 1
    message = refusal(named(NAME, operator="Unknown"))
    assert f"supported:\n  node '{NAME_SHOWN} last' (Unknown), opset 13\nExport" in message
    assert f"\n  {NAME_SHOWN} inner  1x2x4x4\n" in message
    assert f"\n  '{SHOWN}': similar to" in refusal(named(NAME), "--output", TYPED)
    assert SHOWN in refusal(named(NAME), "--mean", TYPED, status=2)
    assert SHOWN in refusal(named(NAME), "--color", TYPED, status=2)
    refusal(named(NAME), status=0)
    message = printed("knapper-run", folder / "m.knap", status=1)[1]
    assert message.endswith(f"in order:\n  '{NAME_SHOWN} in' float32 1x3x4x4\n")


def test_an_offered_flag_can_be_pasted(work):
    message = work.compile(named(TYPED, operator="Unknown"), status=1).stderr
    flags = message.splitlines()[-1]
    words = f'"$0" compile model.onnx -o a.knap --target cpu {flags}'
    assert f"{SHOWN} inner" in output_of("bash", "-c", words, BIN / "knapper", cwd=work.folder)


@pytest.mark.parametrize("words", [("knapper", "inspect"), ("knapper-yolov5", "--eval", ".")])
def test_only_proper_utf8_is_shown(words):
    bad = b"\x9b\xff\xc0\x9b\xe0\x82\x9b\xed\xa0\x80\xf4\x90\x80\x80\xe7\x8c"
    escaped = "".join(f"\\x{byte:02x}" for byte in bad)
    message = printed(*words, "é😀" + os.fsdecode(bad), status=1)[1]
    assert message.startswith(f"error: é😀{escaped}: ")


def test_the_app(work, folder):
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    for name in ("scene.jpg", "scene.txt"):
        shutil.copy(DEMO / name, folder)
    label, shown = NAME.replace("\n", ""), NAME_SHOWN.replace(r"\x0a", "")
    (folder / "names").write_bytes(f"{label}\n".encode() * 4)
    app = ("knapper-yolov5", work.blob, "--labels", folder / "names")
    listing = printed(*app, folder / "scene.jpg")[0]
    assert f"{SHOWN}/scene.jpg (" in listing and listing.count(f"\n  {shown}  ") == 8
    assert printed(*app, "--eval", folder)[0].count(f"  {shown}\n") == 4
    line = json.loads(printed(*app, folder / "scene.jpg", "--json")[0])
    assert (line["image"], line["detections"][0]["label"]) == (str(folder / "scene.jpg"), label)
    shutil.copy(DEMO / "scene.txt", folder / os.fsdecode(b"\x9b.png"))
    assert f"{SHOWN}/\\x9b.png: not a picture" in printed(*app, folder, status=1)[1]
