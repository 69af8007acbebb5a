"""What the package writes and prints by itself keeps to the commands' rules."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import command, files_in
from support.models import parse
from support.vendor_models import CONV, MEAN, STD, write_dataset


def test_no_output_replaces_an_input(vendor, knapper, tmp_path, capsys):
    model = onnx.ModelProto.FromString(CONV.SerializeToString())
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    write_dataset(Path("data")).rename("data/error_analysis.txt")
    os.link("weights", "hard")
    rknn = vendor.RKNN(verbose_file="log")
    rknn.config([MEAN], [STD], target_platform="RK3588S")
    assert rknn.load_onnx("m.onnx") == 0 and rknn.build(dataset="data/error_analysis.txt") == 0
    before = files_in(tmp_path)
    for path in ("m.onnx", "hard", "new/../weights", "data/pictures/5.png", "log"):
        assert rknn.export_rknn(path) == -1 and "would replace" in capsys.readouterr().err
    assert rknn.accuracy_analysis(["data/pictures/0.png"], "data") == -1
    assert "would replace the input" in capsys.readouterr().err
    with pytest.raises(knapper.Error, match="would replace the input"):
        knapper.compile("m.onnx", "hard")
    log = {tmp_path / "log": b""}
    assert files_in(tmp_path) | log == before | log
    assert rknn.export_rknn("m.rknn") == 0 and rknn.export_rknn("m.rknn") == 0
    assert "rk3588\n" in command("knapper", "inspect", "m.rknn").stdout
    rknn.release()


def test_an_input_whose_name_is_not_utf8_is_protected(vendor, capsys):
    write_dataset(Path("data"))
    odd = "data/pictures/é\udcff\n.png"
    os.rename("data/pictures/0.png", odd)
    onnx.save(CONV, "m.onnx")
    rknn = vendor.RKNN()
    rknn.config([MEAN], [STD])
    assert rknn.load_onnx("m.onnx") == 0 and rknn.build(dataset="data/pictures") == 0
    assert rknn.export_rknn(odd) == -1
    assert r"é\xff\x0a.png: the output would replace the input" in capsys.readouterr().err
    rknn.release()


def test_a_library_that_prints_does_not_spoil_the_error(knapper, work):
    write_dataset(work.folder / "data")
    picture = work.folder / "data/pictures/0.png"
    os.truncate(picture, picture.stat().st_size // 2)
    with (
        pytest.warns(knapper.KnapperWarning, match="libpng"),
        pytest.raises(knapper.Error, match=r"^\S*0.png: it is not a picture.*take it out$"),
    ):
        knapper.compile(work.path_of(CONV), work.blob, calibration=picture.parent, std=255)


def test_a_killed_export(installed, work, write_faults):
    work.compile(CONV)
    before = files_in(work.folder)
    script = (
        "from knapper.rknn import RKNN; r = RKNN(); r.load_rknn('model.knap'); r.export_rknn('a')"
    )

    def export(**faults):
        words = [installed.python, "-c", script]
        return subprocess.run(words, cwd=work.folder, env=write_faults(**faults)).returncode

    assert export(KILL_AT="fsync rename") == -signal.SIGKILL and files_in(work.folder) == before
    assert export(KILL_AT="rename", NO_TMPFILE="1") == -signal.SIGKILL
    assert export(NO_TMPFILE="1") == 0
    assert files_in(work.folder) == before | {work.folder / "a": work.blob.read_bytes()}


def test_a_verbose_compile_needs_no_stderr(knapper, work, monkeypatch, capsys):
    with open("/dev/full", "w") as closed:
        pass
    for stream in (closed, None):
        monkeypatch.setattr(sys, "stderr", stream)
        knapper.compile(work.path_of(CONV), work.blob, target="RK3588s", verbose=True)
    assert work.inspect()["target"] == "rk3588" and capsys.readouterr().out == ""


def test_names_stay_text(knapper, work):
    model = parse("(float[N,2] x) => (float[N,2] y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "a\nwarning: \x1b"
    loaded = knapper.load(knapper.compile(work.path_of(model), work.blob))
    with pytest.raises(ValueError, match=r"input 'a\\nwarning: \\x1b' needs shape"):
        loaded.run(np.zeros(5))
    (work.folder / "\x1b\udc9b").mkdir()
    with pytest.raises(ValueError, match=r"/\\x1b\\x9b is a folder"):
        knapper.compile(work.path_of(model), work.folder / "\x1b\udc9b")
    with pytest.raises(knapper.Error, match=r"^\\x1b\\x0a: cannot open"):
        knapper.load("\x1b\n")
