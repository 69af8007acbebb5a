"""Small graphs from public failure reports, laid out like ONNX's backend tests."""

import os
from pathlib import Path

import pytest
from support.case_folders import inputs_for, lines, tensors
from support.models import assert_close


def case_names():
    """A placeholder without the test data, so that the skip shows."""
    folder = os.environ.get("KNAPPER_TEST_DATA")
    if not folder:
        return ["cases"]
    return sorted(path.parent.name for path in Path(folder).glob("cases/*/model.onnx"))


@pytest.mark.parametrize("name", case_names())
def test_case(data, work, name):
    folder = data / "cases" / name
    model, flags = folder / "model.onnx", lines(folder / "flags.txt")
    if expected := lines(folder / "error.txt"):
        message = work.refusal(model, *flags)
        assert [line for line in expected if line not in message] == [], message
        return
    work.compile(model, *flags)
    assert_close(work.run(inputs_for(work, folder)), tensors(folder, "output"))
