"""`knapper-yolov5` on pictures that are too large for its limit, or for the memory."""

import resource
import struct
import subprocess
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.commands import BIN, DEMO, SANITIZED, YOLO_FLAGS, Workspace, command

pytestmark = pytest.mark.skipif(SANITIZED, reason="needs a cap on the address space")

LARGE = np.zeros((3000, 4000, 3), np.uint8)
ONE_THREAD = ("--threads", "1")


@pytest.fixture(scope="module")
def blob(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("detector"))
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    return work.blob


@pytest.fixture(scope="module")
def search(blob):
    """Runs the app with so many megabytes more than it has when it starts on a picture."""
    words = [BIN / "knapper-yolov5", blob, "/dev/stdin", *ONE_THREAD]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as app:
        app.stdin.write(bytes(1 << 18))  # more than the pipe holds, so it is reading
        pages = int(Path(f"/proc/{app.pid}/statm").read_text().split()[0])

    def run(megabytes, *arguments, status=1):
        size = pages * resource.getpagesize() + (megabytes << 20)
        options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))}
        return command("knapper-yolov5", blob, *arguments, *ONE_THREAD, status=status, **options)

    return run


def claiming(extension, width, height):
    """A small picture whose header states this size."""
    data = bytearray(cv2.imencode(extension, LARGE[:8, :8])[1])
    if extension == ".png":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif extension == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    else:
        struct.pack_into("<II", data, 18, width, height)
    return data


@pytest.mark.parametrize(
    ("name", "width", "height", "cause"),
    [
        ("a.png", 30000, 30000, "30000x30000, which is past the limit of 134217728 pixels"),
        ("a.jpg", 16384, 8193, "16384x8193, which is past the limit"),
        ("a.bmp", 20000, 20000, "20000x20000, which is past the limit"),
        ("a.png", 60000, 60000, "past the limit of 134217728 pixels"),
        ("a.png", 16384, 8192, "out of memory"),
    ],
)
def test_the_limit_is_checked_on_the_header(search, tmp_path, name, width, height, cause):
    (tmp_path / name).write_bytes(claiming(Path(name).suffix, width, height))
    message = search(64, tmp_path / name).stderr
    assert message.startswith(f"error: {tmp_path / name}: ") and cause in message


def test_a_folder_goes_on_past_such_pictures(search, tmp_path):
    (tmp_path / "a.png").write_bytes(claiming(".png", 30000, 30000))
    (tmp_path / "b.png").write_bytes(claiming(".png", 11000, 11000))
    (tmp_path / "c.jpg").symlink_to(DEMO / "scene.jpg")
    result = search(250, tmp_path)
    assert (
        "a.png: the picture is 30000x30000" in result.stderr
        and "b.png: out of memory" in result.stderr
    )
    assert "8 objects" in result.stdout


def test_memory_that_a_decoder_lacks(search, tmp_path):
    """The 36 MB of pixels fit, but not the coefficients that a progressive JPEG needs too."""
    cv2.imwrite(str(tmp_path / "a.jpg"), LARGE, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])
    assert "a.jpg: out of memory" in search(50, tmp_path / "a.jpg").stderr
    search(200, tmp_path / "a.jpg", status=0)


def test_memory_that_a_video_lacks(search, tmp_path):
    video = tmp_path / "a.mp4"
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter_fourcc(*"mp4v"), 10, (4000, 3000))
    writer.write(LARGE)
    writer.release()
    for megabytes in (12, 40, 70):
        assert "a.mp4: out of memory" in search(megabytes, video).stderr
