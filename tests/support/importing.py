"""Checks that a model means the same to ONNX Runtime, the compiler and the simplifier."""

import onnx
from support.commands import command
from support.models import assert_close, reference


def simplify(work, model, *flags):
    path = work.folder / "simple.onnx"
    command("knapper", "simplify", work.path_of(model), "-o", path, *flags)
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def check(work, model, *samples, flags=(), tolerance=1e-4):
    """Each sample is a list of inputs. Gives the simplified model."""
    work.compile(model, *flags)
    simple = simplify(work, model, *flags)
    for inputs in samples:
        expected = reference(model, inputs)
        assert_close(work.run(inputs), expected, tolerance, tolerance)
        assert_close(reference(simple, inputs), expected, tolerance, tolerance)
    return simple


def operators(model):
    return [node.op_type for node in model.graph.node]
