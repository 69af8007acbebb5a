"""ONNX's node tests: the listed ones give ONNX's outputs, and all others are refused."""

import pytest
from support.commands import ROOT, command

from support import node_cases

SELECTED = node_cases.selected()
PASSING = node_cases.passing()


def test_the_list_is_long_enough():
    assert len(SELECTED) == 1512
    assert set(PASSING) <= set(SELECTED)
    assert len(PASSING) >= 1300


@pytest.mark.parametrize("name", PASSING)
def test_passes(work, name):
    case = node_cases.NodeCase(name, work)
    case.compile(PASSING[name], status=0)
    case.check_outputs(PASSING[name])


@pytest.mark.parametrize("name", [name for name in SELECTED if name not in PASSING])
def test_is_refused(work, name):
    _, result = node_cases.NodeCase(name, work).compile_as_advised()
    assert result.returncode != 0, "it compiles now; see support/node_cases.py for how to list it"
    assert (result.returncode, result.stderr.count("error:")) == (1, 1), result.stderr


def test_the_operator_page_is_current():
    page = (ROOT / "docs" / "operators.md").read_text()
    assert page == command("knapper", "operators").stdout, "knapper operators > docs/operators.md"
