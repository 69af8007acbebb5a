"""A camera's frame, or a picture, as the runtime takes it."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import _native
from ._tensors import Array, TensorInfo

FrameFormat = Literal["nv12", "nv21", "nv16", "yuyv", "rgb", "bgr", "rgba", "gray"]

# In the order of knap_frame_format: its array's channels, and rows for each of the frame's.
_FORMATS = {
    "nv12": (1, 1.5),
    "nv21": (1, 1.5),
    "nv16": (1, 2),
    "yuyv": (2, 1),
    "rgb": (3, 1),
    "bgr": (3, 1),
    "rgba": (4, 1),
    "gray": (1, 1),
}
_BY_CHANNELS = {1: "gray", 3: "bgr"}


class Frame:
    """Pixels, and how to read them. They are not copied, so leave them alone while they are in use.

    Without `size`, `data` is a Pillow image, or a uint8 array as OpenCV has it: BGR or grey unless
    `format` says otherwise. With `size`, as width and height, it is any bytes or the descriptor of
    a DMA buffer, and the stride and offsets count bytes. `crop` is x, y, width, height.
    """

    def __init__(
        self,
        data: Any,
        format: FrameFormat | None = None,
        *,
        size: Sequence[int] | None = None,
        stride: int = 0,
        offset: int = 0,
        chroma_offset: int = 0,
        crop: Sequence[int] | None = None,
        bt709: bool = False,
        full_range: bool = False,
    ) -> None:
        name: str | None = format
        if size is None and hasattr(data, "convert"):
            data, name = data.convert("RGB"), "rgb"
        if (name is not None or size is not None) and name not in _FORMATS:
            raise ValueError(f"format must be one of {tuple(_FORMATS)}, not {format!r}")
        if size is None:
            if stride or offset or chroma_offset or isinstance(data, int | bytes | bytearray):
                raise ValueError(
                    "raw bytes and descriptors need a format and a size, and only they take a "
                    "stride or offset"
                )
            self._array, name, size = _picture(data, name)
            stride = self._array.strides[0]
            span = stride * (len(self._array) - 1) + self._array[0].size
        else:
            self._array = np.frombuffer(b"" if isinstance(data, int) else data, np.uint8)
            span = self._array.size
        self.width, self.height = map(operator.index, size)
        area = [0] * 4 if crop is None else list(map(operator.index, crop))
        if crop is not None and (len(area) != 4 or min(area[2:]) < 1):
            raise ValueError(f"crop must be x, y, width and height, and not empty, but is {crop}")
        numbers = (self.width, self.height, *area, stride, offset, chroma_offset)
        if min(numbers) < 0 or max(numbers) >= 2**31:
            raise ValueError("a frame's size, crop, stride and offsets are from 0 to 2**31 - 1")
        address, descriptor = (0, data) if isinstance(data, int) else (self._array.ctypes.data, -1)
        self.native = _native.Frame(
            list(_FORMATS).index(str(name)) + 1,
            self.width,
            self.height,
            _native.Plane(address, span, descriptor, offset, stride),
            _native.Plane(0, 0, -1, chroma_offset, 0),
            bool(bt709),
            bool(full_range),
            area,
        )

    def to_input(self, info: TensorInfo) -> Array:
        """The crop, converted and fitted to an image input, with a batch of 1."""
        if info.color is None:
            raise ValueError(
                f"input {info.name!r} takes no pixels; compile the model with its mean and std"
            )
        picture: Array = np.empty((1, *info.shape[1:]), np.uint8)
        self.native.fit(
            ("rgb", "bgr", "gray").index(info.color) + 1, info.resize == "letterbox", picture
        )
        return picture


def _picture(data: Any, name: str | None) -> tuple[Array, str, tuple[int, int]]:
    array = np.asarray(data)
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or array.size == 0:
        found = (
            "None, as cv2.imread gives for a bad file"
            if data is None
            else f"{array.dtype} {array.shape}"
        )
        raise ValueError(f"a picture is a uint8 array of height, width and channels, not {found}")
    array = np.atleast_3d(array)
    rows, width, channels = array.shape
    name = name or _BY_CHANNELS.get(channels)
    if name is None:
        raise ValueError(
            f"an array of {channels} channels needs a format, as in Frame(array, 'rgba'); "
            "for OpenCV's BGRA, pass array[..., :3]"
        )
    wanted, rows_each = _FORMATS[name]
    if channels != wanted or rows % rows_each:
        raise ValueError(f"an array of shape {array.shape} is no frame in {name}; give its size")
    if not array[0].flags.c_contiguous or array.strides[0] < width * channels:
        array = array.copy()
    return array, name, (width, int(rows / rows_each))
