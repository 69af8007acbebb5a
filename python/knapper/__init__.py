"""Compiles ONNX models for Rockchip NPUs and CPUs, and runs them on NumPy arrays."""

from . import _native
from ._compile import analyze, compile
from ._detector import Detection, Detector
from ._errors import Error, KnapperWarning
from ._frames import Frame
from ._kernels import load_kernels
from ._model import Model, load
from ._tensors import TensorInfo

__version__: str = _native.version()
__all__ = [
    "Detection",
    "Detector",
    "Error",
    "Frame",
    "KnapperWarning",
    "Model",
    "TensorInfo",
    "analyze",
    "compile",
    "load",
    "load_kernels",
]
