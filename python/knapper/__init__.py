"""Compiles ONNX models for Rockchip NPUs and CPUs, and runs them on NumPy arrays."""

from . import _native
from ._compile import analyze, compile
from ._errors import Error, KnapperWarning
from ._model import Model, load
from ._tensors import TensorInfo

__version__: str = _native.version()
__all__ = ["Error", "KnapperWarning", "Model", "TensorInfo", "analyze", "compile", "load"]
