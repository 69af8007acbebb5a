"""Models the aarch64 tiles' inner loops with llvm-mca. Run `make cross` first.

The loops come from the compiler, with the build's own flags. The model knows no caches, and leaves
out the epilogue.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

COMMANDS = Path(__file__).resolve().parent.parent / "build/aarch64/compile_commands.json"
ITERATIONS = 500
# neoverse-n1 is LLVM's nearest model of the Cortex-A76.
CORES = ("neoverse-n1", "cortex-a55")
PEAK_SDOTS_PER_CYCLE = 2
TARGET_SHARE = 0.9


class Tile(NamedTuple):
    label: str
    source: str
    function: str  # a pattern for its mangled name
    instruction: str
    multiplies: int  # in one such instruction


TILES = (
    Tile("INT8, sdot", "sdot.cpp", r"sum_pixels\w*DotStep", "sdot", 16),
    Tile("INT8, neon", "neon.cpp", r"sum_pixels\w*WideningStep", "smlal", 4),
    Tile("INT8 depthwise", "neon.cpp", r"sum_pixels\w*DepthwiseStep", "smlal", 4),
    Tile("FP32", "neon.cpp", "_f32ILi6ELi1ELb0", "fmla", 4),
    Tile("FP16", "sdot.cpp", "add_half_productsILi2E", "fmla", 8),
)


def assembly_of(source: str) -> str:
    entries = json.loads(COMMANDS.read_text())
    entry = next(entry for entry in entries if entry["file"].endswith(f"kernels/{source}"))
    words = shlex.split(entry["command"])
    words[words.index("-o") + 1] = "-"
    words[words.index("-c")] = "-S"
    return subprocess.check_output(words, cwd=entry["directory"], text=True)


def count(loop: list[str], instruction: str) -> int:
    return sum(line.startswith(instruction) for line in loop)


def inner_loop(assembly: str, tile: Tile) -> list[str]:
    """Of the function's loops without a label inside, the one that multiplies most."""
    loops = []
    for body in re.findall(
        rf"^\w*{tile.function}[\w.]*:$(.*?)\.cfi_endproc", assembly, re.M | re.S
    ):
        for block in re.split(r"^(?=\.L\d+:)", body, flags=re.M):
            if found := re.match(r"(\.L\d+):(.*?\t\1)$", block, re.M | re.S):
                lines = [line.strip() for line in found[2].splitlines()]
                loops.append([line for line in lines if line and line[0] not in "#/."])
    if not loops:
        sys.exit(f"{tile.source} has no loop in a function like {tile.function}")
    return max(loops, key=lambda loop: count(loop, tile.instruction))


def modelled_cycles(loop: list[str], core: str) -> float:
    flags = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", "-json"]
    report = subprocess.check_output(["llvm-mca-19", *flags], input="\n".join(loop), text=True)
    return int(json.loads(report)["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / ITERATIONS


def main() -> int:
    if not COMMANDS.exists():
        sys.exit("there is no aarch64 build; run `make cross`")
    assemblies = {source: assembly_of(source) for source in {tile.source for tile in TILES}}
    print("| Modelled multiplies a cycle | " + " | ".join(CORES) + " |")
    print("|---" * (len(CORES) + 1) + "|")
    share = 0.0
    for tile in TILES:
        loop = inner_loop(assemblies[tile.source], tile)
        rates = [count(loop, tile.instruction) / modelled_cycles(loop, core) for core in CORES]
        cells = " | ".join(f"{rate * tile.multiplies:.1f}" for rate in rates)
        print(f"| {tile.label} | {cells} |")
        if tile.instruction == "sdot":
            share = rates[0] / PEAK_SDOTS_PER_CYCLE
    print(f"\nModelled on {CORES[0]}: {share:.1%} of two SDOTs a cycle; target {TARGET_SHARE:.0%}")
    return 0 if share >= TARGET_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
