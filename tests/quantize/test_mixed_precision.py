"""Layers outside INT8, by name or by an error target, and the report that leads there."""

import re

import numpy as np
import pytest
from support.models import parse, random, reference, relative_error

X = random(1, 16, 8, 8)
TARGETS = ("cpu", "rk3588")
ALARM = "NOT CLOSE TO FLOAT"


def named(model):
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def chain(gain=1.0):
    return named(
        parse(
            """(float[1,16,8,8] x) => (float[?,?,?,?] last) {
                first = Conv(x, u)  s = Sigmoid(first)  a = Mul(first, s)
                middle = Conv(a, v)  b = LeakyRelu(middle)
                last = Conv(b, w) }""",
            u=random(16, 16, 1, 1, scale=0.3),
            v=random(16, 16, 1, 1, seed=1, scale=0.3 * gain),
            w=random(16, 16, 1, 1, seed=2, scale=0.3 / gain),
        )
    )


def boxes_and_scores():
    """`head` has both kinds, too far apart for its scales: the logits get less than one step."""
    head = random(8, 16, 1, 1, seed=1) * np.repeat(np.float32([5e3, 0.5]), 4)[:, None, None, None]
    return named(
        parse(
            """(float[1,16,8,8] x) => (float[?,?,?,?] y) {
                stem = Conv(x, u)  a = Relu(stem)  head = Conv(a, v)
                box, logit = Split<axis=1>(head)  score = Sigmoid(logit)
                y = Concat<axis=1>(box, score) }""",
            u=random(16, 16, 1, 1, scale=0.3),
            v=head,
        )
    )


def error(work, model):
    return relative_error(work.run([X])[0], reference(model, [X])[0])


@pytest.mark.parametrize("target", TARGETS)
def test_each_named_layer_leaves_int8(work, target):
    model, flags = chain(), [*work.calibration([[X]])]
    errors = []
    for name in ("middle", "first", "last"):
        flags += ["--layer-precision", f"{name}=fp16"]
        work.compile(model, *flags, target=target)
        errors.append(error(work, model))
    assert 0.05 > errors[0] > errors[1] > errors[2]
    assert 1e-5 < errors[2] < 2e-3 if target == "rk3588" else errors[2] < 1e-5


def test_fp32_layers_in_an_fp16_build(work):
    flags = [f"--layer-precision={name}=fp32" for name in ("first", "middle", "last")]
    work.compile(chain(), *flags, target="rk3588")
    assert error(work, chain()) < 1e-5
    work.compile(chain(), *flags[1:], target="rk3588")
    assert 1e-5 < error(work, chain()) < 2e-3


def test_wrong_layers_are_refused(work):
    assert "Did you mean 'middle'" in work.refusal(chain(), "--layer-precision=midle=fp32")
    assert "--calibration" in work.refusal(chain(), "--layer-precision=middle=int8")
    assert "--calibration" in work.refusal(chain(), "--max-error=0.1")


@pytest.mark.parametrize("target", TARGETS)
def test_the_report_is_the_blobs_own_error(work, target):
    said = work.compile(chain(), *work.calibration([[X]]), target=target).stderr
    reported = float(re.search(r"output 'last': (\S+) from float", said)[1])
    assert reported == pytest.approx(error(work, chain()), rel=0.01)
    assert ALARM not in said


@pytest.mark.parametrize("target", TARGETS)
def test_ruined_scores_are_found_and_mended(work, target):
    model, flags = boxes_and_scores(), work.calibration([[X]])
    said = work.compile(model, *flags, "--pure-int8", target=target).stderr
    assert error(work, model) < 0.03
    assert f"{ALARM}: output 'y', channels 4-7" in said
    said = work.compile(model, *flags, "--max-error=0.05", target=target).stderr
    assert "moved 1 of 2" in said and "head=fp" in said and ALARM not in said
    assert relative_error(work.run([X])[0][:, 4:], reference(model, [X])[0][:, 4:]) < 0.05
    pinned = ("--max-error=0.05", "--layer-precision=head=int8")
    assert "cannot be met" in work.refusal(model, *flags, *pinned, target=target)


@pytest.mark.parametrize("gain", [4e4, 1e-7])
def test_layers_outside_the_range_of_fp16_stay_in_fp32(work, gain):
    model, flags = chain(gain), ("--max-error=0.002", "--quick")
    said = work.compile(model, *work.calibration([[X]]), *flags, target="rk3588").stderr
    assert re.findall(r"layer '(\w+)' stays in FP32", said) == ["middle", "last"]
    assert error(work, model) < 0.002


def test_squares_in_a_spelled_out_layer_norm_do_not_overflow(work):
    model = parse(
        """(float[1,16,8,8] x) => (float[?,?,?,?] y) {
            c = Conv(x, u)  mean = ReduceMean<axes=[1]>(c)  d = Sub(c, mean)
            square = Mul(d, d)  variance = ReduceMean<axes=[1]>(square)
            spread = Sqrt(variance)  n = Div(d, spread)  y = Conv(n, v) }""",
        u=random(16, 16, 1, 1, scale=300),
        v=random(16, 16, 1, 1, seed=1),
    )
    work.compile(model, target="rk3588")
    assert 1e-5 < error(work, model) < 2e-3
