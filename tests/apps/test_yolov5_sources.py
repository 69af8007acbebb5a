"""`knapper-yolov5` on folders, videos and cameras."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.commands import BIN, DEMO, YOLO_FLAGS, Workspace, command

SCENE = cv2.resize(cv2.imread(str(DEMO / "scene.jpg")), (320, 240), interpolation=cv2.INTER_AREA)
FRAMES = 12
STEP = 3  # pixels that the scene moves in a frame


@pytest.fixture(scope="module")
def blob(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("detector"))
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    return work.blob


def search(blob, *arguments, **options):
    result = command("knapper-yolov5", blob, *arguments, "--json", **options)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def refusal(blob, *arguments, **options):
    lines, message = search(blob, *arguments, status=1, **options)
    message = re.sub(r"^\d+ frame.*FPS.*\n", "", message)
    assert message.startswith("error: ") and message.count("\n") == 1, message
    return lines, message


def write_video(path, frames=FRAMES):
    codec = cv2.VideoWriter_fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, 10, (320, 240))
    for index in range(frames):
        writer.write(np.roll(SCENE, STEP * (index % FRAMES), axis=1))
    writer.release()
    return path


def read_video(path):
    with open(path, "rb") as file:
        capture = cv2.VideoCapture(f"/proc/self/fd/{file.fileno()}", cv2.CAP_FFMPEG)
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def leftmost_centre(line):
    """Of the objects that have not wrapped around from the right edge."""
    centres = [(hit["box"][0] + hit["box"][2]) / 2 for hit in line["detections"]]
    return min(centre for centre in centres if centre > STEP * FRAMES)


@pytest.mark.parametrize(
    ("source", "output", "jobs"),
    [
        ("in.mp4", "out.MKV", 0),
        ("in.mkv", "a 100%d 目录/c:%03d.avi", 3),
        ("in.avi", "pipe:1.mp4", 2),
    ],
)
def test_every_frame_comes_out_in_order(blob, tmp_path, source, output, jobs):
    name = f"file:%02d 视频{Path(source).suffix}"
    write_video(tmp_path / source).rename(tmp_path / name)
    (tmp_path / output).parent.mkdir(exist_ok=True)
    lines, status = search(blob, name, "-o", output, "--jobs", jobs, cwd=tmp_path)
    assert [(line["image"], line["frame"], line["time"]) for line in lines] == [
        (name, index, index / 10) for index in range(FRAMES)
    ]
    moved = [leftmost_centre(line) - leftmost_centre(lines[0]) for line in lines]
    assert moved == pytest.approx(STEP * np.arange(FRAMES), abs=STEP / 2)
    assert status.startswith(f"{FRAMES} frame(s), ") and status.count("\n") == 1
    assert status.endswith(f" FPS, {max(jobs, 1)} in flight on the CPU\n")

    drawn = read_video(tmp_path / output)
    assert len(drawn) == FRAMES
    assert drawn[-1][:3, :40].mean() > 200, "the white caption"
    for index, frame in enumerate(drawn):
        errors = [cv2.norm(frame, np.roll(SCENE, STEP * n, axis=1)) for n in range(FRAMES)]
        assert np.argmin(errors) == index
    assert not list(tmp_path.rglob("unfinished*"))


def test_a_phones_upright_video_is_turned(blob, tmp_path):
    """The track's matrix says to turn it a quarter clockwise."""
    video = bytearray(write_video(tmp_path / "in.mp4", 2).read_bytes())
    matrix = video.index(b"tkhd") + 44
    video[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "in.mp4").write_bytes(video)
    search(blob, tmp_path / "in.mp4", "-o", tmp_path / "out.avi")
    frame = read_video(tmp_path / "out.avi")[0]
    assert cv2.norm(frame, np.rot90(SCENE, -1)) < cv2.norm(frame, np.rot90(SCENE, 1))


