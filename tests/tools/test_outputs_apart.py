"""No output replaces a file that its command reads, or another of its outputs."""

import os
import shutil

import numpy as np
import onnx
import pytest
from support.commands import DEMO, YOLO_FLAGS, Workspace, command, files_in
from support.models import parse, random
from support.vendor_models import CONV, write_dataset

PIXELS = ("--mean", "120", "--std", "60")
CALIBRATED = ("m.onnx", *PIXELS, "--calibration", "data/dataset.txt")
RELOADED = ("m.onnx", *PIXELS, "--load-ranges", "edited.yaml")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    write_dataset(folder / "data", 4)
    model = onnx.ModelProto.FromString(CONV.SerializeToString())
    apart = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, **apart)
    onnx.save(CONV, folder / "whole.onnx")
    (folder / "c.yml").write_text("models: {model_file_path: m.onnx, dataset: data/dataset.txt}")
    (folder / "cut.yml").write_text(
        "models: {model_file_path: whole.onnx, "
        "subgraphs: {inputs: inner, input_size_list: [1,6,8,12]}}"
    )
    np.save(folder / "x.npy", random(1, 3, 8, 12))
    command("knapper", "compile", *CALIBRATED, "-o", "a", "--save-ranges", "r.yaml", cwd=folder)
    shutil.copy(folder / "r.yaml", folder / "edited.yaml")
    command("knapper", "compile", "m.onnx", "-o", "m.knap", cwd=folder)
    command("knapper-run", "m.knap", "--device", "sim", "--dump-jobs", "jobs", cwd=folder)
    shutil.copytree(min((folder / "jobs").iterdir()), folder / "job")
    return folder


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made, tmp_path, dirs_exist_ok=True)


def assert_refused(folder, *words):
    before = files_in(folder), set(folder.rglob("*"))
    result = command(*words, status=1, cwd=folder)
    message = result.stderr.splitlines()[-1]
    assert message.startswith("error: ") and "would replace" in message and not result.stdout
    assert "#" not in result.stderr, "no work was begun"
    assert (files_in(folder), set(folder.rglob("*"))) == before


@pytest.mark.parametrize(
    ("words", "inputs"),
    [
        (CALIBRATED, ["m.onnx", "w", "v", "data/dataset.txt", "data/pictures/3.png"]),
        (("m.onnx", "--calibration", "data"), ["data/pictures/0.png"]),
        (("m.onnx", "--calibration", "x.npy"), ["x.npy"]),
        (RELOADED, ["edited.yaml", "r.yaml.weights"]),
        (("m.onnx", "--input-value", "x=x.npy"), ["x.npy"]),
        (("m.onnx", "--output", "first"), ["v"]),
        (("c.yml",), ["c.yml", "m.onnx", "w", "data/dataset.txt", "data/pictures/1.png"]),
        (("cut.yml",), ["cut.yml", "whole.onnx"]),
    ],
)
def test_every_input_is_safe_from_every_output(folder, words, inputs):
    for path in inputs:
        assert_refused(folder, "knapper", "compile", *words, "-o", path)
        assert_refused(folder, "knapper", "compile", *words, "-o", "new", "--save-ranges", path)
        assert_refused(folder, "knapper", "analyze", *words, "--html", path)


def test_other_names_for_an_input(folder):
    os.link(folder / "w", folder / "hard")
    (folder / "soft").symlink_to("w")
    (folder / "deep").symlink_to("data/pictures")
    for path in ("hard", "soft", folder / "w", "deep/../../w", "missing/../w", "missing/../soft"):
        assert_refused(folder, "knapper", "compile", "m.onnx", "-o", path)
        assert_refused(folder, "knapper", "simplify", "m.onnx", "-o", path)


def test_tuned_weights_that_were_read(folder):
    assert_refused(folder, "knapper", "compile", *RELOADED, "-o", "new", "--save-ranges", "r.yaml")
    command("knapper", "compile", *RELOADED, "-o", "a", "--save-ranges", "s.yaml", cwd=folder)


