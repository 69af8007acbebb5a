"""Small graphs from public failure reports, laid out like ONNX's backend tests."""

import os
from pathlib import Path

import onnx
import pytest
from support.models import assert_close


def case_names():
    """A placeholder without the test data, so that the skip shows."""
    folder = os.environ.get("KNAPPER_TEST_DATA")
    if not folder:
        return ["cases"]
    return sorted(path.parent.name for path in Path(folder).glob("cases/*/model.onnx"))


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def tensors(folder, kind):
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


@pytest.mark.parametrize("name", case_names())
def test_case(data, work, name):
    folder = data / "cases" / name
    model, flags = folder / "model.onnx", lines(folder / "flags.txt")
    if expected := lines(folder / "error.txt"):
        message = work.refusal(model, *flags)
        assert [line for line in expected if line not in message] == [], message
        return
    work.compile(model, *flags)
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}
    names = [entry.name for entry in graph.input if entry.name not in weights]
    given = dict(zip(names, tensors(folder / "test_data_set_0", "input"), strict=True))
    inputs = [given[port["name"]] for port in work.inspect()["inputs"]]
    assert_close(work.run(inputs), tensors(folder / "test_data_set_0", "output"))
