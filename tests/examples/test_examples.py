"""The C classifier. The other examples are tested with the Python package."""

import numpy as np
import pytest
from support.classifier import MODEL, picture, printed_scores, scores_of
from support.commands import command


@pytest.fixture
def blob(work):
    work.compile(MODEL, "--std=255")
    return work.blob


def best_of(pixels, count):
    scores = scores_of(pixels)
    return [
        (index, pytest.approx(scores[index], abs=1e-4)) for index in np.argsort(-scores)[:count]
    ]


def test_classify(blob, tmp_path):
    picture(0).tofile(tmp_path / "pixels")
    printed = command("example-classify", blob, tmp_path / "pixels").stdout
    assert printed_scores(printed) == best_of(picture(0), 5)
    assert "192 raw bytes" in command("example-classify", blob, blob, status=1).stderr
