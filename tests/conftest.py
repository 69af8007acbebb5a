import os
from pathlib import Path

import pytest
from support.commands import ROOT, SANITIZED, Workspace, output_of


@pytest.fixture(scope="session")
def data():
    """The folder of test models and pictures, which are not part of the repository."""
    folder = os.environ.get("KNAPPER_TEST_DATA")
    if not folder:
        pytest.skip("KNAPPER_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="session")
def write_faults(tmp_path_factory):
    """Gives the environment for a command that meets the faults of support/write_faults.c."""
    if SANITIZED:
        pytest.skip("the sanitizer has to be the first library loaded")
    library = tmp_path_factory.mktemp("faults") / "write_faults.so"
    output_of("cc", "-shared", "-fPIC", ROOT / "tests/support/write_faults.c", "-o", library)
    return lambda **faults: {**os.environ, "LD_PRELOAD": str(library), **faults}
