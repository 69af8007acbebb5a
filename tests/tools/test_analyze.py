"""`knapper analyze`, against errors worked out from the compiled model and ONNX Runtime."""

import json
import shlex
from html.parser import HTMLParser

import numpy as np
import pytest
from support.commands import DEMO, YOLO_FLAGS, command
from support.models import parse, random, reference, relative_error

TARGETS = ["cpu", "rk3588"]
HOSTILE = "</title><script>alert('x')</script><img src=\"x\"> & $(a)"
SAMPLES = [[random(1, 8, 12, 12, seed=seed)] for seed in range(4)]


def chain(middle_name="middle", activation="Relu"):
    """Three layers. The first one's channels differ in size, which equalisation evens out."""
    model = parse(
        f"""(float[1,8,12,12] x) => (float[1,8,12,12] y) {{
            a = Conv(x, w0)  b = {activation}(a)  c = Conv(b, w1)
            d = Relu(c)  y = Conv(d, w2) }}""",
        w0=random(8, 8, 1, 1) * np.geomspace(0.1, 1, 8, dtype=np.float32).reshape(8, 1, 1, 1),
        w1=random(8, 8, 1, 1, seed=1),
        w2=random(8, 8, 1, 1, seed=2),
    )
    for node, name in zip(model.graph.node[::2], ["first", middle_name, "last"], strict=True):
        node.name = name
    return model


def analyze(work, model, *flags, target="cpu"):
    flags = ("--target", target, *work.calibration(SAMPLES), *flags)
    return command("knapper", "analyze", work.path_of(model), *flags, cwd=work.folder).stdout


def layers_of(text):
    return {layer["name"]: layer for layer in json.loads(text)["layers"]}


@pytest.mark.parametrize("activation", ["Relu", "Sigmoid"])
@pytest.mark.parametrize(
    ("target", "precision"), [("cpu", "int8"), ("rk3588", "int8"), ("rk3588", "fp16")]
)
def test_accumulated_error_is_that_of_the_compiled_model(work, target, precision, activation):
    model = chain(activation=activation)
    flags = ("--precision", precision)
    report = json.loads(analyze(work, model, "--json", *flags, target=target))
    work.compile(model, *work.calibration(SAMPLES), *flags, target=target)
    actual = np.stack([work.run(sample)[0] for sample in SAMPLES])
    exact = np.stack([reference(model, sample)[0] for sample in SAMPLES])
    # A result counts as no smaller than the median one.
    sizes = np.linalg.norm(exact.reshape(4, -1), axis=1)
    errors = np.linalg.norm((actual - exact).reshape(4, -1), axis=1) / sizes.clip(np.sort(sizes)[1])
    expected = pytest.approx(errors.max(), rel=0.01)
    assert report["outputs"] == [
        {
            "part": "output 'y'",
            "error": expected,
            "average_error": pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.01),
            "worst_sample": str(work.folder / f"sample_{errors.argmax()}_0.npy"),
        }
    ]
    convolutions = {layer["name"]: layer for layer in report["layers"] if "mend" in layer}
    assert set(convolutions) == {"first", "middle", "last"}
    assert convolutions["last"]["accumulated_error"] == expected
    assert 0 < convolutions["last"]["own_error"] < convolutions["last"]["accumulated_error"]
    # Against a reference that is not equalised, the inner layers would be off by whole factors.
    assert all(layer["accumulated_error"] < 0.05 for layer in report["layers"])