@pytest.mark.parametrize("name", ["in.avi", "in.mkv", "in.mp4"])
def test_a_truncated_video_is_reported_and_its_start_kept(blob, tmp_path, name):
    video = write_video(tmp_path / name)
    os.truncate(video, video.stat().st_size * 2 // 3)
    lines, message = refusal(blob, video, "-o", tmp_path / "out.mp4")
    assert f"{video}: " in message and "cut short" in message
    if name == "in.mp4":  # its index was at the end
        assert not lines and not (tmp_path / "out.mp4").exists()
    else:
        assert 0 < len(lines) == len(read_video(tmp_path / "out.mp4")) < FRAMES


@pytest.mark.parametrize("stated_rate", [2, 50])
def test_a_video_whose_stated_frame_count_is_wrong(blob, tmp_path, stated_rate):
    """As when the rate varies: Matroska has no count, so OpenCV multiplies rate and duration."""
    video = write_video(tmp_path / "in.mkv", 2 * FRAMES)
    frame_duration = b"\x23\xe3\x83\x84" + struct.pack(">I", 10**8)
    start, end = video.read_bytes().split(frame_duration)
    video.write_bytes(start + frame_duration[:4] + struct.pack(">I", 10**9 // stated_rate) + end)
    assert len(search(blob, video)[0]) == 2 * FRAMES
    os.truncate(video, video.stat().st_size // 3)
    assert "cut short" in refusal(blob, video)[1]


@pytest.mark.parametrize("name", ["in.avi", "in.mkv", "in.mp4"])
def test_a_hole_in_a_video_is_reported(blob, tmp_path, name):
    video = bytearray(write_video(tmp_path / name, 3 * FRAMES).read_bytes())
    third = len(video) // 3
    video[third : 2 * third] = bytes(third)
    (tmp_path / name).write_bytes(video)
    assert "the video is damaged" in refusal(blob, tmp_path / name)[1]


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))


@pytest.mark.parametrize("output", ["out.avi", "out.mkv", "out.mp4", "out.png"])
def test_a_failed_write_is_reported_and_leaves_the_old_file(blob, tmp_path, output):
    video = write_video(tmp_path / "in.avi", 3)
    source = DEMO / "scene.jpg" if output == "out.png" else video
    (tmp_path / output).write_text("old")
    message = refusal(blob, source, "-o", tmp_path / output, preexec_fn=limit_file_size)[1]
    assert f"{output}: " in message
    assert (tmp_path / output).read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.avi", output]


def test_bad_sources_and_outputs_are_refused_before_any_work(blob, tmp_path):
    write_video(tmp_path / "in.avi", 2)
    (tmp_path / "pictures/in").mkdir(parents=True)
    for name in ("pictures/a.jpg", "pictures/in/a.jpg"):
        shutil.copy(DEMO / "scene.jpg", tmp_path / name)
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("FFmpeg can play text as a video.\n" * 99)
    (tmp_path / "link.avi").symlink_to("in.avi")
    (tmp_path / "model.avi").symlink_to(blob)
    os.mkfifo(tmp_path / "pipe.mp4")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
    for arguments, cause in [
        (["in%d.avi"], "in%d.avi: No such file"),
        (["notes.txt"], "notes.txt: not a picture or a video"),
        (["empty.mp4"], "empty.mp4: not a picture or a video"),
        (["empty"], "empty: it holds no pictures"),
        (["9999"], "/dev/video9999: there is no such camera"),
        (["/dev/video9999"], "/dev/video9999: there is no such camera"),
        (["/dev/null"], "/dev/null: not a camera"),
        (["in.avi", "-o", "out.jpg"], "out.jpg: the extension names no video format"),
        (["in.avi", "-o", "missing/out.mp4"], "missing/out.mp4: cannot write it (No such file"),
        (["in.avi", "-o", "pipe.mp4"], "pipe.mp4: it is not a regular file"),
        (["in.avi", "-o", "link.avi"], "would replace the input"),
        (["in.avi", "-o", "model.avi"], "would replace the input"),
        (["pictures/a.jpg", "-o", "./pictures/a.jpg"], "would replace the input"),
        (["pictures", "-o", "pictures/"], "would replace the input"),
        (["pictures", "-o", "pictures/in"], "would replace the input"),
        (["pictures", "-o", "out.mp4"], "-o names a folder"),
        (["pictures", "-o", "notes.txt"], "-o names a folder"),
    ]:
        lines, message = refusal(blob, *arguments, cwd=tmp_path)
        assert cause in message and not lines
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "reader leaves"])
def test_a_stopped_run_finishes_its_video(blob, tmp_path, ending):
    """The video's results are more than the pipe holds, so it can't end before it is stopped."""
    video, output = write_video(tmp_path / "in.avi", 60), tmp_path / "out.mp4"
    words = [BIN / "knapper-yolov5", blob, video, "-o", output, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096, "bufsize": 0}
    with subprocess.Popen(words, **pipes) as app:
        app.stdout.readline()
        if ending == "reader leaves":
            app.stdout.close()
            assert app.wait() == 1 and b"Broken pipe" in app.stderr.read()
            assert 1 < len(read_video(output)) < 60
            return
        app.send_signal(ending)
        frames = 1 + app.stdout.read().count(b"\n")
        assert app.wait() == -ending
        assert f"stopped after {frames} frame(s)".encode() in app.stderr.read()
    assert len(read_video(output)) == frames < 60


