"""`knapper compile` on the vendor's conversion YAML."""

import numpy as np
import onnx
import pytest
from support.commands import DEMO, command
from support.models import assert_close, parse, random, reference, relative_error
from support.vendor_models import CONV, FOUR, MEAN, STD, pixels, planar, write_dataset

YAML = """models:
    name: net  # the result
    platform: onnx
    model_file_path: ./my model.onnx
    subgraphs:
      input_size_list:
        - 1, 3, 8, 12
      outputs:
        - y
    quantize: True
    dataset: ./data/dataset.txt
    configs:
      quantized_dtype: asymmetric_quantized-8
      mean_values: [120, 110, 100]
      std_values: [60, 55, 50]
      quant_img_RGB2BGR: false
      quantized_algorithm: kl_divergence
      quantized_method: channel
      optimization_level: 3
"""
FLAGS = ("--mean", "120,110,100", "--std", "60,55,50")


@pytest.fixture
def config(work):
    folder = work.folder / "模型 folder"
    folder.mkdir()
    write_dataset(folder / "data")
    onnx.save(CONV, folder / "my model.onnx")

    def write(*changes, text=YAML, model=None):
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        if model is not None:
            onnx.save(model, folder / "my model.onnx")
        (folder / "config.yml").write_bytes(text.encode())
        return folder / "config.yml"

    return write


def blob_of(work, *arguments):
    assert "warning" not in work.compile(*arguments).stderr
    return work.blob.read_bytes()


def test_every_spelling_gives_the_model_that_flags_give(work, config):
    data = config().parent / "data/dataset.txt"
    expected = blob_of(work, CONV, *FLAGS, "--calibration", data, "--ranges", "kl")
    floats = reference(CONV, [planar(pixels(), MEAN, STD)])[0]
    assert relative_error(work.run([pixels()])[0], floats) < 0.1
    for changes in [
        [],
        [("models:", "\ufeffmodels:"), ("\n", "  \r\n")],
        [("./data/", ".\\data\\"), ("True", "yes"), ("platform: onnx", "platform: ONNX")],
        [("- 1, 3, 8, 12", "- [1, 3, 8, 12]"), ("[120, 110, 100]", "[[120.0, 1.1e2, 100]]")],
        [(":\n        - 1, 3, 8, 12", ": [1,3,8,12]"), ("[60, 55, 50]", "60 55 50")],
        [(":\n        - y", ": y"), ("[60, 55, 50]", "\n        - 60,55,50"), ("false", "[0]")],
        [("models:", "---\nmodels:"), ("    quantize: True\n", ""), ("level: 3", "level: None")],
    ]:
        assert blob_of(work, config(*changes)) == expected, changes


@pytest.mark.parametrize(("platform", "chip"), [("RK3576", "rk3576"), ("rk3566", "rk3568")])
def test_it_names_the_chip(work, config, platform, chip):
    path = config(("    configs:", f"    configs:\n      target_platform: {platform}"))
    command("knapper", "compile", path, "-o", work.blob)
    assert work.inspect()["target"] == chip


def test_flags_override_it(work, config):
    path = config(("    configs:", "    configs:\n      target_platform: rk9999"))
    message = command("knapper", "compile", path, "-o", work.blob, status=1).stderr
    assert "'rk9999'" in message and "cpu" in message
    flags = ["--precision", "fp32", "--input-shape", "2x3x8x12", "--output", "inner"]
    expected = blob_of(
        work, CONV, *flags, "--mean", "120,110,100", "--std", "255", "--color", "bgr"
    )
    assert blob_of(work, path, *flags, "--std", "255", "--color", "bgr") == expected


def test_without_quantize_the_dataset_is_ignored(work, config):
    work.compile(config(("True", "false"), ("dataset.txt", "missing.txt")))
    assert_close(work.run([pixels()]), reference(CONV, [planar(pixels(), MEAN, STD)]))


def test_a_folder_gets_the_named_file_and_no_source_is_replaced(work, config):
    path = config()
    command("knapper", "compile", path, "-o", work.folder)
    assert "rk3588" in command("knapper", "inspect", work.folder / "net.knap").stdout
    for source in (path, path.with_name("my model.onnx")):
        assert "replace" in command("knapper", "compile", path, "-o", source, status=1).stderr
    assert "my model.onnx for rk3588" in command("knapper", "analyze", path).stdout


