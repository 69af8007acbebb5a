"""Messages that hold users' names, and where they go."""

import contextlib
import re
import sys

_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udcff]")


def printable(text: str) -> str:
    """As the commands show a name: on one line, with \\xNN for each byte that is not plain text."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="surrogateescape"))

    return _STEERING.sub(escaped, text)


def print_message(text: str) -> None:
    """The work goes on if stderr is closed or full."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(text, file=sys.stderr)
