"""The classes of Rockchip's Python toolkits, on Knapper: a script changes only its import."""

from ._runtime import RKNNLite
from ._toolkit import RKNN

__all__ = ["RKNN", "RKNNLite"]
