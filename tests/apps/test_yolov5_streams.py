"""GStreamer pipelines and network cameras, each only by its flag."""

import json
import signal
import socket
import subprocess

import pytest
from support.commands import BIN, DEMO, ROOT, YOLO_FLAGS, command


@pytest.fixture
def blob(work):
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    return work.blob


def test_a_pipeline_gives_every_frame(blob):
    pipeline = "videotestsrc num-buffers=7 ! video/x-raw,format=NV12,width=320,height=180"
    lines = command("knapper-yolov5", blob, "--gstreamer", pipeline, "--json").stdout.splitlines()
    assert [(line["frame"], line["width"]) for line in map(json.loads, lines)] == [
        (n, 320) for n in range(7)
    ]
    assert "No such file" in command("knapper-yolov5", blob, pipeline, status=1).stderr
    assert (
        "did not start"
        in command("knapper-yolov5", blob, "--gstreamer=nothing", status=1, timeout=60).stderr
    )


def test_a_network_camera_runs_until_it_is_interrupted(blob):
    words = ["/usr/bin/python3", "-I", ROOT / "tests/support/rtsp_server.py"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            host = f"127.0.0.1:{int(server.stdout.readline())}"
            words = [
                BIN / "knapper-yolov5",
                blob,
                "--json",
                "--rtsp",
                f"rtsp://me:secret@{host}/camera",
            ]
            with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as app:
                lines = [app.stdout.readline() for _ in range(3)]
                app.send_signal(signal.SIGINT)
                app.communicate()
        finally:
            server.kill()
    assert app.returncode == 0
    assert {(line["image"], line["width"]) for line in map(json.loads, lines)} == {
        (f"rtsp://{host}", 160)
    }


def test_a_camera_that_does_not_answer_is_named_without_its_password(blob):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"rtsp://me:secret@127.0.0.1:{closed.getsockname()[1]}/a?password=secret"
        said = command("knapper-yolov5", blob, "--rtsp", address, status=1).stderr
    assert "gives no video" in said and "secret" not in said
    assert "rtsp://" in command("knapper-yolov5", blob, "--rtsp=file:a", status=2).stderr
