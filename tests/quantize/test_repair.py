"""Outputs are judged by their kind, and what is too far from float is repaired by default."""

import json
import re

import cv2
import numpy as np
import pytest
from support.commands import command
from support.models import parse, random, reference, relative_error

SAMPLES = [[random(1, 16, 16, 16, seed=seed)] for seed in range(1, 21)]
X = random(1, 16, 16, 16)


def named(model):
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def with_one_weak_spot(depth=12):
    """A long chain that changes little, with the small difference of two nearly equal layers."""
    same = np.eye(16, dtype=np.float32)[:, :, None, None]
    weights = {f"w{i}": same + random(16, 16, 1, 1, seed=i, scale=0.02) for i in range(depth)}
    weights["w5"] = np.repeat(same[:8], 2, axis=0) + random(16, 16, 1, 1, scale=0.005)
    weights["w6"] = np.kron(random(16, 8), np.float32([40, -40])).reshape(16, 16, 1, 1)
    body = " ".join(
        f"c{i} = Conv(r{i}, w{i})  r{i + 1} = LeakyRelu<alpha=0.9>(c{i})" for i in range(depth)
    )
    return named(
        parse(f"(float[1,16,16,16] r0) => (float[?,?,?,?] r{depth}) {{ {body} }}", **weights)
    )


def wide_layers(work):
    layers = work.inspect()["layers"]
    return {layer["name"] for layer in layers if layer["macs"] and layer["precision"] != "int8"}


@pytest.mark.parametrize("flags", [(), ("--precision", "int8"), ("--quick",)])
@pytest.mark.parametrize("target", ["cpu", "rk3588"])
def test_the_default_is_a_model_that_works(work, target, flags):
    model, flags = with_one_weak_spot(), (*work.calibration(SAMPLES), *flags)
    (expected,) = reference(model, [X])
    pure = work.compile(model, *flags, "--pure-int8", target=target)
    assert relative_error(work.run([X])[0], expected) > 0.25
    assert not wide_layers(work) and "repair" not in pure.stdout and "NOT CLOSE" in pure.stderr

    result = work.compile(model, *flags, target=target)
    assert relative_error(work.run([X])[0], expected) < 0.05
    assert "warning" not in result.stderr and {"c5", "c6"} <= wide_layers(work)
    count, cost = re.search(r"repair +(\d+) layer.* for (\S+) ms", result.stdout).groups()
    assert int(count) == len(wide_layers(work))
    frames = [float(re.search(r"estimate (\S+) ms", r.stdout)[1]) for r in (pure, result)]
    assert float(cost) == pytest.approx(frames[1] - frames[0], abs=0.021)
    if target == "cpu":
        assert not {"c0", "c1", "c2"} & wide_layers(work)


def test_a_ranges_file_keeps_the_repair(work):
    model, ranges = with_one_weak_spot(), work.folder / "ranges.yaml"
    work.compile(model, *work.calibration(SAMPLES), "--save-ranges", ranges, target="rk3588")
    first = work.blob.read_bytes()
    work.compile(model, "--load-ranges", ranges, target="rk3588")
    assert wide_layers(work) and work.blob.read_bytes() == first


def test_pure_int8_needs_int8(work):
    assert "--calibration" in work.refusal(with_one_weak_spot(), "--pure-int8")


KINDS = {
    "top classes": ("p = GlobalMaxPool(c)  f = Flatten(p)  y = Softmax(f)", 2, 0),
    "pixels": ("y = Softmax<axis=1>(c)", 4, 0),
    "steps": ("r = Reshape(c, rows)  t = Transpose<perm=[0,2,1]>(r)  y = Softmax(t)", 3, 0),
    "embeddings": ("p = GlobalAveragePool(c)  y = Flatten(p)", 2, 0),
    "mask": ("y = Sigmoid(c)", 4, -1),
    "scores": ("s = Sigmoid(c)  y = Reshape(s, rows)", 3, -7),
    "of error": ("y = Relu(c)", 4, 0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_an_output_is_judged_by_its_kind(work, kind):
    tail, rank, bias = KINDS[kind]
    model = parse(
        f"""(float[1,16,16,16] x) => (float[{",".join("?" * rank)}] y) {{
            c = Conv(x, w, b)  {tail} }}""",
        w=random(64, 16, 1, 1, scale=0.4),
        b=np.full(64, bias, np.float32),
        rows=np.array([1, 64, 256]),
    )
    flags = ("--json", "--target=cpu", "--samples=20", "--pure-int8", *work.calibration(SAMPLES))
    report = json.loads(command("knapper", "analyze", work.path_of(model), *flags).stdout)
    (loss,) = report["losses"]
    assert kind in loss["measure"] and loss["share"] > 0


def test_the_share_of_changed_classes_is_about_right(work):
    model = parse(
        "(float[1,16,16,16] x) => (float[?,?,?,?] y) { c = Conv(x, w)  y = Softmax<axis=1>(c) }",
        w=random(24, 16, 1, 1),
    )
    said = work.compile(model, *work.calibration(SAMPLES), "--pure-int8").stderr
    others = [[random(1, 16, 16, 16, seed=seed)] for seed in range(50, 70)]
    changed = [work.run(x)[0].argmax(1) != reference(model, x)[0].argmax(1) for x in others]
    foreseen = float(re.search(r"(\S+)% of the pixels", said)[1]) / 100
    assert 0.5 < foreseen / np.mean(changed) < 2


def test_rows_that_change_places_raise_no_alarm(work):
    model = parse(
        """(float[1,16,16,16] x) => (float[?,?,?] y) {
            c = Conv(x, w)  r = Reshape(c, rows)  score = ReduceMax<axes=[0,1], keepdims=0>(r)
            best, places = TopK(score, k)  y = Gather<axis=2>(r, places) }""",
        w=random(8, 16, 1, 1),
        rows=np.array([1, 8, 256]),
        k=np.array([200]),
    )
    result = work.compile(model, *work.calibration(SAMPLES), "--max-error=0.05")
    assert relative_error(work.run([X])[0], reference(model, [X])[0]) > 0.25
    assert "warning" not in result.stderr and not wide_layers(work)


def test_a_dead_gate_raises_no_alarm(work):
    model = parse(
        """(float[1,16,16,16] x) => (float[?,?,?,?] y) {
            c = Conv(x, w)  p = GlobalAveragePool(c)  s = Conv(p, w, dead)  r = Relu(s)
            e = Conv(r, w)  g = Sigmoid(e)  m = Mul(c, g)  y = Conv(m, w) }""",
        w=random(16, 16, 1, 1, scale=0.3),
        dead=np.full(16, -50, np.float32),
    )
    assert "warning" not in work.compile(model, *work.calibration(SAMPLES)).stderr


def test_pictures_fill_a_batch(work):
    model = parse(
        "(float[4,3,8,8] x) => (float[?,?,?,?] y) { y = Conv(x, w) }", w=random(8, 3, 1, 1)
    )
    pixels = np.random.default_rng(0).integers(0, 256, (16, 8, 8, 3), np.uint8)
    (work.folder / "pictures").mkdir()
    for number, picture in enumerate(pixels):
        cv2.imwrite(str(work.folder / "pictures" / f"{number}.png"), picture)
    said = work.compile(model, "--calibration", work.folder / "pictures", "--std=255").stderr
    assert re.search(r"calibrating \S+ 4/4", said) and "warning" not in said
    expected = reference(model, [pixels[:4].transpose(0, 3, 1, 2) / np.float32(255)])[0]
    assert relative_error(work.run([pixels[:4]])[0], expected) < 0.02