def test_a_terminal_shows_the_rate_as_it_goes(blob, tmp_path):
    screen, terminal = pty.openpty()
    words = [BIN / "knapper-yolov5", blob, write_video(tmp_path / "in.avi", 2)]
    result = subprocess.run(words, stdout=subprocess.PIPE, stderr=terminal, text=True, check=True)
    os.close(terminal)
    assert os.read(screen, 999).startswith(b"\r1 frame(s), ")
    os.close(screen)
    assert "in.avi, frame 1 (320x240): " in result.stdout


def with_exif_orientation(jpeg, orientation):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


def own_lines(stderr):
    """OpenCV has no setting that quietens libpng."""
    return [line for line in stderr.splitlines() if not line.startswith("libpng ")]


def test_a_folder_as_people_keep_it(blob, tmp_path):
    def encode(extension, pixels):
        return cv2.imencode(extension, pixels)[1].tobytes()

    png, grey = encode(".png", SCENE), cv2.cvtColor(SCENE, cv2.COLOR_BGR2GRAY)
    pictures = {
        "1 plain.PNG": png,
        "2 alpha.png": encode(".png", cv2.cvtColor(SCENE, cv2.COLOR_BGR2BGRA)),
        "3 deep.png": encode(".png", SCENE.astype(np.uint16) * 257),
        "4 deep.TIF": encode(".tif", SCENE.astype(np.uint16) * 257),
        "9 libpng warns.png": png[:33] + b"\0\0\0\1tEXta\0\0\0\0" + png[33:],
        "10 %d:grey.png": encode(".png", grey),
        "11 grey as colour.bmp": encode(".bmp", cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)),
        "照片/turned.JPG": with_exif_orientation(encode(".jpg", np.rot90(SCENE)), 6),
        "照片/web.webp": encode(".webp", SCENE),
    }
    strays = ["._1 plain.PNG", ".DS_Store", "Thumbs.db", "1 plain.txt", ".cache/a.jpg"]
    for name, contents in (pictures | dict.fromkeys(strays, b"stray")).items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(contents)
    lines, status = search(blob, "in/", "-o", "new/out", "--jobs", 2, cwd=tmp_path)
    assert [line["image"] for line in lines] == [f"in/{name}" for name in pictures]
    assert len(own_lines(status)) == 1
    found = [line["detections"] for line in lines]
    assert len(found[0]) == 8 and found[1:5] == [found[0]] * 4 and found[5] == found[6] != []
    assert found[8] == found[0]
    assert leftmost_centre(lines[7]) == pytest.approx(leftmost_centre(lines[0]), abs=2)
    for name in pictures:
        drawn = cv2.imdecode(np.fromfile(tmp_path / "new/out" / name, np.uint8), cv2.IMREAD_COLOR)
        assert drawn.shape == SCENE.shape and cv2.norm(drawn, SCENE, cv2.NORM_INF) > 100

    (tmp_path / "in/2 alpha.png").write_bytes(png[:999])
    lines, message = search(blob, "in", cwd=tmp_path, status=1)
    warning, _, error = own_lines(message)
    assert len(lines) == len(pictures) - 1
    assert warning.startswith("warning: in/2 alpha.png: not a picture")
    assert error.startswith("error: in: 1 of its pictures could not be read")


def test_names_come_from_the_model_unless_they_are_given(blob, tmp_path):
    def names(*flags):
        line = search(blob, DEMO / "scene.jpg", *flags)[0][0]
        return {hit["class"]: hit["label"] for hit in line["detections"]}

    assert names() == dict(enumerate(["circle", "square", "triangle", "star"]))
    labels = tmp_path / "labels.txt"
    labels.write_text("圆\n方\n三角\n星\n", encoding="utf-8")
    assert names("--labels", labels)[3] == "星"
    labels.write_text("one\ntwo\n")
    message = refusal(blob, DEMO / "scene.jpg", "--labels", labels)[1]
    assert "--labels names 2 class(es) but it gives 4" in message
