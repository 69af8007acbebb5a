"""How the package tells the user of something."""

import contextlib
import inspect
import sys
import warnings


class Error(RuntimeError):
    """A model, file or device that Knapper refuses or fails on. The message has the way out."""

    __module__ = "knapper"


class KnapperWarning(UserWarning):
    """The work goes on, but not quite as asked: on the CPU, say, or without an option."""

    __module__ = "knapper"


def warn(message: str) -> None:
    """Warns at the line that called into the package."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("knapper."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, KnapperWarning, stacklevel=level)


def print_message(text: str) -> None:
    """The work goes on if stderr is closed or full."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(text, file=sys.stderr)
