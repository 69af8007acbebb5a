"""A command needs no stderr, and leaves nothing behind when it is killed."""

import fcntl
import os
import signal
import subprocess

import pytest
from support.commands import BIN, DEMO, YOLO_FLAGS, Workspace, command, files_in
from support.vendor_models import CONV, write_dataset


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("detector"))
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    return work.blob


def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: os.close(2),
        lambda: (os.close(0), os.close(2)),
        lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 2),
        lambda: os.dup2(broken_pipe(), 2),
    ],
    ids=["closed", "stdin closed too", "full", "reader left"],
)
def test_messages_that_cannot_be_written(work, detector, spoil):
    dataset = write_dataset(work.folder / "data", 4)
    config = work.folder / "c.yml"
    config.write_text(
        f"models: {{model_file_path: {work.path_of(CONV)}, "
        "subgraphs: {inputs: inner, input_size_list: [1,6,8,12]}}"
    )
    for arguments in ([CONV, "--calibration", dataset], [config]):
        printed, expected = work.compile(*arguments).stdout, work.blob.read_bytes()
        work.blob.unlink()
        assert work.compile(*arguments, preexec_fn=spoil).stdout == printed
        assert work.blob.read_bytes() == expected
    work.compile(CONV, "--output", "nothing", preexec_fn=spoil, status=1)
    work.compile(CONV, "--nothing", preexec_fn=spoil, status=2)
    warned = ("--anchors", ",".join("1" * 18))
    result = command("knapper-yolov5", detector, DEMO / "scene.jpg", *warned, preexec_fn=spoil)
    assert "8 objects" in result.stdout


def test_a_result_that_nobody_reads(work):
    work.compile(CONV)
    expected = work.blob.read_bytes()
    closed = work.compile(CONV, preexec_fn=lambda: os.close(1), status=1)
    assert "cannot write the result" in closed.stderr and work.blob.read_bytes() == expected
    words = [BIN / "knapper", "inspect", work.blob]
    with os.fdopen(broken_pipe(), "w") as pipe:
        result = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize("exists", [False, True])
def test_a_kill_while_writing(work, detector, write_faults, exists):
    model, picture = work.path_of(CONV), work.folder / "out.png"
    for path in (work.blob, picture) if exists else ():
        path.write_text("earlier")
    before = files_in(work.folder)
    killed = {"env": write_faults(KILL_AT="fsync linkat rename"), "status": -signal.SIGKILL}
    work.compile(model, **killed)
    command("knapper-yolov5", detector, DEMO / "scene.jpg", "-o", picture, **killed)
    assert files_in(work.folder) == before


@pytest.mark.parametrize("system", [{}, {"NO_TMPFILE": "1"}])
def test_the_next_write_clears_up_but_spares_a_live_writer(work, write_faults, system):
    work.compile(CONV)
    work.blob.chmod(0o640)
    (work.folder / ".knapper-notes.tmp").write_text("the user's")
    with (work.folder / ".knapper-1.tmp").open("w") as live:
        fcntl.flock(live, fcntl.LOCK_EX)
        before = files_in(work.folder)
        work.compile(CONV, env=write_faults(KILL_AT="rename", **system), status=-signal.SIGKILL)
        assert len(files_in(work.folder)) == len(before) + 1
        work.compile(CONV, env=write_faults(**system))
    assert files_in(work.folder) == before and work.blob.stat().st_mode & 0o777 == 0o640


def test_the_app_without_unnamed_files(tmp_path, detector, write_faults):
    written = []
    for system in ({"NO_TMPFILE": "1"}, {}):
        words = (detector, DEMO / "scene.jpg", "-o", tmp_path / "out.jpg")
        command("knapper-yolov5", *words, env=write_faults(**system))
        written.append(files_in(tmp_path))
    assert written[0] == written[1] and list(written[0]) == [tmp_path / "out.jpg"]
