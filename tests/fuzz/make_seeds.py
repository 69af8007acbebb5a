"""Seeds for the blob, .npy and simulator fuzzers: `python -m fuzz.make_seeds DIR` in tests/."""

import itertools
import json
import re
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from support.commands import ROOT, Workspace, command
from support.models import parse, random

from support import networks, node_cases

MAX_SEED_BYTES = 48_000
BUFFERS = 8  # as in simulator_fuzzer.cpp
CASES_PER_OPERATOR = 2


def operators_in(blob):
    """The numbers, in the schema's `Op` union, of a blob's steps."""
    program = blob[64:]

    def number(kind, at):
        return struct.unpack_from(kind, program, at)[0]

    def follow(at):
        return at + number("<I", at)

    def field(table, index):
        return table + number("<H", table - number("<i", table) + 4 + 2 * index)

    steps = follow(field(follow(0), 6))
    return {program[field(follow(steps + 4 + 4 * i), 1)] for i in range(number("<I", steps))}


def node_test_blobs(work):
    """Two for each ONNX operator, from those that need no fixed input."""
    cases = {}
    for name, fixed in node_cases.passing().items():
        path = node_cases.FOLDER / name / "model.onnx"
        if not fixed and "expanded" not in name:
            cases.setdefault(onnx.load(path).graph.node[0].op_type, []).append(path)
    for paths in cases.values():
        for path in paths[:: -(-len(paths) // CASES_PER_OPERATOR)]:
            work.compile(path)
            yield


def convolutions():
    """The forms that take their own way through the driver or the encoder."""
    for shape, weights, attributes in [
        ("1,16,16,16", (16, 16, 3, 3), "pads=[1,1,1,1]"),
        ("2,20,3,5", (36, 5, 2, 1), "group=4, dilations=[2,1]"),
        ("1,24,5,5", (24, 1, 5, 5), "group=24, pads=[2,2,2,2], strides=[2,2]"),
        ("1,40,3,3", (34, 40, 1, 1), "group=1"),
    ]:
        text = f"""(float[{shape}] x) => (float[?,?,?,?] y) {{
            c = Conv<{attributes}>(x, w)  y = HardSwish(c) }}"""
        yield (
            parse(text, 14, w=random(*weights, scale=0.2)),
            [random(*json.loads(f"[{shape}]"))],
            (),
        )


def network_blobs(work):
    backbone = networks.network(8, tail=False), [networks.pixels(8, 0)], networks.IMAGE_FLAGS
    for model, sample, flags in [backbone, *convolutions()]:
        int8 = (*work.calibration([sample]), "--quick")
        for target, precision in itertools.product(["cpu", "rk3588"], [int8, ()]):
            work.compile(model, *flags, *precision, target=target)
            yield
    work.compile(networks.network(8))
    yield
    expand = "(float[3,1] x) => (float[2,3,4] y) { y = Expand(x, size) }"
    work.compile(parse(expand, size=np.int64([2, 3, 4])), "--no-optimize")
    yield


def job_seed(folder):
    job = json.loads((folder / "job.json").read_text())
    *buffers, commands = job["buffers"]
    pairs = b"".join(struct.pack("<II", each["address"], each["size"]) for each in buffers)
    return pairs.ljust(8 * BUFFERS, b"\0") + (folder / commands["file"]).read_bytes()


def write_blob_and_job_seeds(work, blobs, jobs):
    operators = set()
    for index, _ in enumerate(itertools.chain(network_blobs(work), node_test_blobs(work))):
        blob = work.blob.read_bytes()
        if len(blob) > MAX_SEED_BYTES:
            continue
        (blobs / f"{index}.knap").write_bytes(blob)
        operators |= operators_in(blob)
        if b"rk3588" not in blob:
            continue
        dumped = work.folder / f"jobs{index}"
        command("knapper-run", work.blob, "--device", "sim", "--dump-jobs", dumped)
        for folder in dumped.glob("*"):
            (jobs / f"{index}-{folder.name}").write_bytes(job_seed(folder))
    schema = (ROOT / "runtime" / "format" / "model.fbs").read_text()
    names = re.findall(r"\w+", re.search(r"union Op {(.*?)}", schema, re.DOTALL)[1])
    missing = [name for number, name in enumerate(names, 1) if number not in operators]
    assert not missing, f"no seed has {missing}"


def write_json_seed(jobs):
    output = {"address": 0, "size": 64, "expected": "a.bin", "mask": "a.bin", "type": "fp16"}
    job = {
        "buffers": [{"address": 0, "size": 64, "file": "a.bin"}],
        "tasks": [{"address": 0, "words": 8}],
        "output": output | {"tolerance": 0.5},
        "layer": "a",
    }
    (jobs / "job.json").write_text(json.dumps(job))


def write_npy_seeds(folder):
    codes = [
        "|b1",
        "|u1",
        "|i1",
        "<i2",
        ">u2",
        ">i4",
        "<u4",
        "<i8",
        ">u8",
        "<f2",
        ">f4",
        "<f8",
        "c8",
    ]
    shapes = itertools.cycle([(2, 3), (), (2, 1, 3, 2), (0, 3), (17,)])
    for index, (code, order) in enumerate(itertools.product(codes, "CF")):
        shape = next(shapes)
        array = np.arange(np.prod(shape)).reshape(shape).astype(code, order=order)
        with open(folder / f"{index}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (1 + index % 3, 0))


def main(root):
    blobs, arrays, jobs = (Path(root) / name for name in ("blob", "npy", "simulator"))
    for folder in (blobs, arrays, jobs):
        folder.mkdir(parents=True, exist_ok=True)
    write_npy_seeds(arrays)
    write_json_seed(jobs)
    with tempfile.TemporaryDirectory() as scratch:
        write_blob_and_job_seeds(Workspace(Path(scratch)), blobs, jobs)


if __name__ == "__main__":
    main(*sys.argv[1:])