def test_keys_without_effect_are_named(work, config):
    path = config(("level: 3", "level: 2\n      model_pruning: true\n      novel: 1"))
    warnings = [line for line in work.compile(path).stderr.splitlines() if "warning" in line]
    keys = ["line 21: 'novel' is unknown", "optimization_level is not", "model_pruning is not"]
    assert all(key in line for key, line in zip(keys, warnings, strict=True))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("platform: onnx", "platform: pytorch", "convert the pytorch model (with torch.onnx"),
        ("platform: onnx", "platform: caffe\n    prototxt_file_path: a", "convert the caffe"),
        ("platform: onnx", "platform: rk3588", "--target"),
        ("models:", "model:", "no 'models' key"),
        ("model_file_path", "# ", "no model_file_path"),
        ("my model", "other", "other.onnx: cannot open"),
        ("std_values", "std_value", "line 15: 'std_value' is unknown; write 'std_values'"),
        ("      optimization_level", "    optimization_level", "belongs under 'configs'"),
        ("std_values", "mean_values", "'mean_values' occurs twice"),
        ("True", "ture", "line 10, quantize: 'ture' is neither"),
        ("dataset: ", "# ", "no dataset"),
        ("[60, 55, 50]", "[60, 55, x]", "std_values"),
        ("[60, 55, 50]", "[[60], [55]]", "std_values is for 2 input(s), but the model has 1"),
        ("[60, 55, 50]", "[60, 55]", "2 numbers, but the input has 3"),
        ("[60, 55, 50]", "[60, 55, 0]", "above 0"),
        ("[60, 55, 50]", "[60, 55", "not valid YAML"),
        ("[60, 55, 50]", "&a [*a]", "std_values"),
        ("1, 3, 8", "-1, 3, 8", "input_size_list: item 1"),
        ("kl_divergence", "best", "'best' is unknown"),
        ("level: 3", "level: 3\n---\nmodels: {}", "several YAML documents"),
        ("      outputs:", "      inputs: [iner]\n      outputs:", "similar are 'inner'"),
        ("      outputs:", "      inputs: [x, x]\n      outputs:", "twice"),
        ("      outputs:", "      inputs: [w]\n      outputs:", "'w', which holds weights"),
    ],
)
def test_mistakes(work, config, old, new, words):
    assert words in work.refusal(config((old, new)))


def test_a_cut_names_what_it_still_needs(work, config):
    text = "models: {model_file_path: my model.onnx, subgraphs: {inputs: [a, b, row]}}"
    assert "also depend on 'depth'" in work.refusal(config(text=text, model=FOUR))
    message = work.refusal(config(("row", "row, depth"), text=text))
    assert "my model.onnx: input 'a' has free dimensions" in message


def cut_at(inputs, sizes):
    subgraphs = f"{{inputs: {inputs}, input_size_list: {sizes}}}"
    return f"models: {{model_file_path: my model.onnx, subgraphs: {subgraphs}}}"


def test_a_cut_takes_one_result_of_a_node_and_reorders(work, config):
    model = parse(
        """(float[2,4] x) => (float[1,4] y) {
            a, b = Split(x)  unread = Unknown(x)  c = Sub(a, b)  y = Mul(c, w) }""",
        w=random(1, 4),
    )
    path = config(text=cut_at("[b, x]", "[[1, 4], [2, 4]]"))
    apart = {"save_as_external_data": True, "size_threshold": 0}
    onnx.save(model, path.with_name("my model.onnx"), **apart)
    assert "warning" not in work.compile(path).stderr
    assert [port["name"] for port in work.inspect()["inputs"]] == ["b", "x"]
    b, x = random(1, 4, seed=1), random(2, 4)
    assert_close(work.run([b, x]), [(x[:1] - b) * random(1, 4)])


def test_a_cut_sees_what_a_branch_reads(work, config):
    model = parse(
        """(float[2] x, bool c) => (float[2] y) { a = Neg(x)  y = If (c) <
            then_branch = yes () => (float[2] p) { p = Abs(a) },
            else_branch = no () => (float[2] q) { q = Abs(x) } > }"""
    )
    message = work.refusal(config(text=cut_at("[a, c]", "[[2], [1]]"), model=model))
    assert "also depend on 'x'" in message


def test_an_input_that_is_cut_off_may_get_a_value(work, config):
    model = parse("(float[2] x, float[2] k) => (float[2] y) { a = Neg(x)  y = Add(a, k) }")
    work.compile(config(text=cut_at("[a]", "[[2]]"), model=model), "--input-value", "k=1,2")
    assert_close(work.run([random(2)]), [random(2) + np.float32([1, 2])])


@pytest.mark.parametrize(
    ("port", "mean", "axis"),
    [
        ("float[1,5,4,3]", [1, 2, 3], 3),
        ("float[1,5,4,3]", [1, 2, 3, 4, 50], 1),
        ("float16[1,2,7]", [1, 2], 1),
        ("float[3]", [1, 2, 3], 0),
    ],
)
def test_inputs_that_keep_their_type_are_normalised_by_channel(work, config, port, mean, axis):
    model = parse(f"({port} x) => ({port} y) {{ y = Neg(x) }}")
    configs = f"{{mean_values: {mean}, std_values: 4}}"
    text = f"models: {{model_file_path: my model.onnx, configs: {configs}}}"
    work.compile(config(text=text, model=model))
    (info,) = work.inspect()["inputs"]
    x = random(*info["shape"]).astype(info["type"])
    shape = [-1 if each == axis else 1 for each in range(x.ndim)]
    expected = reference(model, [((x - np.reshape(mean, shape)) / 4).astype(x.dtype)])
    assert_close(work.run([x]), expected, rtol=2e-3)


def test_a_file_from_the_vendors_toolkit_is_recognised_everywhere(work):
    path = work.folder / "model.rknn"
    path.write_bytes(b"RKNN" + bytes(999))
    for words in [
        ("knapper", "compile", path, "-o", work.blob),
        ("knapper", "simplify", path, "-o", work.blob),
        ("knapper", "analyze", path, "--calibration", DEMO / "calibration"),
        ("knapper", "inspect", path),
        ("knapper-run", path, "--bench", "1"),
        ("knapper-yolov5", path, DEMO / "scene.jpg"),
    ]:
        message = command(*words, status=1).stderr
        assert ".rknn file" in message and "ONNX model that it was made from" in message
