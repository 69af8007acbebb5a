"""pack_wheel.py BUILD: packs what a wheel preset has built, into the folder above BUILD."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel

ROOT = Path(__file__).resolve().parents[1]
BACKEND = "nanobind-backend>=1.0"
# The Debian packages whose code is linked in.
IN_RUNTIME = "libc6 libstdc++6 libflatbuffers-dev libcli11-dev libfmt-dev nlohmann-json3-dev"
IN_COMPILER = "libprotobuf-dev libonnx-dev libyaml-cpp-dev libjpeg62-turbo libpng-dev libwebp-dev"


def check_links(path: Path) -> None:
    """The linker must leave Python's symbols open, and so lets pass those of a newer glibc too."""
    table = subprocess.check_output(["readelf", "--wide", "--dyn-syms", path], text=True)
    if open_names := re.findall(r"GLOBAL .* UND (?!_?Py)(\w+)$", table, re.MULTILINE):
        sys.exit(f"glibc 2.27 lacks {', '.join(open_names)}; see cmake/old_glibc/newer.c")
    if "PATH)" in subprocess.check_output(["readelf", "--dynamic", path], text=True):
        sys.exit(f"{path} looks for libraries in folders of its own; set CMAKE_SKIP_RPATH")
    if re.search(r"@GLIBC_2\.(2[89]|[3-9]\d)", table):
        sys.exit(f"{path} needs a glibc after 2.27; build the wheels on Debian 12")


def add_package(build: Path, package: Path) -> None:
    shutil.copytree(ROOT / "python/knapper", package, ignore=shutil.ignore_patterns("__pycache__"))
    extension = build / "lib/_native.abi3.so"
    check_links(extension)
    shutil.copy(extension, package)
    if (build / "bin/knapper").exists():
        check_links(build / "bin/knapper")
        # A copy for compile(), which cannot know where pip puts the commands.
        (package / "bin").mkdir()
        shutil.copy(build / "bin/knapper", package / "bin")


def add_commands(build: Path, scripts: Path) -> None:
    """The programs themselves, as Python alone takes longer to start than they do."""
    scripts.mkdir(parents=True)
    for name in ("knapper", "knapper-run", "knapper-yolov5"):
        if (build / "bin" / name).exists():
            shutil.copy(build / "bin" / name, scripts)


def add_metadata(tree: Path, machine: str) -> Path:
    info = tree / prepare_metadata_for_build_wheel(str(tree))
    (info / "entry_points.txt").unlink()
    head, body = (info / "METADATA").read_text().split("\n\n", 1)
    (info / "METADATA").write_text(f"{head}\nRequires-Dist: {BACKEND}\n\n{body}")
    (info / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: knapper\nRoot-Is-Purelib: false\n"
        f"Tag: cp310-abi3-manylinux_2_27_{machine}\n"
    )
    return info


def add_licenses(build: Path, folder: Path) -> None:
    bundled = folder / "bundled"
    bundled.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    packages = IN_RUNTIME.split()
    if (build / "bin/knapper").exists():
        packages += [*IN_COMPILER.split(), "zlib1g"]
        shutil.copytree(build.parent / "libraries/licenses", bundled, dirs_exist_ok=True)
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", bundled / package.removesuffix("-dev"))
    # Debian's notices only point to these.
    for name in ("Apache-2.0", "GPL-3", "LGPL-2.1"):
        shutil.copy(f"/usr/share/common-licenses/{name}", bundled)
    shutil.copy(next(Path(sys.prefix).rglob("nanobind-*/**/LICENSE")), bundled / "nanobind")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        info = add_metadata(tree, build.name)
        add_licenses(build, info / "licenses")
        add_package(build, tree / "knapper")
        add_commands(build, info.with_suffix(".data") / "scripts")
        subprocess.check_call([sys.executable, "-m", "wheel", "pack", tree, "-d", build.parent])


if __name__ == "__main__":
    main()
