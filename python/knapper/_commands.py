"""The commands that come in the package."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import _native
from ._errors import Error, warn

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
            "from source without KNAPPER_RUNTIME_ONLY"
        )
    return _FOLDER / name


def path_word(path: StrPath) -> str:
    """The path in a form that cannot be taken for a flag or a subcommand."""
    return os.path.join(os.curdir, os.fsdecode(path))


def path_text(path: StrPath) -> str:
    """The path as a message shows it."""
    return _native.printable(os.fsencode(path))


@dataclass
class Result:
    text: str
    files_read: list[str]


def run(
    name: str,
    words: Sequence[str],
    show: Callable[[str], object] | None = None,
    reword: Callable[[str], str] = str,
) -> Result:
    """Gives the command's result, and passes on its warnings and its error.

    `show` gets the notes and progress lines as they come. tools/common/console.h has the format.
    """
    said: dict[str, list[str]] = {"warning": [], "error": [], "file_read": []}

    def take(kind: str, text: str) -> None:
        if kind in said:
            said[kind].append(text)
        elif show is not None:
            show(reword(f"note: {text}" if kind == "note" else text))

    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        status = _follow([program(name), *words], out, err, take)
        out.seek(0)
        err.seek(0)
        # Only libraries, such as libpng or the dynamic loader, write to stderr.
        result, noise = (reword(file.read().decode(errors="replace")) for file in (out, err))
    error = reword("\n".join(said["error"])).strip()
    for message in said["warning"]:
        warn(reword(message))
    if noise.strip() and (status == 0 or error):
        warn(noise.strip())
    if status == _WRONG_USAGE:
        raise ValueError(error)
    if status < 0:
        raise Error(
            f"`{name}` was ended by signal {-status} ({signal.strsignal(-status)})\n{noise}".strip()
        )
    if status != 0:
        raise Error(error or noise.strip())
    return Result(result, [os.fsdecode(path.encode("latin-1")) for path in said["file_read"]])


def _follow(
    words: Sequence[StrPath], out: IO[bytes], err: IO[bytes], take: Callable[[str, str], None]
) -> int:
    """Hands each message to `take`, and gives the exit status."""
    # After the two files and the reader, no closed standard stream's number is left for the writer.
    reader, writer = os.pipe()
    with open(reader, "rb") as messages:
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                pass_fds=[writer],
                env=os.environ | {"KNAPPER_JSON_FD": str(writer)},
            )
        finally:
            os.close(writer)
        try:
            for line in messages:
                # A kill may cut the last one.
                if line.endswith(b"\n"):
                    message = json.loads(line)
                    take(message["kind"], message["text"])
            return process.wait()
        except BaseException:
            # A notebook's interrupt reaches only this process.
            process.terminate()
            process.wait()
            raise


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
