"""`knapper replay` on command words that other projects wrote, and on bad job folders."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from support.commands import ROOT, command
from support.job_words import captured_words, write_job

TYPES = {"int8": "<i1", "fp16": "<f2", "int32": "<i4"}
TIES = ("even", "away")


def replay(job, folder, *flags, **options):
    return command("knapper", "replay", job, "-o", folder / "out.bin", *flags, **options)


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("generator", ["mesa", "iree", "notes"])
def test_jobs_of_other_generators(data, tmp_path, generator, ties):
    jobs = sorted((data / "hardware" / "jobs").glob(f"{generator}-*"))
    assert jobs
    for job in jobs:
        assert "values match" in replay(job, tmp_path, "--ties", ties, "--check").stdout
        output = json.loads((job / "job.json").read_text())["output"]
        dtype = np.dtype(TYPES[output["type"]])
        mask = np.fromfile(job / output["mask"], np.uint8)[:: dtype.itemsize] != 0
        got, wanted = (
            np.fromfile(path, dtype)[mask].astype(float)
            for path in (tmp_path / "out.bin", job / output["expected"])
        )
        assert np.abs(got - wanted).max() <= output["tolerance"], job.name


@pytest.mark.parametrize("ties", TIES)
def test_more_jobs_of_other_generators(data, tmp_path, ties):
    jobs = [path.parent for path in (data / "hardware" / "jobs-more").glob("*/job.json")]
    assert len(jobs) >= 10
    for job in jobs:
        assert "values match" in replay(job, tmp_path, "--ties", ties, "--check").stdout


def test_the_lut_fault_is_refused_unless_the_job_masks_it(data, tmp_path):
    job = shutil.copytree(data / "hardware/jobs/notes-fp16-conv3x3-c32-k48-silu", tmp_path / "job")
    assert "warning: task 0: the fp16 LUT fault" in replay(job, tmp_path).stderr
    (job / "mask.bin").write_bytes(b"\1" * (job / "mask.bin").stat().st_size)
    assert "the fp16 LUT fault" in replay(job, tmp_path, status=1).stderr


@pytest.mark.parametrize("pointer", [0x30, 0x3E])
def test_register_pointers_may_be_reset(work, tmp_path, pointer):
    work.blob = ROOT / "tests/compatibility/0.1/rk3588.knap"
    inputs = sorted(work.blob.parent.glob("input_*.npy"))
    command("knapper-run", work.blob, *inputs, "--device=sim", "--dump-jobs", tmp_path / "jobs")
    for job in (tmp_path / "jobs").iterdir():
        path = job / json.loads((job / "job.json").read_text())["buffers"][-1]["file"]
        words = np.fromfile(path, "<u2").reshape(-1, 4)
        pointers = np.isin(words[:, 0], [0x4004, 0x5004, 0x6004, 0x7004])
        assert pointers.any()
        words[pointers, 1] = pointer
        words.tofile(path)
        assert "values match" in replay(job, tmp_path, "--check").stdout


@pytest.mark.parametrize("ties", TIES)
def test_output_of_a_real_chip(data, tmp_path, ties):
    capture = data / "hardware" / "captures" / "mesa-int8-depthwise3x3-c64"
    layer = json.loads((capture / "layer.json").read_text())
    buffers = {
        int(address, 16): bytes.fromhex((capture / name).read_text())
        for name, address in layer["buffers"].items()
    }
    output = int(layer["buffers"]["output.hex"], 16)
    wanted = buffers[output]
    write_job(
        tmp_path,
        buffers | {output: len(wanted), 0x100000: captured_words(capture).tobytes()},
        [{"address": 0x100000, "words": layer["tasks"][0]["words"]}],
        {"address": output, "size": len(wanted)},
    )
    assert "warning: task 0: erratum W6" in replay(tmp_path, tmp_path, "--ties", ties).stderr
    assert (tmp_path / "out.bin").read_bytes() == wanted
    assert "error:" in replay(tmp_path, tmp_path, "--strict", status=1).stderr


def test_vendor_words_are_accepted(data, tmp_path):
    captures = sorted((data / "hardware" / "captures").glob("vendor-fp16-*"))
    assert captures
    for capture in captures:
        tasks = json.loads((capture / "layer.json").read_text())["tasks"]
        write_job(
            tmp_path,
            {0: captured_words(capture).tobytes(), 0xFF000000: 1 << 24},
            [{"address": 8 * task["first_word"], "words": task["words"]} for task in tasks],
            {"address": 0xFF000000, "size": 16},
        )
        assert replay(tmp_path, tmp_path, "--strict").stderr == ""


@pytest.mark.parametrize("chip", ["rk3588", "rk3576", "rk3568"])
def test_register_table_matches_the_reference(data, chip):
    ours = set()
    for entry in (
        (ROOT / f"runtime/npu/chips/{chip}/registers.def").read_text().split("KNAP_REGISTER(")[1:]
    ):
        block, name, offset = (part.strip() for part in entry.split(",")[:3])
        for field in re.findall(r"KNAP_FIELD\((\w+), (\d+), (\d+)\)", entry):
            ours.add((block.upper(), name, offset, *field))
    with open(data / "hardware" / f"{chip}-registers.tsv") as table:
        reference = {tuple(row) for row in list(csv.reader(table, delimiter="\t"))[1:]}
    assert ours <= reference
    # The rest is for the kernel driver alone.
    for block, name, *_ in reference - ours:
        assert block in ("PC", "DDMA", "SDMA", "GLOBAL") or name in ("S_STATUS", "OPERATION_ENABLE")


def test_difference_is_reported(data, tmp_path):
    job = min((data / "hardware" / "jobs").glob("mesa-*"))
    for path in job.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    expected = tmp_path / "expected.bin"
    expected.write_bytes(bytes(expected.stat().st_size))
    assert "values differ" in replay(tmp_path, tmp_path).stdout
    assert "not the expected one" in replay(tmp_path, tmp_path, "--check", status=1).stderr
    expected.unlink()
    assert "no expected output" in replay(tmp_path, tmp_path).stdout
    assert "no expected output" in replay(tmp_path, tmp_path, "--check", status=1).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "cannot open it"),
        ("{", "no JSON object"),
        ({"tasks": []}, '"tasks" must be a list'),
        ({"tasks": [7]}, '"address" is missing'),
        ({"tasks": [{"address": -1, "words": 4}]}, '"address" must be a whole number'),
        ({"tasks": [{"address": 0, "words": 0}]}, "not 0"),
        ({"tasks": [{"address": 0, "words": 10}]}, "outside a buffer"),
        ({"buffers": [{"address": 0, "size": 64, "file": "gone.bin"}]}, "gone.bin: cannot open"),
        ({"buffers": [{"address": 0, "size": 64, "file": "../a.bin"}]}, "in the job's folder"),
        ({"buffers": [{"address": 0, "size": 1, "file": "job.json"}]}, 'but "size" is 1'),
        ({"buffers": [{"address": 0, "size": 64}, {"address": 48, "size": 64}]}, "overlap"),
        ({"buffers": [{"address": 2**32 - 16, "size": 64}]}, "past 4 GiB"),
        ({"output": {"address": 0, "size": 65}}, "the job's output"),
        ({"output": {"address": 0, "size": 16, "type": "int4"}}, '"type" must be'),
        ({}, "task 0: its words do not end in a start word"),
    ],
)
def test_bad_job_folder(tmp_path, change, message):
    job = {
        "buffers": [{"address": 0, "size": 64}],
        "tasks": [{"address": 0, "words": 4}],
        "output": {"address": 0, "size": 16},
    }
    if change is not None:
        text = change if isinstance(change, str) else json.dumps(job | change)
        (tmp_path / "job.json").write_text(text)
    result = replay(tmp_path, tmp_path, status=1)
    assert result.stderr.count("error:") == 1 and message in result.stderr
    assert str(tmp_path) in result.stderr
    assert result.stdout == "" and not (tmp_path / "out.bin").exists()
