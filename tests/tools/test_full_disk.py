"""A write that fails is an error, and leaves no half-written file."""

import resource
import subprocess

import numpy as np
import pytest
from support.commands import BIN, ROOT, command, files_in
from support.networks import IMAGE_FLAGS

KEPT = ROOT / "tests" / "compatibility" / "0.1"
MODEL, BLOB = KEPT / "model.onnx", KEPT / "rk3588.knap"
INPUTS = (KEPT / "input_0.npy", KEPT / "input_1.npy")
CALIBRATED = (MODEL, *IMAGE_FLAGS, "--calibration", "samples.txt", "--quick")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    command("knapper-run", BLOB, "--device", "sim", "--dump-jobs", folder)
    return min(folder.iterdir())


def prepare(folder, job):
    (folder / "samples.txt").write_text(" ".join(path.name for path in INPUTS))
    for path in INPUTS:
        np.save(folder / path.name, np.load(path))
    (folder / "job").symlink_to(job)


@pytest.mark.parametrize(
    "words",
    [
        ("knapper", "compile", *CALIBRATED, "-o", "a.knap", "--save-ranges", "old"),
        ("knapper", "simplify", MODEL, "-o", "old"),
        ("knapper", "analyze", *CALIBRATED, "--html", "old"),
        ("knapper", "replay", "job", "-o", "old"),
        ("knapper-run", BLOB, *INPUTS),
        ("knapper-run", BLOB, "--device", "sim", "--dump-jobs", "jobs"),
    ],
)
def test_a_file_that_does_not_fit(tmp_path, job, words):
    prepare(tmp_path, job)
    for name in ("old", "old.weights", "output_0.npy"):
        (tmp_path / name).write_text("earlier")
    before = files_in(tmp_path)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    message = command(*words, status=1, cwd=tmp_path, preexec_fn=limit).stderr
    assert message.count("error:") == 1 and "free some space" in message
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    "words",
    [
        ("knapper", "--help"),
        ("knapper", "--version"),
        ("knapper", "inspect", BLOB),
        ("knapper", "inspect", MODEL, "--json"),
        ("knapper", "analyze", *CALIBRATED),
        ("knapper", "compile", MODEL, "-o", "a.knap"),
        ("knapper-run", "--help"),
        ("knapper-run", "--selftest", "--device", "sim"),
        ("knapper-run", BLOB, "--bench", "1"),
    ],
)
def test_a_result_that_cannot_be_printed(tmp_path, job, words):
    prepare(tmp_path, job)
    with open("/dev/full", "w") as full:
        options = {"stdout": full, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
        result = subprocess.run([BIN / words[0], *words[1:]], **options)
    assert result.returncode == 1 and "cannot write the result (No space" in result.stderr
