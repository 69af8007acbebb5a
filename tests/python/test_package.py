"""What pip builds and installs."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from support.commands import DEMO, ROOT, YOLO_FLAGS, command, output_of


def test_the_wheel_holds_only_the_package(installed):
    with zipfile.ZipFile(installed.wheel) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith("/")]
        metadata = wheel.read(next(n for n in names if n.endswith("/METADATA"))).decode()
    assert re.findall(r"Requires-Dist: (.*)", metadata) == ["numpy"]
    others = {
        re.sub(r"\.cpython.*", "", name)
        for name in names
        if ".dist-info/" not in name and not re.fullmatch(r"knapper/(rknn/)?\w+\.py", name)
    }
    assert others == {
        "knapper/py.typed",
        "knapper/_native",
        "knapper/_native.pyi",
        "knapper/bin/knapper",
        "knapper/bin/knapper-run",
        "knapper/bin/knapper-yolov5",
        "knapper/lib/libknapper-codecs.so",
        "knapper/lib/libknapper.so.0",
    }


def test_one_version_everywhere(installed, knapper):
    assert command("knapper", "--version").stdout.strip() == knapper.__version__
    assert installed.wheel.name.startswith(f"knapper-{knapper.__version__}-")


def test_the_commands_are_on_the_path(installed, tmp_path):
    options = {"env": {"PATH": str(installed.bin)}, "cwd": tmp_path}
    flags = ["-o", "m.rknn", "--target", "cpu", *YOLO_FLAGS]
    output_of("knapper", "compile", DEMO / "shapes.onnx", *flags, **options)
    assert "measured" in output_of("knapper-run", "m.rknn", "--bench", "1", **options)
    assert "object" in output_of("knapper-yolov5", "m.rknn", DEMO / "scene.jpg", **options)
    assert subprocess.run(["knapper", "--wrong"], capture_output=True, **options).returncode == 2
    libraries = output_of("ldd", installed.site / "knapper/bin/knapper-yolov5")
    assert str(installed.site) in re.search(r"libknapper.*", libraries)[0]


def test_without_the_compiler_it_runs_models_and_says_so(installed, work):
    work.compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    without = shutil.ignore_patterns("knapper", "knapper-yolov5", "lib")
    shutil.copytree(installed.site / "knapper", work.folder / "knapper", ignore=without)
    script = """if True:
        import numpy, knapper, knapper.rknn
        lite = knapper.rknn.RKNNLite()
        assert lite.load_rknn("model.knap") == lite.init_runtime() == 0
        shape = knapper.load("model.knap").inputs[0].shape
        assert lite.inference([numpy.zeros(shape, numpy.uint8)])[0].ndim == 3
        assert knapper.rknn.RKNN().load_onnx("m.onnx") == -1
        try:
            knapper.compile("m.onnx", "m.knap")
        except knapper.Error as error:
            print(error)
        knapper._commands.knapper()
    """
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=work.folder, capture_output=True, text=True
    )
    assert result.returncode == 1 and "runtime-only" in result.stdout, result.stderr
    assert result.stderr.count("runtime-only") == 2 and "Traceback" not in result.stderr


def test_a_type_checker_sees_the_api(installed, tmp_path):
    (tmp_path / "use.py").write_text(
        "import knapper, knapper.rknn\n"
        "model = knapper.load(knapper.compile('m.onnx', 'm.knap', mean=[0, 0, 0]), threads=2)\n"
        "size: int = model.run({'x': [1.0]})[0].size + model.inputs[0].shape[0]\n"
        "status: int = knapper.rknn.RKNN().load_onnx(model='m.onnx')\n"
        "knapper.load('m.knap', device='gpu')\n"
        "knapper.rknn.RKNN().build(dataset=3)\n"
    )
    words = [sys.executable, "-m", "mypy", "--strict", "--python-executable", installed.python]
    report = subprocess.run([*words, "use.py"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"use.py:(\d+): error", report) == ["5", "6"], report


def backend(call, folder, **environment):
    script = f"import scikit_build_core.build as backend; backend.{call}"
    options = {"env": os.environ | environment, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-c", script], cwd=folder, **options)


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    result = backend(f"build_sdist({str(folder)!r})", ROOT)
    assert result.returncode == 0, result.stderr
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        assert not any(name.split("/")[1] in ("build", "tests") for name in archive.getnames())
        output_of("tar", "xf", archive.name, "-C", folder)
    return next(folder.glob("knapper-*/"))


@pytest.mark.parametrize("runtime_only", ["0", "1"])
def test_a_missing_package_is_named(sdist, runtime_only):
    call = "build_wheel('.', {'cmake.define.CMAKE_IGNORE_PATH': '/usr/include'})"
    result = backend(call, sdist, KNAPPER_RUNTIME_ONLY=runtime_only)
    assert result.returncode != 0
    named = set(re.search(r"apt-get install (.*)", result.stdout + result.stderr)[1].split())
    # Without apt on its PATH, the script lists what it would install.
    script = [shutil.which("bash"), ROOT / "scripts/install-packages", "build"]
    listed = subprocess.run(script, env={"PATH": ""}, capture_output=True, text=True).stderr
    needed = set(listed.split(": ")[1].split()) - {"cmake", "ninja-build", "ccache"}
    if runtime_only == "1":
        needed = {name for name in needed if not re.search("opencv|proto|onnx|yaml", name)}
    assert named == needed | {"python3-dev"}


def test_the_sdist_configures_for_a_board_without_the_compilers_packages(sdist, tmp_path):
    settings = {"build-dir": str(tmp_path), "build.tool-args": "-n", "install.components": "none"}
    for package in ("Protobuf", "yaml-cpp"):
        settings[f"cmake.define.CMAKE_DISABLE_FIND_PACKAGE_{package}"] = "ON"
    result = backend(f"build_wheel({str(tmp_path)!r}, {settings})", sdist, KNAPPER_RUNTIME_ONLY="1")
    assert result.returncode == 0, result.stdout + result.stderr
    rules = (tmp_path / "build.ninja").read_text()
    assert "python/native.cpp" in rules and "bin/knapper-run" in rules
    assert "opencv" not in rules and "onnx_proto" not in rules
