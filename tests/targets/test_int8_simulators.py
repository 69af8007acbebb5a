"""The RK3576's and the RK3568's simulators and encoders, against other projects' words."""

import csv

import numpy as np
import pytest
from support.commands import command
from support.job_words import WORD, Job, captured_words, registers_of, write_job
from support.models import random
from support.npu_patterns import Network

DIRECT, IMAGE = "rk3576/notes-int8-conv1x1-c80-k40", "rk3576/notes-int8-conv3x3s2-image-c3-k32"
SILU, POOL = "rk3576/notes-int8-conv3x3-c32-k48-silu", "rk3576/notes-int8-maxpool3x3s2-c24"
SMALL, CHAIN = (
    "rk3568/iav-int8-conv3x3-c48-k44-perchannel",
    "rk3568/iav-int8-chain-conv-maxpool5x5-concat-conv",
)
DEPTHWISE, UPSAMPLE = "rk3568/iav-int8-depthwise3x3-c96", "rk3568/iav-int8-upsample-c24"
TAIL = np.array([0, 0x0101000000000014, 0x0041000000000000, 0x00810000001D0008], "<u8").tobytes()


def replay(job, folder, *flags, **options):
    return command("knapper", "replay", job, "-o", folder / "out.bin", *flags, **options)


@pytest.mark.parametrize("ties", ["even", "away"])
@pytest.mark.parametrize(("chip", "count"), [("rk3576", 11), ("rk3568", 9)])
def test_jobs_of_other_generators(data, tmp_path, chip, count, ties):
    jobs = [path.parent for path in (data / f"hardware/jobs-{chip}").glob("*/job.json")]
    assert len(jobs) >= count
    for job in jobs:
        assert "values match" in replay(job, tmp_path, "--ties", ties, "--check").stdout


def zero_a_multiplier(job):
    job.memory(dict(registers_of(job.words()))[0x5020] + 48, "<i2", 1)[0] = 0


def move_the_pool_away(job):
    (job.folder / "pool.bin").write_bytes(job.words(1).tobytes())
    job.json["buffers"].append({"address": 1 << 30, "size": 4096, "file": "pool.bin"})
    job.json["tasks"][1]["address"] = 1 << 30
    job.set({0x10: 1 << 30})
    job.save()


def setting(values, task=0):
    return lambda job: job.set(values, task)


# B10 needs a kick, and is in tests/runtime/npu_chips_test.cpp.
FAULTS = [
    ("A1", DIRECT, setting({0x4004: 0xF})),
    ("A1", DIRECT, lambda job: job.move(0x1060, 0x1184)),
    ("A1", POOL, setting({0x8: 0x1D})),
    ("A2", DIRECT, setting({0x501C: 0xE})),
    ("A2", DIRECT, setting({0x4050: 0x125})),
    ("A3", DIRECT, zero_a_multiplier),
    ("A4", IMAGE, setting({0x1080: 0x001})),
    ("A4", IMAGE, setting({0x100C: 0x20008006})),
    ("A5", IMAGE, setting({0x301C: 0x4001E})),
    ("A6", DIRECT, setting({0x1040: 0x0800_0000})),
    ("A7", DIRECT, setting({0x5024: 0})),
    ("A8", DIRECT, setting({0x107C: 79})),
    ("A9", DIRECT, setting({0x102C: 0x2000_0000})),
    ("A10", SILU, setting({0x4060: 0x20}, 1)),
    ("A11", POOL, setting({0x600C: 129, 0x700C: 129, 0x6018: 64})),
    ("A12", POOL, setting({0x6024: 0x18})),
    ("A13", DIRECT, setting({0x4010: 4 << 29})),
    ("A13", DIRECT, lambda job: job.move(0x5064, 0x5068)),
    ("A14", DIRECT, setting({0x1004: 0x1000_000E})),
    ("B1", SMALL, lambda job: job.move(0x3014, 0x3018)),
    ("B1", SMALL, setting({0x3014: 63})),
    ("B2", SMALL, setting({0x1078: 0x71C07})),
    ("B3", SMALL, setting({0x5024: 0x2E})),
    ("B4", SMALL, setting({0x1010: 0x40})),
    ("B5", DEPTHWISE, setting({0x3014: 15, 0x403C: 0xF000F})),
    ("B6", SMALL, setting({0x1020: 2048 << 16 | 7})),
    ("B6", SMALL, setting({0x1020: 10 << 16 | 70, 0x1084: 10 << 16 | 70})),
    ("B7", SMALL, setting({0x1080: 70})),
    ("B7", SMALL, setting({0x4024: 70 * 8})),
    ("B8", CHAIN, setting({0x6040: 0x0022}, 1)),
    ("B8", CHAIN, move_the_pool_away),
    ("B8", UPSAMPLE, setting({0x4034: 13})),
    ("B9", UPSAMPLE, setting({0x5044: 0xC011})),
]


@pytest.mark.parametrize(("fault", "name", "damage"), FAULTS)
def test_faults_are_refused(data, tmp_path, fault, name, damage):
    job = Job.copy(data / f"hardware/jobs-{name}", tmp_path / "job")
    damage(job)
    assert f"fault {fault}:" in replay(job.folder, tmp_path, status=1).stderr


def test_the_chip_decides_what_words_mean(data, tmp_path):
    job = Job.copy(data / "hardware/jobs/mesa-int8-conv1x1-c80-k40", tmp_path / "job")
    for chip, message in [("rk3576", "fault A"), ("rk3566", "fault B1"), ("z80", "no simulator")]:
        job.json["chip"] = chip
        job.save()
        assert message in replay(job.folder, tmp_path, status=1).stderr


