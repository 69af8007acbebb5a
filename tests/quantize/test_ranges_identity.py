"""A ranges file goes with its source model, whatever the passes and the target make of that."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.models import parse, random, reference, relative_error

from support import networks

RELEASED = Path(__file__).parents[1] / "compatibility" / "0.1"
X = random(1, 3, 8, 8)
VALUE = ("--input-value", "k=2")


def counting(*shape):
    """The same numbers with every release of NumPy."""
    return np.float32(np.arange(np.prod(shape)) % 7 - 3).reshape(shape) / 4


def network(alpha=0.25, last=0):
    return parse(
        f"""(float[N,3,8,8] x, float[1] k) => (float[?,?,?,?] y) {{
            c = Conv(x, u)  a = LeakyRelu<alpha={alpha}>(c)  d = Conv(a, v)  y = Mul(d, k) }}""",
        u=counting(16, 3, 1, 1),
        v=counting(8, 16, 3, 3) + np.float32(last),
    )


def save(work, model, samples, *flags, **options):
    path = work.folder / "ranges.yaml"
    work.compile(model, *work.calibration(samples), *flags, "--save-ranges", path, **options)
    return path


def notes_of(result):
    return [line for line in result.stderr.splitlines() if "--load-ranges:" in line]


def test_the_fingerprint_never_changes(work):
    path = save(work, network(), [[X]], *VALUE)
    assert 'model: "ee1a6188a19c58bc"' in path.read_text()


def test_the_same_export_saved_again_fits(work):
    path = save(work, network(), [[X]], *VALUE)
    blob = work.blob.read_bytes()
    model = onnx.shape_inference.infer_shapes(network())
    model.producer_name = model.doc_string = model.graph.node[0].doc_string = "other"
    model.graph.initializer.reverse()
    listed = model.graph.initializer[1]
    listed.CopyFrom(onnx.helper.make_tensor("u", 1, listed.dims, counting(16, 3, 1, 1).ravel()))
    source = work.folder / "again.onnx"
    onnx.save(model, source, save_as_external_data=True, size_threshold=0, location="data")
    spelled_out = ("--input-shape", "x=1x3x8x8", "--output", "y", "--input-value", "k=2.0")
    assert notes_of(work.compile(source, *spelled_out, "--load-ranges", path)) == []
    assert work.blob.read_bytes() == blob

    data = work.folder / "data"
    data.write_bytes(data.read_bytes()[:-4] + np.float32(9).tobytes())
    assert "another model" in work.refusal(source, *VALUE, "--load-ranges", path)

    model = network()
    model.metadata_props.add(key="author", value="someone")
    work.compile(model, *VALUE, "--load-ranges", path)


def test_what_changes_the_values_is_refused(work):
    path = save(work, network(), [[X]], *VALUE)
    for model, flags in [
        (network(alpha=0.5), VALUE),
        (network(last=1), VALUE),
        (network(), ("--input-value", "k=3")),
        (network(), (*VALUE, "--input-shape", "x=2x3x8x8")),
        (network(), (*VALUE, "--output", "d")),
        (network(), (*VALUE, "--mean", "1")),
        (network(), (*VALUE, "--std", "1,1,2")),
    ]:
        assert "another model" in work.refusal(model, *flags, "--load-ranges", path)
    cut = work.folder / "cut.yml"
    subgraphs = "{inputs: a, input_size_list: [1,16,8,8]}"
    cut.write_text(f"models: {{model_file_path: model.onnx, subgraphs: {subgraphs}}}")
    assert "another model" in work.refusal(cut, *VALUE, "--load-ranges", path)


def test_a_branch_and_a_function_count(work):
    def model(in_branch, in_function):
        built = parse(
            f"""(float[1,3,8,8] x) => (float[?,?,?,?] y) {{ c = Conv(x, u)  d = own.Curve(c)
                y = If (yes) < then_branch = a () => (float[?,?,?,?] p) {{ p = {in_branch}(d) }},
                    else_branch = b () => (float[?,?,?,?] q) {{ q = Abs(d) }} > }}
            <domain: "own", opset_import: ["" : 13]> Curve (i) => (o) {{ o = {in_function}(i) }}""",
            u=random(4, 3, 1, 1),
            yes=np.array(True),
        )
        built.opset_import.add(domain="own", version=1)
        return built

    path = save(work, model("Neg", "Tanh"), [[X]])
    work.compile(model("Neg", "Tanh"), "--load-ranges", path)
    for other in (model("Abs", "Tanh"), model("Neg", "Relu")):
        assert "another model" in work.refusal(other, "--load-ranges", path)


@pytest.mark.parametrize(("first", "second"), [("cpu", "rk3588"), ("rk3588", "cpu")])
def test_only_the_packed_stem_loses_its_tuning_on_another_target(work, first, second):
    model, flags = networks.network(16, tail=False), networks.IMAGE_FLAGS
    pictures = [[networks.pixels(16, seed)] for seed in range(4)]
    path = save(work, model, pictures, *flags, target=first)
    assert '"full (Conv 1x8x4x4)": [' in path.read_text()
    (note,) = notes_of(work.compile(model, *flags, "--load-ranges", path, target=second))
    assert "1 layer(s) are rounded to nearest" in note and note.endswith(": 'c1'")
    floats = reference(model, [networks.normalised(pictures[0][0])])[0]
    assert relative_error(work.run(pictures[0], "--device", "cpu")[0], floats) < 0.05


def test_the_order_of_equalising_does_not_count(work):
    """Packing makes the first layer the newest, so its gains reach the second one last."""
    model = parse(
        """(float[1,3,8,8] x) => (float[?,?,?,?] y) {
            c = Conv<strides=[2,2]>(x, u)  a = Relu(c)  d = Conv(a, v)  b = Relu(d)  y = Conv(b, v2)
        }""",
        u=random(16, 3, 3, 3),
        v=random(16, 16, 1, 1),
        v2=random(8, 16, 1, 1),
    )
    path = save(work, model, [[networks.pixels(8, 0)]], *networks.IMAGE_FLAGS)
    result = work.compile(model, *networks.IMAGE_FLAGS, "--load-ranges", path, target="rk3588")
    assert notes_of(result)[0].endswith("in this build: 'c'")


def test_weights_of_the_same_shape_are_told_apart(work):
    """Without the passes, the factor is not folded into the last layer."""
    path = save(work, network(), [[X]], *VALUE, "--no-optimize")
    result = work.compile(network(), *VALUE, *work.calibration([[X]]), "--load-ranges", path)
    assert notes_of(result)[-1].endswith("tuned weights for their form in this build: 'd'")
    floats = reference(network(), [X, np.float32([2])])[0]
    assert relative_error(work.run([X])[0], floats) < 0.03


def test_a_tensor_that_has_vanished_is_passed_over(work):
    path = save(work, network(), [[X]], *VALUE, target="rk3588")
    blob = work.blob.read_bytes()
    lines = 'ranges:\n  "c": [0, 1]\n  "d (Remap 1x8)#2": [0, 1]\n  "c before a": [0, 1]\n'
    text = path.read_text().replace("ranges:\n", lines)
    path.write_text(text.replace("layers:\n", 'layers:\n  "a": fp32\n'))
    result = work.compile(network(), *VALUE, "--load-ranges", path, target="rk3588")
    unused, precision = notes_of(result)
    assert "3 line(s) are not used" in unused and "'c', 'd (Remap 1x8)#2'" in unused
    assert precision.startswith("warning") and "'a' has no effect" in precision
    assert work.blob.read_bytes() == blob


def test_ranges_after_gains_that_cannot_be_applied_are_measured_again(work):
    """--proven-only takes the LeakyRelu out of its convolution."""
    model = parse(
        """(float[1,3,8,8] x) => (float[?,?,?,?] y) { c = Conv(x, u)  a = LeakyRelu(c)
            p = AveragePool<kernel_shape=[2,2]>(a)  y = Conv(p, v) }""",
        u=random(16, 3, 1, 1) * np.geomspace(0.01, 1, 16, dtype=np.float32).reshape(16, 1, 1, 1),
        v=random(8, 16, 1, 1),
    )
    path = save(work, model, [[X]], target="rk3588")
    flags = ("--proven-only", "--load-ranges", path)
    said = work.refusal(model, *flags, target="rk3588")
    assert "gains of 'a'" in said and "'p' have no range; add --calibration" in said
    result = work.compile(model, *flags, *work.calibration([[X]]), target="rk3588")
    _, measured, rounded = notes_of(result)
    assert "3 tensor(s) have no range in the file, and were measured" in measured
    assert rounded.endswith(": 'c', 'y'")
    assert relative_error(work.run([X], "--device", "cpu")[0], reference(model, [X])[0]) < 0.05


def test_a_tensor_that_only_moves_values_takes_its_inputs_range(work):
    model = parse(
        """(float[1,3,8,8] x) => (float[?,?,?,?] y) {
            c = Conv(x, u)  p = MaxPool<kernel_shape=[2,2]>(c)  y = Conv(p, v) }""",
        u=random(16, 3, 1, 1),
        v=random(8, 16, 1, 1),
    )
    path = save(work, model, [[X]])
    blob = work.blob.read_bytes()
    path.write_text(re.sub(r'  "p": .*\n', "", path.read_text()))
    (note,) = notes_of(work.compile(model, "--load-ranges", path))
    assert note.endswith("take their input's: 'p'") and work.blob.read_bytes() == blob


def test_version_1_loads_whole_and_converts(work):
    source, converted = RELEASED / "model.onnx", work.folder / "converted.yaml"

    def load(path, *more):
        flags = (*networks.IMAGE_FLAGS, "--load-ranges", path, *more)
        assert notes_of(work.compile(source, *flags, target="rk3588")) == []
        return work.blob.read_bytes()

    blob = load(RELEASED / "ranges.yaml", "--save-ranges", converted)
    assert "knapper_ranges: 2" in converted.read_text() and load(converted) == blob
    untuned = work.folder / "untuned.yaml"
    untuned.write_text(re.sub("weights: .*", "", (RELEASED / "ranges.yaml").read_text()))
    assert load(untuned) != blob


def test_version_1_is_refused_where_it_does_not_fit(work):
    source, path = RELEASED / "model.onnx", work.folder / "ranges.yaml"
    shutil.copy(RELEASED / "ranges.yaml.weights", work.folder)
    path.write_text((RELEASED / "ranges.yaml").read_text().replace("[1, 5.6", "[2, 5.6"))
    flags = (*networks.IMAGE_FLAGS, "--load-ranges", path)
    assert "gains have been edited" in work.refusal(source, *flags, target="rk3588")
    assert "another --target" in work.refusal(source, *flags, target="cpu")
