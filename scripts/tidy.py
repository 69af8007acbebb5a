"""Runs clang-tidy on the given files, with precompiled headers and a cache of clean results."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG = "clang++-19"
TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "knapper/tidy"
SCHEMA = BUILD / "generated/runtime/format/model_generated.h"
CROSS_TARGETS = {"aarch64": "aarch64-linux-gnu", "armv7": "arm-linux-gnueabihf"}


def read_flags(build: Path) -> dict[Path, list[str]]:
    """For each source, those of its build flags that change what the code means."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if word.startswith(("-D", "-I", "-isystem", "-std", "-m")) or before == "-isystem"
        ]
    return flags


def read_kernel_flags(preset: str) -> dict[Path, list[str]]:
    """Of a cross build only the kernels differ from the host's. Empty if it is not configured."""
    build = BUILD.with_name(preset)
    if not (build / "compile_commands.json").exists():
        return {}
    return {
        source: [*flags, f"--target={CROSS_TARGETS[preset]}"]
        for source, flags in read_flags(build).items()
        if members(source)[0].is_relative_to(ROOT / "runtime/kernels")
    }


@functools.cache
def members(source: Path) -> list[Path]:
    """The sources that a unit of cmake/unity.cmake joins, or else the source itself."""
    if source.parent.name != "Unity":
        return [source]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', source.read_text())]


def source_for(path: Path, sources: list[Path]) -> Path | None:
    """A header is checked through its own source, or else through one that includes it."""
    units = {member: source for source in sources for member in members(source)}
    for candidate in (path, path.with_suffix(".cpp")):
        if candidate in units:
            return units[candidate]
    include = f'{path.parent.name}/{path.name}"'
    return next((unit for member, unit in units.items() if include in member.read_text()), None)


def included_files(source: Path, flags: list[str]) -> list[Path]:
    rule = subprocess.run([CLANG, "-M", "-MG", *flags, source], capture_output=True, text=True)
    words = re.split(r"(?<!\\)\s+", rule.stdout.replace("\\\n", " ").strip())
    return [Path(word.replace("\\ ", " ")) for word in words[1:]]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else "missing"


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True)


def clean_mark(source: Path, flags: list[str], included: list[Path]) -> Path:
    """The file whose presence says that this very input has passed."""
    configs = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    inputs = [source, *included, *configs, Path(__file__)]
    key = "\n".join([tidy_version(), str(source), *flags, *map(digest, inputs)])
    return CACHE / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()


def header_to_precompile(flags: list[str], included: list[Path]) -> Path | None:
    # Checks walk all that is precompiled, so it only pays where the source reads most of it.
    if SCHEMA not in included or any(flag.startswith("-m") for flag in flags):
        return None
    is_test = any(path.name == "gmock.h" for path in included)
    return ROOT / ("tests/support/precompiled.h" if is_test else "cmake/precompiled.h")


def precompile(header: Path, folder: str) -> list[str]:
    """The flags that use the result."""
    result = f"{folder}/{header.parent.name}.pch"
    flags = ["-std=c++20", "-D_FILE_OFFSET_BITS=64", f"-I{ROOT}", f"-isystem{BUILD}/generated"]
    flags += ["-fpch-instantiate-templates", "-xc++-header"]
    subprocess.run([CLANG, *flags, header, "-o", result], check=True)
    return ["-include-pch", result]


def check(source: Path, flags: list[str], mark: Path) -> bool:
    result = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def check_build(name: str, flags: dict[Path, list[str]], paths: list[Path]) -> bool:
    found = {source_for(path, sorted(flags)) for path in paths}
    sources = sorted(source for source in found if source is not None)
    CACHE.mkdir(parents=True, exist_ok=True)
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool, tempfile.TemporaryDirectory() as folder:
        included = dict(pool.map(lambda s: (s, included_files(s, flags[s])), sources))
        marks = {s: clean_mark(s, flags[s], included[s]) for s in sources}
        stale = [s for s in sources if not marks[s].exists()]
        headers = {s: header_to_precompile(flags[s], included[s]) for s in stale}
        wanted = {header for header in headers.values() if header is not None}
        made = dict(pool.map(lambda header: (header, precompile(header, folder)), wanted))
        for source, header in headers.items():
            if header is not None:
                flags[source] += made[header]
        failed = list(pool.map(lambda s: check(s, flags[s], marks[s]), stale)).count(False)
    print(f"clang-tidy, {name}: {len(sources)} sources, {len(stale)} not cached, {failed} failed")
    return failed == 0


def main(paths: list[Path]) -> int:
    if not SCHEMA.exists():
        sys.exit("clang-tidy needs a configured build; run `make lint` once")
    builds = {"host": read_flags(BUILD)} | {name: read_kernel_flags(name) for name in CROSS_TARGETS}
    built = {member for flags in builds.values() for source in flags for member in members(source)}
    for path in paths:
        if path.suffix == ".cpp" and path not in built:
            print(f"{path.relative_to(ROOT)} is in no build, so not checked", file=sys.stderr)
    passed = [check_build(name, flags, paths) for name, flags in builds.items()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main([Path(argument).resolve() for argument in sys.argv[1:]]))
