"""What NumPy writes is read as NumPy reads it, or refused by name."""

import numpy as np
import pytest
from support.commands import command
from support.models import parse

CODES = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
VALUES = np.arange(24).reshape(2, 3, 4) * 5


def compile_copies(work, count):
    ports = [", ".join(f"float[2,3,4] {name}{i}" for i in range(count)) for name in "xy"]
    nodes = " ".join(f"y{i} = Identity(x{i})" for i in range(count))
    work.compile(parse(f"({ports[0]}) => ({ports[1]}) {{ {nodes} }}"))


def test_every_type_byte_order_and_layout(work):
    arrays = [
        VALUES.astype(end + code, order=order) for code in CODES for end in "<>" for order in "CF"
    ]
    compile_copies(work, len(arrays))
    for array, copy in zip(arrays, work.run(arrays), strict=True):
        np.testing.assert_array_equal(copy, array.astype(np.float32), str(array.dtype))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (VALUES.astype(np.complex64), "'<c8'"),
        (VALUES.astype(object), "'|O'"),
        (VALUES.astype("U1"), "'<U1'"),
        (VALUES.astype([("a", "f4")]), "records"),
        (VALUES * 1e300, "float64 values do not all fit float32"),
        (VALUES + 2**24, "int64 values do not all fit float32"),
    ],
)
def test_other_types_are_refused(work, array, cause):
    compile_copies(work, 1)
    (path,) = work.save([array])
    message = command("knapper-run", work.blob, path, status=1).stderr
    assert str(path) in message and cause in message
