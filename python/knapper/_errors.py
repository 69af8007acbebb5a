import inspect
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
