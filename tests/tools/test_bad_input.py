"""Each mistake gets one message with its cause and the way out, and loses nothing."""

import resource
import shutil
import signal
import subprocess
import zipfile

import numpy as np
import pytest
from support.commands import BIN, DEMO, YOLO_FLAGS, command
from support.vendor_models import CONV

MODEL = DEMO / "shapes.onnx"


def write_checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02.")


@pytest.mark.parametrize(
    ("make", "cause", "way_out"),
    [
        (lambda path: None, "No such file", "check the path"),
        (lambda path: path.mkdir(), "folder", "regular file"),
        (lambda path: path.touch(), "empty", "download"),
        (lambda path: path.write_bytes(MODEL.read_bytes()[:500_000]), "truncated", "download"),
        (lambda path: path.write_bytes(MODEL.read_bytes()[:2]), "truncated", "download"),
        (lambda path: shutil.copy(DEMO / "scene.jpg", path), "not an ONNX model", "export"),
        (lambda path: path.write_text("hello\n"), "not an ONNX model", "export"),
        (lambda path: path.write_text("<!DOCTYPE html>"), "web page", "raw file"),
        (
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
            "Git LFS pointer",
            "git lfs pull",
        ),
        (write_checkpoint, "PyTorch", "export.py"),
    ],
)
def test_a_file_that_is_no_model(work, make, cause, way_out):
    path = work.folder / "m.onnx"
    make(path)
    work.blob.write_text("earlier")
    message = work.refusal(path)
    assert str(path) in message and cause in message and way_out in message
    assert work.blob.read_text() == "earlier"


def test_an_empty_calibration_folder(work):
    (work.folder / "empty").mkdir()
    message = work.refusal(MODEL, "--calibration", work.folder / "empty", *YOLO_FLAGS)
    assert "empty: the folder holds no pictures" in message


@pytest.mark.parametrize("keep", [0, 10, 3000])
def test_an_unreadable_picture_is_named(work, keep):
    (work.folder / "cut.jpg").write_bytes((DEMO / "scene.jpg").read_bytes()[:keep])
    assert "cut.jpg" in work.refusal(MODEL, "--calibration", work.folder, *YOLO_FLAGS)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--input-shape", "images=1x3x320"), "give 4 dimension"),
        (("--input-shape", "image=1x3x320x320"), "the inputs are 'images'"),
        (("--input-shape", "images=1x3x640x640"), "exported again at the new size"),
        (("--mean", "1,2"), "one for each channel"),
        (("--std", "0"), "above 0"),
        (("--precision", "int8"), "add --calibration"),
    ],
)
def test_flags_that_do_not_fit_the_model(work, flags, expected):
    assert expected in work.refusal(MODEL, *flags)


@pytest.mark.parametrize("flags", [("--mean", "a"), ("--input-shape", "x=1xx3"), ("--nope",)])
def test_wrong_usage(work, flags):
    assert flags[0] in work.compile(MODEL, *flags, status=2).stderr


def test_an_input_of_the_wrong_shape(work):
    work.compile(MODEL, *YOLO_FLAGS)
    (path,) = work.save([np.zeros((1, 3, 320, 320), np.float32)])
    message = command("knapper-run", work.blob, path, status=1).stderr
    assert str(path) in message and "1x3x320x320" in message and "uint8 1x320x320x3" in message


@pytest.mark.parametrize(
    ("flag", "first", "second", "status"),
    [
        ("--input-shape", "x=1x3x8x12", "2x3x8x12", 1),
        ("--input-value", "x=1", "x=2", 2),
        ("--input-value", "1", "x=2", 1),
        ("--layer-precision", "y=fp32", "y=fp16", 2),
    ],
)
def test_two_values_for_one_name(work, flag, first, second, status):
    message = work.compile(CONV, flag, first, flag, second, status=status).stderr
    assert f"{flag} is given twice" in message and not work.blob.exists()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("RK3588", "rk3588"), ("rk3588s", "rk3588"), ("Rk3588S", "rk3588"), ("CPU", "cpu")],
)
def test_targets_as_people_type_them(work, typed, meant):
    work.compile(CONV, target=meant)
    expected = work.blob.read_bytes()
    work.compile(CONV, target=typed)
    assert work.blob.read_bytes() == expected
    config = work.folder / "config.yml"
    config.write_text(
        f"models: {{model_file_path: model.onnx, configs: {{target_platform: {typed}}}}}"
    )
    command("knapper", "compile", config, "-o", work.blob)
    assert work.blob.read_bytes() == expected


def test_an_empty_output_name():
    assert "-o" in command("knapper", "compile", MODEL, "-o", "", status=2).stderr


def test_a_failed_write_leaves_the_old_file(work):
    work.blob.write_text("earlier")
    limit = (resource.RLIMIT_FSIZE, (4096, 4096))
    assert "free some space" in work.refusal(MODEL, preexec_fn=lambda: resource.setrlimit(*limit))
    assert [path.read_text() for path in work.folder.iterdir()] == ["earlier"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_compile_leaves_the_old_file(work, stop):
    work.blob.write_text("earlier")
    (work.folder / "many.txt").write_text(f"{DEMO / 'scene.jpg'}\n" * 300)
    arguments = ["compile", MODEL, "-o", work.blob, "--calibration", work.folder / "many.txt"]
    with subprocess.Popen([BIN / "knapper", *arguments], stderr=subprocess.PIPE) as process:
        assert any(b"without --mean" in line for line in process.stderr)  # calibration is starting
        process.send_signal(stop)
    assert process.returncode == -stop and work.blob.read_text() == "earlier"
