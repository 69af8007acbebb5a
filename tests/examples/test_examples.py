"""The C and C++ examples. The Python one is tested with the package."""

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


@pytest.mark.parametrize(("frames", "extra"), [(0, 0), (2, 0), (10, 0), (4, 7)])
def test_three_frames_keeps_their_order(blob, tmp_path, frames, extra):
    pictures = [picture(seed) for seed in range(frames)]
    (tmp_path / "frames").write_bytes(b"".join(map(bytes, pictures)) + bytes(extra))
    with open(tmp_path / "frames") as stream:
        result = command("example-three-frames", blob, stdin=stream, status=int(extra > 0))
    assert printed_scores(result.stdout) == [best_of(pixels, 1)[0] for pixels in pictures]
    assert ("cut short" in result.stderr) == (extra > 0)