def own_tasks(work, chip, shape, build):
    """The registers of each task that the compiler gives the layers of `build`."""
    network = Network()
    network.channels["x"] = shape[1]
    x = random(*shape)
    flags = (*work.calibration([[x]]), "--quick", "--pure-int8")
    work.compile(network.model(build(network), shape), *flags, target=chip)
    work.run([x], "--device=sim", "--dump-jobs", work.folder / "jobs")
    jobs = [Job(folder) for folder in sorted((work.folder / "jobs").iterdir())]
    return [registers_of(job.words(i)) for job in jobs for i in range(len(job.json["tasks"]))]


def without(registers, offsets):
    return [(offset, None if offset in offsets else value) for offset, value in registers]


# Addresses, and what follows from the scales.
RK3576_OWN = {0x1084, 0x1088, 0x1110, 0x4018, 0x5020, 0x5024, 0x40AC, 0x40B0, 0x40B4}


def test_the_rk3576s_words_are_the_vendors(data, work):
    def build(n):
        form = "Conv<strides=[2,2], pads=[1,1,2,2]>"
        return n.node(form, "x", n.noise(128, 16, 5, 5), channels=128)

    (ours,) = own_tasks(work, "rk3576", (1, 16, 80, 80), build)
    theirs = registers_of(
        captured_words(data / "hardware/captures-rk3576/vendor-int8-conv5x5s2-c16-k128")[:143]
    )
    assert without(ours, RK3576_OWN) == without(theirs, RK3576_OWN)


def test_the_rk3568s_upsampling_is_the_vendors(data, work):
    def build(n):
        return n.conv(n.resize(n.conv("x", 16), 2, 'mode="nearest"'), 64, 3)

    tasks = [task for task in own_tasks(work, "rk3568", (1, 64, 10, 10), build) if len(task) == 69]
    theirs = registers_of(captured_words(data / "hardware/captures-rk3568/vendor-upsample-10x10"))
    assert [without(task, {0x4020, 0x5018}) for task in tasks] == [
        without(theirs, {0x4020, 0x5018})
    ] * 2


def test_the_rk3568s_words_are_those_of_a_tested_generator(data, work, tmp_path):
    (ours,) = own_tasks(work, "rk3568", (1, 48, 7, 10), lambda n: n.conv("x", 44, 3))
    theirs = registers_of(Job.copy(data / f"hardware/jobs-{SMALL}", tmp_path / "job").words())
    # Besides addresses and scales: ours stores the padding kernels, and has more weight banks.
    own = {
        0x1068,
        0x1070,
        0x1110,
        0x4020,
        0x5020,
        0x4010,
        0x4048,
        0x4080,
        0x4084,
        0x4088,
        0x1030,
        0x1038,
        0x403C,
    }
    assert without(ours, own) == without(theirs, own)


def vendor_tasks(data):
    """The registers of each, over those of the first-layer capture, which gives their order."""
    image = captured_words(data / "hardware/captures-rk3576/vendor-int8-conv3x3s2-image-c3-k32")
    yield "image", dict(registers_of(image)), image
    with open(data / "hardware/captures-rk3576/vendor-int8-tasks.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            kind = row.pop("kind")
            yield kind, {int(offset, 16): int(value, 16) for offset, value in row.items()}, image


def test_the_rk3576s_simulator_runs_the_vendors_tasks(data, tmp_path):
    ones = b"\1" * (1 << 17)
    places = {0x1088: 1 << 24, 0x1110: 2 << 24, 0x4018: 3 << 24, 0x5020: 4 << 24, 0x5024: 4 << 24}
    ran = 0
    for kind, registers, order in vendor_tasks(data):
        words = order.copy()
        words["value"] = [(registers | places).get(offset, 0) for offset in words["offset"]]
        buffers = {4096: words.tobytes() + TAIL + bytes(8), 4 << 24: ones} | {
            i << 24: 1 << 23 for i in (1, 2, 3)
        }
        task = {"address": 4096, "words": len(words) + len(TAIL) // WORD.itemsize}
        write_job(tmp_path, buffers, [task], {"address": 3 << 24, "size": 16}, chip="rk3576")
        # These two use forms that no recipe describes.
        reason = {
            "depthwise-later-tile": "no model of rows that stay",
            "direct-other-bs": "fault A2",
        }.get(kind)
        result = replay(tmp_path, tmp_path, status=1 if reason else 0)
        assert (reason or "") in result.stderr
        ran += reason is None
    assert ran >= 25


def test_the_rk3568s_simulator_runs_the_vendors_upsampling(data, tmp_path):
    words = captured_words(data / "hardware/captures-rk3568/vendor-upsample-10x10").copy()
    words["value"][words["offset"] == 0x4020] = 8192
    pixels = np.random.default_rng(0).integers(0, 256, (10, 10, 8), np.uint8)
    tail = TAIL.replace(b"\x1d", b"\x18")
    buffers = {0: pixels.tobytes(), 4096: words.tobytes() + tail, 8192: 3200}
    write_job(
        tmp_path,
        buffers,
        [{"address": 4096, "words": 73}],
        {"address": 8192, "size": 3200},
        chip="rk3568",
    )
    replay(tmp_path, tmp_path, "--strict")
    assert (tmp_path / "out.bin").read_bytes() == pixels.repeat(2, 0).repeat(2, 1).tobytes()
