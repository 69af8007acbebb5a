"""The commands that come in the package."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from . import _native
from ._errors import Error, warn
from ._text import printable

StrPath = str | os.PathLike[str]

# Beside the extension, which an editable install keeps apart from the sources.
_FOLDER = Path(_native.__file__).with_name("bin")
_WRONG_USAGE = 2


def is_installed(name: str) -> bool:
    return (_FOLDER / name).exists()


def program(name: str) -> Path:
    if not is_installed(name):
        raise Error(
            f"this is a runtime-only build of Knapper, without the `{name}` command: it runs "
            "models but cannot compile them. Compile on a PC and copy the file here, or install "
            "again without KNAPPER_RUNTIME_ONLY"
        )
    return _FOLDER / name


def path_word(path: StrPath) -> str:
    """The path in a form that cannot be taken for a flag or a subcommand."""
    return os.path.join(os.curdir, os.fsdecode(path))


def path_text(path: StrPath) -> str:
    """The path as a message shows it."""
    return printable(os.fsdecode(path))


def run(
    name: str,
    words: Sequence[str],
    show: Callable[[str], object] | None = None,
    reword: Callable[[str], str] = str,
) -> str:
    """Gives the command's result, and passes on its warnings and its error.

    `show` gets the notes and progress lines as they come.
    """
    lines = []
    with tempfile.TemporaryFile() as result:
        with subprocess.Popen(
            [program(name), *words], stdin=subprocess.DEVNULL, stdout=result, stderr=subprocess.PIPE
        ) as process:
            try:
                for raw in process.stderr or ():
                    lines.append(reword(raw.decode(errors="replace")))
                    if show is not None and _is_remark(lines[-1]):
                        show(lines[-1].rstrip())
            except BaseException:
                # A notebook's interrupt reaches only this process.
                process.terminate()
                process.wait()
                raise
        _report(name, lines, process.returncode)
        result.seek(0)
        return reword(result.read().decode(errors="replace"))


def _is_remark(line: str) -> bool:
    return re.match(r"note: |[\w' ]+ \[#+\] \d+/\d+$", line) is not None


def _report(name: str, lines: list[str], status: int) -> None:
    text = "".join(line for line in lines if not _is_remark(line))
    before, _, error = ("\n" + text).partition("\nerror: ")
    if status == 0 or error:
        for message in filter(None, map(str.strip, before.split("\nwarning: "))):
            warn(message)
    if status == _WRONG_USAGE:
        raise ValueError(error.strip().removesuffix("; see --help"))
    if status < 0:
        raise Error(
            f"`{name}` was ended by signal {-status} ({signal.strsignal(-status)})\n{text}".strip()
        )
    if status != 0:
        raise Error((error or text).strip())


def _become(name: str) -> None:
    try:
        path = program(name)
    except Error as error:
        sys.exit(f"error: {error}")
    # Python ignores it, and that would be inherited.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(path, [name, *sys.argv[1:]])


def knapper() -> None:
    _become("knapper")


def knapper_run() -> None:
    _become("knapper-run")


def knapper_yolov5() -> None:
    _become("knapper-yolov5")
