"""Matrix products against NumPy."""

import os

import numpy as np
import pytest
from support.models import assert_close, parse, random, reference


def declared(name, array):
    return f"float[{','.join(map(str, array.shape))}] {name}" if array.ndim else f"float {name}"


@pytest.mark.parametrize("isa", ["scalar", ""])
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [((250, 33), (33, 70)), ((2, 1, 9, 5), (3, 5, 32)), ((7,), (7, 3)), ((4, 3, 7), (7,))],
)
def test_mat_mul(work, left, right, constant, isa):
    a, b = random(*left), random(*right, seed=1)
    inputs = [a] if constant else [a, b]
    ports = ", ".join(declared(*port) for port in zip("ab", inputs, strict=False))
    text = f"({ports}) => ({declared('y', a @ b)}) {{ y = MatMul(a, b) }}"
    work.compile(parse(text, **({"b": b} if constant else {})))
    assert_close(work.run(inputs, env={**os.environ, "KNAPPER_ISA": isa}), [a @ b])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iij->ji", [(3, 3, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("i,j", [(3,), (4,)]),
        ("ij,ij->", [(3, 1), (3, 4)]),
    ],
)
def test_einsum(work, equation, shapes):
    inputs = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    expected = np.asarray(np.einsum(equation, *inputs))
    names = "abc"[: len(inputs)]
    ports = ", ".join(declared(*port) for port in zip(names, inputs, strict=True))
    node = f'y = Einsum<equation="{equation}">({", ".join(names)})'
    work.compile(parse(f"({ports}) => ({declared('y', expected)}) {{ {node} }}"))
    assert_close(work.run(inputs), [expected])


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_integer_convolutions_stay_exact(work, target, precision):
    generator = np.random.default_rng(0)
    x = generator.integers(0, 256, (1, 32, 20, 20), np.uint8)
    model = parse(
        "(uint8[1,32,20,20] x) => (int32[?,?,?,?] y) { y = ConvInteger(x, w) }",
        w=generator.integers(0, 256, (16, 32, 3, 3), np.uint8),
    )
    work.compile(model, "--precision", precision, target=target)
    assert_close(work.run([x]), reference(model, [x]), rtol=0, atol=0)
