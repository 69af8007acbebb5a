"""Detectors whose outputs are known: constants, behind a layer that reads the picture."""

import numpy as np
from onnx import helper
from support.models import parse

SIZE = 64
STRIDES = (8, 16, 32)
CELLS = sum((SIZE // stride) ** 2 for stride in STRIDES)


def giving(*outputs, **metadata):
    ports = ", ".join(
        f"float[{','.join(map(str, out.shape))}] y{i}" for i, out in enumerate(outputs)
    )
    sums = " ".join(f"y{i} = Add(nothing, c{i})" for i in range(len(outputs)))
    model = parse(
        f"""(float[1,3,{SIZE},{SIZE}] x) => ({ports}) {{
            peak = ReduceMax<keepdims=0>(x)  nothing = Mul(peak, zero)  {sums} }}""",
        zero=np.float32(0),
        **{f"c{i}": np.float32(out) for i, out in enumerate(outputs)},
    )
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model


def columns(*rows, count=CELLS):
    """YOLOv8's output, with these predictions first."""
    output = np.zeros((1, len(rows[0]), count))
    output[0, :, : len(rows)] = np.transpose(rows)
    return output


def grids(channels, stride, row, column, values, background=0.0):
    """A map for each grid. One cell has these values."""
    maps = [np.full((1, channels, SIZE // each, SIZE // each), background) for each in STRIDES]
    maps[STRIDES.index(stride)][0, : len(values), row, column] = values
    return maps


def by_grid(*kinds):
    return [each for maps in zip(*kinds, strict=True) for each in maps]
