"""A model's inputs and outputs, and arrays that fit them."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Color = Literal["rgb", "bgr", "gray"]
Resize = Literal["stretch", "letterbox"]

# By their numbers in knapper.h.
_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
_COLORS: tuple[Color | None, ...] = (None, "rgb", "bgr", "gray")
_RESIZES: tuple[Resize, ...] = ("stretch", "letterbox")


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. Where an output's size depends on the data, `shape` is its bound.

    `color` and `resize` are set on an image input, which takes uint8 NHWC pixels.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    color: Color | None = None
    resize: Resize | None = None


def tensor_info(name: str, dtype: int, shape: list[int], color: int, resize: int) -> TensorInfo:
    fit = _RESIZES[resize] if color else None
    return TensorInfo(name, np.dtype(_TYPES[dtype]), tuple(shape), _COLORS[color], fit)


def as_numbers(value: ArrayLike, info: TensorInfo) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        found = type(value).__name__ if array.dtype == object else array.dtype
        raise TypeError(f"input {info.name!r} needs an array of real numbers, not {found}")
    return array


def as_input(value: ArrayLike, info: TensorInfo) -> Array:
    """Copies only what has the wrong type or is not dense."""
    array = as_numbers(value, info)
    if info.shape not in (array.shape, (1, *array.shape)):
        form = ": raw pixels as batch, height, width, channels" if info.color else ""
        raise ValueError(f"input {info.name!r} needs shape {info.shape}{form}, not {array.shape}")
    if array.dtype != info.dtype:
        array = _converted(array, info)
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _converted(array: Array, info: TensorInfo) -> Array:
    if info.dtype.kind == "f":
        return array.astype(info.dtype, order="C")
    with np.errstate(invalid="ignore"):
        result = array.astype(info.dtype, order="C")
    if not np.array_equal(result, array):
        advice = (
            "pass pixels of 0..255, as the model normalises them itself"
            if info.color
            else "round or clip them first"
        )
        raise ValueError(
            f"input {info.name!r} is {info.dtype}, and these {array.dtype} values do not all fit "
            f"it; {advice}"
        )
    return result


def check_output(array: object, info: TensorInfo) -> None:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"out for {info.name!r} must be a NumPy array, not {type(array).__name__}")
    if (array.dtype, array.shape) != (info.dtype, info.shape):
        raise ValueError(
            f"out for {info.name!r} must be {info.dtype} {info.shape}, "
            f"not {array.dtype} {array.shape}"
        )
    if not array.flags.carray:
        raise ValueError(f"out for {info.name!r} must be writable, aligned and C-contiguous")