@pytest.mark.parametrize("target", TARGETS)
def test_the_layer_at_fault_comes_first_and_its_flag_mends_it(work, target):
    # The middle layer takes the small difference of two nearly equal channels.
    twins = np.repeat(random(4, 8, 1, 1), 2, axis=0) + random(8, 8, 1, 1, seed=3, scale=0.02)
    difference = np.kron(random(8, 4), np.float32([1, -1])).reshape(8, 8, 1, 1)
    model = parse(
        """(float[1,8,12,12] x) => (float[1,8,12,12] y) {
            a = Conv(x, w0)  b = Relu(a)  c = Conv(b, w1)  d = Relu(c)  y = Conv(d, w2) }""",
        w0=twins,
        w1=difference,
        w2=random(8, 8, 1, 1),
    )
    model.graph.node[2].name = "it's the middle"
    report = json.loads(analyze(work, model, "--json", "--pure-int8", target=target))
    layers = {layer["name"]: layer for layer in report["layers"]}
    # The first layer has little error of its own, but the middle one magnifies it.
    assert list(layers)[2] == "y" and layers["a"]["own_error"] < 0.03
    assert min(layers["a"]["harm"], layers["it's the middle"]["harm"]) > 5 * layers["y"]["harm"]
    wide = "fp16" if target == "rk3588" else "fp32"
    assert shlex.split(layers["it's the middle"]["mend"])[1] == f"it's the middle={wide}"

    first, *dearer = report["choices"]
    assert first["widened"] == 0 and dearer[-1]["harm"] < 0.1 * first["harm"]
    table = analyze(work, model, "--samples", 4, "--pure-int8", "--html=p.html", target=target)
    assert table.splitlines()[-1] == report["advice"]
    program, *words = shlex.split(report["advice"])
    command(program, *words, cwd=work.folder)
    assert relative_error(work.run(SAMPLES[0])[0], reference(model, SAMPLES[0])[0]) < 0.05

    repaired = layers_of(analyze(work, model, "--json", target=target))["it's the middle"]
    assert repaired["repaired"] and repaired["precision"] != "int8" and "mend" not in repaired


def test_an_fp16_layer_among_int8_ones_keeps_its_row(work):
    flags = ("--json", "--layer-precision", "first=fp16")
    report = json.loads(analyze(work, chain(activation="Sigmoid"), *flags, target="rk3588"))
    (half,) = (layer for layer in report["layers"] if layer["precision"] == "float16")
    assert (half["device"], half["mend"]) == ("npu", "--layer-precision first=fp32")
    assert 0 < half["own_error"] < 1e-3


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_layers_that_share_a_name_are_told_apart(work, precision):
    def errors(model):
        report = analyze(work, model, "--json", "--precision", precision, target="rk3588")
        return [(layer["own_error"], layer.get("device")) for layer in json.loads(report)["layers"]]

    model = chain(activation="Sigmoid")
    expected = errors(model)
    for node in model.graph.node:
        node.name = "same"
    assert len(expected) >= 3 and errors(model) == expected


def test_float_has_no_error(work):
    layers = layers_of(analyze(work, chain(), "--json", "--precision", "fp32"))
    assert len(layers) == 3
    assert all(layer["accumulated_error"] < 1e-6 for layer in layers.values())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.texts.append(data)


def test_page_escapes_names_and_loads_nothing(work):
    model = chain(HOSTILE)
    model.graph.node[-1].output[0] = model.graph.output[0].name = HOSTILE
    analyze(work, model, "--html", work.folder / "page.html", target="rk3588")
    page = Page(work.folder / "page.html")
    assert not {"script", "img", "link"} & set(page.tags)
    assert page.links and all(link.startswith("#") for link in page.links)
    assert HOSTILE in page.texts
    flags = [shlex.split(text) for text in page.texts if text.startswith("--layer-precision")]
    assert ["--layer-precision", f"{HOSTILE}=fp16"] in flags
    commands = [shlex.split(text) for text in page.texts if text.startswith("knapper compile")]
    assert f"{HOSTILE}=fp16" in commands[-1]
    assert page.tags.count("svg") == 3 + 3


def test_every_convolution_of_the_demo_is_measured(work):
    flags = (DEMO / "shapes.onnx", "--calibration", DEMO / "calibration", "--quick", *YOLO_FLAGS)
    report = json.loads(command("knapper", "analyze", *flags, "--samples", 2, "--json").stdout)
    work.compile(*flags, target="rk3588")
    shipped = {layer["name"]: layer for layer in work.inspect()["layers"] if layer["macs"]}
    measured = {layer["name"]: layer for layer in report["layers"] if "mend" in layer}
    assert report["samples"] == 2 and set(measured) == set(shipped)
    for name, layer in measured.items():
        assert 0 < layer["own_error"] < 0.2
        assert layer["estimated_us"] == shipped[name]["estimated_us"]
    harms = [layer.get("harm", -1) for layer in report["layers"]]
    assert harms == sorted(harms, reverse=True)


def test_refusals(work):
    path = work.path_of(chain())
    assert "add --calibration" in command("knapper", "analyze", path, status=1).stderr
    assert "--samples" in command("knapper", "analyze", path, "--samples", 0, status=2).stderr
    assert "give --html" in command("knapper", "analyze", path, "--html", path, status=1).stderr
    flags = (*work.calibration(SAMPLES), "--save-ranges", path)
    assert "give --save-ranges" in command("knapper", "analyze", path, *flags, status=1).stderr
