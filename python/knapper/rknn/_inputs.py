"""From arrays as the vendor's `inference` takes them to arrays as the model does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._errors import warn
from .._tensors import Array, TensorInfo, as_numbers

# How far past 0..255 a pixel may be: cubic resizing overshoots at edges.
_OVERSHOOT = 64


def fit_inputs(
    inputs: Sequence[ArrayLike] | Array,
    data_format: str | Sequence[str | None] | None,
    plans: Sequence[Sequence[TensorInfo]],
) -> list[Array]:
    infos = plans[0]
    values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
    if len(values) != len(infos):
        names = [info.name for info in infos]
        raise ValueError(f"inputs has {len(values)} array(s), but the model's inputs are {names}")
    formats = (
        [data_format] if data_format is None or isinstance(data_format, str) else list(data_format)
    )
    if len(formats) == 1:
        formats *= len(infos)
    if len(formats) != len(infos):
        raise ValueError(f"data_format has {len(formats)} items for {len(infos)} input(s)")
    if len(plans) > 1:
        infos = _plan_for(values, formats, plans)
    return list(map(_fit, values, formats, infos))


def _plan_for(
    values: Sequence[ArrayLike],
    formats: Sequence[str | None],
    plans: Sequence[Sequence[TensorInfo]],
) -> Sequence[TensorInfo]:
    def fits(value: ArrayLike, data_format: str | None, info: TensorInfo) -> bool:
        wanted = info.shape
        if len(wanted) == 4:
            planar = str(data_format or "nhwc").lower() == "nchw"
            order = (
                (0, 1, 2, 3)
                if planar != bool(info.color)
                else (0, 3, 1, 2)
                if planar
                else (0, 2, 3, 1)
            )
            wanted = tuple(wanted[axis] for axis in order)
        return [n for n in np.shape(value) if n != 1] == [n for n in wanted if n != 1]

    for infos in plans:
        if all(map(fits, values, formats, infos)):
            return infos
    raise ValueError(
        f"the inputs have shapes {[np.shape(value) for value in values]}, which with this "
        "data_format fit none of "
        f"the model's {[[info.shape for info in infos] for infos in plans]}"
    )


def _fit(value: ArrayLike, data_format: str | None, info: TensorInfo) -> Array:
    array = as_numbers(value, info)
    if len(info.shape) == 4:
        array = _in_model_order(array, str(data_format or "nhwc").lower(), info)
    elif array.size == 1 and np.prod(info.shape) == 1:
        array = array.reshape(info.shape)
    return _rounded(array, info) if info.color and array.dtype.kind == "f" else array


def _in_model_order(array: Array, data_format: str, info: TensorInfo) -> Array:
    """An image input is NHWC. Any other counts as NCHW, as it does for the vendor."""
    same = (0, 1, 2, 3)
    orders = (
        {"nhwc": same, "nchw": (0, 2, 3, 1)} if info.color else {"nhwc": (0, 3, 1, 2), "nchw": same}
    )
    if data_format not in orders:
        raise ValueError(f"data_format must be 'nhwc' or 'nchw', not {data_format!r}")
    shapes = {
        name: tuple(info.shape[order.index(axis)] for axis in range(4))
        for name, order in orders.items()
    }
    for name in sorted(orders, key=lambda name: name != data_format):
        shape = shapes[name]
        channels = 3 if name == "nhwc" else 1
        grey = shape[:channels] + shape[channels + 1 :] if shape[channels] == 1 else shape
        if {array.shape, (1, *array.shape)}.isdisjoint({shape, grey}):
            continue
        if name != data_format:
            warn(
                f"input {info.name!r} has shape {array.shape}, which does not fit data_format "
                f"'{data_format}', so it is read as '{name}'"
            )
        return array.reshape(shape).transpose(orders[name])
    raise ValueError(
        f"input {info.name!r} needs shape {shapes[data_format]} with data_format '{data_format}', "
        f"not {array.shape}"
    )


def _rounded(pixels: Array, info: TensorInfo) -> Array:
    low, high = float(pixels.min()), float(pixels.max())
    rounded = np.clip(np.rint(pixels), 0, 255)
    if np.array_equal(rounded, pixels):
        return rounded.astype(np.uint8)
    # Normalised values are small, and usually negative in places.
    if not (low >= -_OVERSHOOT and high <= 255 + _OVERSHOOT and high > max(8, -2 * low)):
        raise ValueError(
            f"input {info.name!r} takes pixels of 0..255 and normalises them itself, but these "
            f"floats run from {low:.4g} to {high:.4g}. Pass the pixels; or convert the model "
            "without mean_values, std_values and calibration pictures, so that it takes floats"
        )
    warn(f"input {info.name!r} takes 8-bit pixels, so these floats are rounded and kept to 0..255")
    return rounded.astype(np.uint8)
