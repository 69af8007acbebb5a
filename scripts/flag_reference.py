"""Prints docs/flags.md from the help of the commands in the given folder."""

import subprocess
import sys
from pathlib import Path

HEAD = """# Flags

This page is each command's `--help`. It is written by
`python3 scripts/flag_reference.py build/release/bin > docs/flags.md`, and a test fails if it lacks
a flag. The exit status is 0 for done, 1 for refused or failed, and 2 for wrong usage.
"""


def help_of(folder: Path, program: str, *words: str) -> str:
    return subprocess.check_output(
        [program, *words, "--help"], executable=folder / program, text=True
    )


def page(folder: Path) -> str:
    listed = help_of(folder, "knapper").partition("Subcommands:\n")[2].splitlines()
    commands = [("knapper", line.split()[0]) for line in listed if line[:3].strip()]
    text = HEAD
    for command in [*commands, ("knapper-run",), ("knapper-yolov5",)]:
        lines = [line.rstrip() for line in help_of(folder, *command).strip().splitlines()]
        text += "\n".join(["", f"## `{' '.join(command)}`", "", "```", *lines, "```", ""])
    return text


if __name__ == "__main__":
    print(page(Path(sys.argv[1])), end="")
