import os
from pathlib import Path

import pytest
from support.commands import Workspace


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
