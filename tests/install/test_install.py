"""The ways in which another project gets Knapper."""

import os
import shutil

import numpy as np
import pytest
from support.commands import BIN, DEMO, ROOT, YOLO_FLAGS, output_of
from support.models import parse, random, reference

CONSUMER = ROOT / "tests/install/consumer"
COMMANDS = ("knapper", "knapper-run", "knapper-yolov5")
X = random(1, 4, 5, 6)
MODEL = parse(
    "(float[1,4,5,6] x) => (float[?,?,?,?] y) { c = Conv(x, w) y = Relu(c) }", w=random(7, 4, 3, 3)
)


def check_programs(work, *programs, **options):
    work.compile(MODEL)
    X.tofile(work.folder / "in")
    for program in programs:
        result = work.folder / f"{program.name}.bin"
        output_of(program, work.blob, work.folder / "in", result, **options)
        expected = reference(MODEL, [X])[0].ravel()
        np.testing.assert_allclose(np.fromfile(result, np.float32), expected, atol=1e-5)


def check_consumer(work, *settings):
    build = work.folder / "consumer"
    output_of("cmake", "-GNinja", "-S", CONSUMER, "-B", build, *settings)
    output_of("cmake", "--build", build, "--parallel", os.cpu_count())
    check_programs(work, build / "runtime", build / "runtime_static")


def check_prefix(work, prefix):
    for name in COMMANDS:
        assert name in output_of(prefix / "bin" / name, "--help")
    pictures = ("--calibration", DEMO / "scene.jpg", "--quick", *YOLO_FLAGS)
    output_of(prefix / "bin/knapper", "compile", DEMO / "shapes.onnx", "-o", work.blob, *pictures)
    rules = (prefix / "lib/udev/rules.d/60-knapper.rules").read_text()
    assert 'SUBSYSTEM=="accel", KERNEL=="accel*", GROUP="render", MODE="0660"' in rules
    check_consumer(work, f"-DCMAKE_PREFIX_PATH={prefix}")
    (description,) = prefix.rglob("knapper.pc")
    paths = {"PKG_CONFIG_PATH": description.parent, "LD_LIBRARY_PATH": description.parents[1]}
    flags = output_of("pkgconf", "--cflags", "--libs", "knapper", env=os.environ | paths)
    output_of("cc", CONSUMER / "main.c", *flags.split(), cwd=work.folder)
    check_programs(work, work.folder / "a.out", env=os.environ | paths)


def package(kind, folder):
    if kind == "DEB" and not shutil.which("dpkg-shlibdeps"):
        pytest.skip("this system has no dpkg-dev")
    output_of("cpack", "-G", kind, "--config", BIN.parent / "CPackConfig.cmake", "-B", folder)
    (path,) = folder.glob("knapper*")
    return path


def test_an_install_works_after_it_is_moved(work, tmp_path):
    output_of("cmake", "--install", BIN.parent, "--prefix", tmp_path / "first")
    check_prefix(work, (tmp_path / "first").rename(tmp_path / "second"))


def test_the_archive(work, tmp_path):
    archive = package("TGZ", tmp_path / "packed")
    shutil.unpack_archive(archive, tmp_path)
    check_prefix(work, tmp_path / archive.name.removesuffix(".tar.gz"))


def test_the_debian_package(work, tmp_path):
    path = package("DEB", tmp_path / "packed")
    needs = output_of("dpkg-deb", "--field", path, "Depends")
    assert all(name in needs for name in ("libc6", "libprotobuf", "libopencv-imgcodecs"))
    assert "udevadm trigger" in output_of("dpkg-deb", "--info", path, "postinst")
    output_of("dpkg-deb", "--extract", path, tmp_path)
    check_prefix(work, tmp_path / "usr")


def test_fetch_content_builds_only_the_runtime(work):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    commit = output_of("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    unoptimised = "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"
    check_consumer(work, f"-DREPOSITORY={ROOT.as_uri()}", f"-DCOMMIT={commit}", *unoptimised)
    cache = (work.folder / "consumer/CMakeCache.txt").read_text()
    assert "Protobuf" not in cache and "OPENCV" not in cache


def test_the_compiler_starts_without_the_picture_codecs():
    assert "imgcodecs" not in output_of("ldd", BIN / "knapper")


def test_the_library_exports_only_the_api():
    library = BIN.parent / "lib/libknapper.so"
    names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert "knap_run" in names and all(name.startswith("knap_") for name in names)
    headers = output_of("objdump", "--private-headers", library).split()
    assert headers[headers.index("SONAME") + 1] == "libknapper.so.0"
    assert not [word for word in headers if word.startswith(("libproto", "libonnx", "libopencv"))]
