"""The boards' archives under qemu-user. `make test-cross` builds them and names this file."""

import json
import os
import re
import tarfile

import numpy as np
import pytest
from support.commands import DEMO, ROOT, YOLO_FLAGS, Workspace, output_of

# Each core's architecture, and the kernels that it should choose.
CORES = {
    "cortex-a76": ("aarch64", "sdot"),
    "cortex-a53": ("aarch64", "neon"),
    "cortex-a7": ("armv7", "neon"),
}
TRIPLETS = {"aarch64": "aarch64-linux-gnu", "armv7": "arm-linux-gnueabihf"}
EMULATORS = {"aarch64": "qemu-aarch64", "armv7": "qemu-arm"}
LIBRARY_LIMIT, LIMIT_WITHOUT_VISION = 1 << 20, 800 << 10
# glibc 2.27, with the libraries of GCC 7.
OLD_SYSTEM = {
    "GLIBC": (2, 27),
    "GLIBCXX": (3, 4, 24),
    "CXXABI": (1, 3, 11),
    "CXXABI_ARM": (1, 3, 3),
    "GCC": (7, 0, 0),
}


def emulate(core, *words):
    return output_of(EMULATORS[CORES[core][0]], "-cpu", core, *words)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folders = {}
    for architecture in TRIPLETS:
        archives = (ROOT / "build" / architecture).glob("knapper-*.tar.gz")
        folder = tmp_path_factory.mktemp(architecture)
        with tarfile.open(max(archives, key=os.path.getmtime)) as archive:
            archive.extractall(folder)
        (folders[architecture],) = folder.iterdir()
    return folders


@pytest.fixture(scope="module")
def on_host(tmp_path_factory):
    """The demo's detector, compiled and run here: gives its blob, input file and output."""
    results = {}

    def result(target, precision):
        if (target, precision) not in results:
            work = Workspace(tmp_path_factory.mktemp(target))
            flags = ("--precision", precision, *YOLO_FLAGS)
            if precision == "int8":
                flags += ("--calibration", DEMO / "calibration")
            work.compile(DEMO / "shapes.onnx", *flags, target=target)
            shape = work.inspect()["inputs"][0]["shape"]
            pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
            (output,) = work.run([pixels], "--device", "cpu")
            assert np.unique(output).size > 100
            results[target, precision] = work.blob, *work.save([pixels]), output
        return results[target, precision]

    return result


def run_model(unpacked, core, folder, blob, pixels, device):
    architecture, kernels = CORES[core]
    program = unpacked[architecture] / "bin/knapper-run"
    flags = ("-o", folder, "--device", device, "--threads", 2, "--json")
    report = json.loads(emulate(core, program, blob, pixels, *flags))
    assert report["kernels"] == kernels
    return np.load(report["outputs"][0])


@pytest.mark.parametrize("core", CORES)
def test_kernels_and_drivers(core):
    report = emulate(core, ROOT / "build" / CORES[core][0] / "bin/knapper-board-tests")
    assert "OK ] Variants." in report and "NpuDriver.GivesTheCpusBytes" in report


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("target", ["cpu", "rk3588"])
def test_int8_model_gives_the_hosts_bytes(unpacked, on_host, tmp_path, core, target):
    blob, pixels, expected = on_host(target, "int8")
    output = run_model(unpacked, core, tmp_path, blob, pixels, "cpu")
    np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("core", ["cortex-a76", "cortex-a7"])
def test_fp32_model_is_close_to_the_hosts(unpacked, on_host, tmp_path, core):
    blob, pixels, expected = on_host("cpu", "fp32")
    output = run_model(unpacked, core, tmp_path, blob, pixels, "cpu")
    np.testing.assert_allclose(output, expected, rtol=1e-3, atol=1e-4)


def test_fp16_arithmetic_is_used_where_the_core_has_it(unpacked, on_host, tmp_path):
    blob, pixels, expected = on_host("cpu", "fp16")
    output = run_model(unpacked, "cortex-a76", tmp_path, blob, pixels, "cpu")
    np.testing.assert_allclose(output, expected, rtol=2e-2, atol=1e-2)
    assert not np.allclose(output, expected, rtol=1e-4, atol=1e-4)


def test_library_is_small(unpacked):
    assert (unpacked["aarch64"] / "lib/libknapper.so").stat().st_size <= LIBRARY_LIMIT


@pytest.mark.parametrize("architecture", TRIPLETS)
def test_library_needs_only_old_system_libraries(unpacked, architecture):
    library = unpacked[architecture] / "lib/libknapper.so"
    symbols = output_of("readelf", "--wide", "--dyn-syms", library)
    needed = set(re.findall(r"@(\w+)_([\d.]+) ", symbols))
    assert ("GLIBC", "2.27") in needed
    for family, version in needed:
        assert tuple(map(int, version.split("."))) <= OLD_SYSTEM[family], (family, version)
    assert "libpthread.so.0" in output_of("readelf", "--dynamic", library)


def test_library_is_smaller_without_vision(unpacked, tmp_path):
    prefix = unpacked["aarch64"]
    names = re.findall(
        r"KNAP_API[^(;]*?(knap_\w+)\(", (prefix / "include/knapper/knapper.h").read_text()
    )
    assert "knap_run" in names
    (tmp_path / "names").write_text(f"{{ global: {';'.join(names)}; local: *; }};")
    linker = f"-Wl,--gc-sections,--version-script=names,-u,{',-u,'.join(names)}"
    output_of(
        "aarch64-linux-gnu-g++", "-shared", "-s", linker, prefix / "lib/libknapper.a", cwd=tmp_path
    )
    print(size := (tmp_path / "a.out").stat().st_size)
    assert size <= LIMIT_WITHOUT_VISION


@pytest.mark.parametrize("core", ["cortex-a53", "cortex-a7"])
def test_a_c_program_builds_against_the_archive(unpacked, on_host, tmp_path, core):
    architecture = CORES[core][0]
    prefix, triplet = unpacked[architecture], TRIPLETS[architecture]
    source = ROOT / "tests/install/consumer"
    toolchain = ROOT / f"targets/toolchains/{architecture}.cmake"
    settings = ("--toolchain", toolchain, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "-GNinja", "-S", source, "-B", tmp_path, *settings)
    output_of("cmake", "--build", tmp_path)
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")}
    flags = output_of("pkgconf", "--cflags", "--libs", "--static", "knapper", env=environment)
    output_of(f"{triplet}-gcc", "-static", source / "main.c", *flags.split(), cwd=tmp_path)
    blob, pixels, expected = on_host("cpu", "int8")
    np.load(pixels).tofile(tmp_path / "in")
    for program in ("runtime", "runtime_static", "a.out"):
        files = blob, tmp_path / "in", tmp_path / f"{program}.out"
        emulate(core, "-L", f"/usr/{triplet}", tmp_path / program, *files)
        assert files[2].read_bytes() == expected.tobytes()