def test_weights_in_a_branch(tmp_path):
    model = parse(
        """(bool c) => (float[2] y) { y = If (c) <
            then_branch = a () => (float[2] p) { p = Constant <value = float[2] {1, 2}> () },
            else_branch = b () => (float[2] q) { q = Constant <value = float[2] {3, 4}> () }> }"""
    )
    tensor = model.graph.node[0].attribute[0].g.node[0].attribute[0].t
    tensor.ClearField("float_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="w")
    (tmp_path / "w").write_bytes(np.float32([1, 2]).tobytes())
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    command("knapper", "compile", "m.onnx", "-o", "a", cwd=tmp_path)
    assert_refused(tmp_path, "knapper", "compile", "m.onnx", "-o", "w")


def test_two_outputs_that_are_one_file(folder):
    (folder / "dangling").symlink_to("new")
    (folder / "here").symlink_to(".")
    os.link(folder / "r.yaml", folder / "hard")
    for name, flag in (("compile", "-o"), ("analyze", "--html")):
        for first, ranges in [
            ("new", "here/new"),
            ("dangling", "new"),
            ("new.weights", "new"),
            ("hard", "r.yaml"),
        ]:
            words = (flag, first, "--save-ranges", ranges)
            assert_refused(folder, "knapper", name, *CALIBRATED, *words)


def test_what_is_only_near_an_input_is_written(folder):
    (folder / "dangling").symlink_to("new")
    for output in ("data/pictures/m.knap", "data/pictures/m.knap", "/dev/null", "dangling"):
        command("knapper", "compile", "m.onnx", "--calibration", "data", "-o", output, cwd=folder)
    assert (folder / "dangling").is_symlink() and (folder / "new").is_file()
    (folder / "circle").symlink_to("circle")
    words = ("knapper", "compile", "m.onnx", "-o", "circle")
    assert "circle: cannot write it" in command(*words, status=1, cwd=folder).stderr


def test_the_runner(folder):
    shutil.copy(folder / "x.npy", folder / "output_0.npy")
    assert_refused(folder, "knapper-run", "m.knap", "output_0.npy")
    assert_refused(folder, "knapper-run", "m.knap", "output_0.npy", "-o", "new/..")
    command("knapper-run", "m.knap", "output_0.npy", "--bench", 1, cwd=folder)
    (folder / "data/output_0.npy").symlink_to("../m.knap")
    assert_refused(folder, "knapper-run", "m.knap", "x.npy", "-o", "data")
    dump = ("--device", "sim", "--dump-jobs", "jobs")
    for path in max((folder / "jobs").iterdir()).iterdir():
        shutil.copy(folder / "x.npy", path)
        assert_refused(folder, "knapper-run", "m.knap", path, *dump)
    command("knapper-run", "m.knap", "x.npy", *dump, cwd=folder)


def test_replay(folder):
    for path in (folder / "job").iterdir():
        assert_refused(folder, "knapper", "replay", "job", "-o", path)
    for _ in range(2):
        command("knapper", "replay", "job", "-o", "job/out.bin", cwd=folder)


def test_the_app(tmp_path):
    Workspace(tmp_path).compile(DEMO / "shapes.onnx", *YOLO_FLAGS)
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    for name in ("a.jpg", "b.jpg"):
        shutil.copy(DEMO / "scene.jpg", tmp_path / "in" / name)
    shutil.copy(DEMO / "scene.txt", tmp_path / "in/a.txt")
    (tmp_path / "names").write_text("a\nb\nc\nd\n")
    app = ("knapper-yolov5", "model.knap", "--labels", "names")
    for path in ("model.knap", "names", "in/a.txt", "in/b.jpg"):
        assert_refused(tmp_path, *app, "--eval", "in", "--detections", path)
    assert_refused(tmp_path, *app, "in/a.jpg", "-o", "missing/../in/a.jpg")
    assert_refused(tmp_path, *app, "in", "-o", "missing/../in")
    for target in ("../model.knap", "../names", "../in/a.jpg", "a.jpg"):
        (tmp_path / "out/b.jpg").symlink_to(target)
        assert_refused(tmp_path, *app, "in", "-o", "out")
        (tmp_path / "out/b.jpg").unlink()
