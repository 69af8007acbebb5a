"""The package as pip installs it, into an environment of its own."""

import fcntl
import importlib
import os
import site
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support.commands import BIN, ROOT, output_of


class Installed:
    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "venv/bin"
        self.python = self.bin / "python"
        self.site = Path(sysconfig.get_path("platlib", "venv", {"platbase": folder / "venv"}))

    @property
    def wheel(self):
        return next(self.folder.glob("*.whl"))

    def make(self):
        settings = [
            "cmake.source-dir=tests/python/prebuilt",
            f"cmake.define.KNAPPER_BUILD={BIN.parent}",
        ]
        options = ["--no-build-isolation", "--no-deps", "--no-index"]
        build = [f"--config-settings={setting}" for setting in settings]
        output_of(sys.executable, "-m", "pip", "wheel", ROOT, "-w", self.folder, *options, *build)
        venv.create(self.folder / "venv", symlinks=True)
        # For pip, NumPy and OpenCV, without a download.
        (self.site / "outer.pth").write_text(site.getsitepackages()[0])
        output_of(self.python, "-m", "pip", "install", "--no-index", self.wheel)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    package = Installed((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "package")
    package.folder.mkdir(exist_ok=True)
    with (package.folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (package.bin / "knapper").exists():
            package.make()
    return package


@pytest.fixture(scope="session")
def knapper(installed):
    sys.path.append(str(installed.site))
    module = importlib.import_module("knapper")
    assert Path(module.__file__).is_relative_to(installed.site)
    return module


@pytest.fixture
def vendor(knapper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("knapper.rknn")
