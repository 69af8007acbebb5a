"""The files that the package writes itself, kept to the rules of the commands' outputs."""

import contextlib
import fcntl
import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from .._commands import StrPath, path_text
from .._errors import Error


def check_apart(outputs: Iterable[StrPath], inputs: Iterable[StrPath]) -> None:
    """Refuses an output that is an input or another output, under whatever name."""
    taken = {_identity(path): f"the input {path_text(path)}" for path in inputs}
    for output in outputs:
        if other := taken.get(identity := _identity(output)):
            raise Error(
                f"{path_text(output)}: the output would replace {other}; write it elsewhere"
            )
        taken[identity] = f"the output {path_text(output)}"


def _identity(path: StrPath) -> object:
    real = os.path.realpath(path)
    try:
        status = os.stat(real)
    except OSError:
        return real
    return status.st_dev, status.st_ino


def write_whole(output: StrPath, content: bytes) -> None:
    """A failure loses nothing, and a program that has the old file open keeps it."""
    path = Path(os.path.realpath(output))
    temporary = path.with_name(f".knapper-{secrets.randbits(64)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        unnamed = _open_unnamed(path.parent)
        with open(temporary if unnamed is None else unnamed, "xb") as file:
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            file.write(content)
            file.flush()
            os.fsync(file)
            if unnamed is not None:
                # Only with a folder's descriptor, which goes unused, does it follow the link.
                os.link(f"/proc/self/fd/{unnamed}", temporary, src_dir_fd=unnamed)
            temporary.replace(path)
    except OSError as error:
        raise Error(f"{path_text(output)}: cannot write it ({error.strerror})") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _open_unnamed(folder: Path) -> int | None:
    """A file that not even SIGKILL leaves behind. FAT and NFS have none."""
    try:
        os.stat("/proc/self/fd")
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:
        return None


def _remove_abandoned(folder: Path) -> None:
    """A writer holds its file's lock for as long as it lives."""
    for path in folder.glob(".knapper-*.tmp"):
        if re.fullmatch(r"\.knapper-\d+\.tmp", path.name):
            with contextlib.suppress(OSError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
