"""Operators that the user supplies as C kernels."""

import ctypes
import os

from . import _native
from ._errors import Error


def load_kernels(library: str | os.PathLike[str]) -> None:
    """Registers the kernels of a library built for `--kernel-library`, for all models."""
    # A bare name would be looked for among the system's libraries.
    path = os.path.abspath(library)
    try:
        entry = ctypes.CDLL(path).knap_kernels
    except OSError as error:
        raise Error(f"{error}; build it for this machine with `cc -shared -fPIC`") from None
    except AttributeError:
        raise Error(f"{path} exports no knap_kernels(); add one, as knapper.h describes") from None
    if status := entry(ctypes.c_void_p(_native.kernel_registrar())):
        raise Error(f"{path}: its knap_kernels() failed with status {status}")
