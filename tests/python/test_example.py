import cv2
import pytest
from support.classifier import MODEL, picture, printed_scores, scores_of
from support.commands import ROOT, output_of


def test_classify(installed, work, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for seed in range(24):
        cv2.imwrite(str(folder / f"{seed}.png"), picture(seed)[..., ::-1])
    script = ROOT / "examples/classify.py"
    text = output_of(installed.python, script, work.path_of(MODEL), folder, folder / "0.png")
    expected = scores_of(picture(0), (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
    printed = printed_scores(text)
    assert [score for _, score in printed] == pytest.approx(sorted(expected)[:-6:-1], abs=0.1)
    assert all(score == pytest.approx(expected[index], abs=0.1) for index, score in printed)
