"""If, Loop and Scan, compiled and simplified."""

import numpy as np
import pytest
from support.commands import command
from support.importing import check, operators, simplify
from support.models import assert_close, parse, random, reference, relative_error

YES, NO = np.array(True), np.array(False)


def failed_run(work, inputs):
    return command("knapper-run", work.blob, *work.save(inputs), status=1).stderr


def branches(then, otherwise, inputs="bool c, float[4] x", **constants):
    return parse(
        f"""({inputs}) => (float[N] y) {{ y = If (c) <
            then_branch = a () => (float[N] t) {{ {then} }},
            else_branch = b () => (float[N] e) {{ {otherwise} }}> }}""",
        **constants,
    )


@pytest.mark.parametrize("lookup", ["Gather (x, i)", "GatherElements (x, i)"])
def test_branch_not_taken_cannot_fail_a_run(work, lookup):
    model = branches(f"t = {lookup}", "e = Neg (x)", "bool c, float[4] x, int64[4] i")
    x, inside, outside = random(4), np.int64([3, -1, 0, 1]), np.int64([0, 9, 0, 0])
    check(work, model, [YES, x, inside], [NO, x, outside])
    assert "9" in failed_run(work, [YES, x, outside])


@pytest.mark.parametrize("target", ["cpu", "rk3588"])
def test_branches_share_layers_with_each_other_and_the_rest(work, target):
    conv = "Conv <pads = [1, 1, 1, 1]>"
    model = parse(
        f"""(float[1,16,32,32] x) => (float[1,16,32,32] y, float[1,16,32,32] z) {{
            mean = ReduceMean <keepdims = 0> (x)
            c = Greater (mean, zero)
            shared = {conv} (x, w)
            also = {conv} (shared, w)
            y, chosen = If (c) <
                then_branch = a () => (t, u) {{ t = {conv} (shared, w) u = Mul (t, also) }},
                else_branch = b () => (e, f) {{
                    e = Sin (x) g = Add (e, shared) f = {conv} (g, w) }}>
            z = Add (chosen, also) }}""",
        zero=np.float32(0),
        w=random(16, 16, 3, 3) / 12,
    )
    work.compile(model, target=target)
    for sign in (1, -1):
        x = random(1, 16, 32, 32) + np.float32(sign)
        outputs = work.run([x], "--device", "cpu" if target == "cpu" else "sim")
        for output, expected in zip(outputs, reference(model, [x]), strict=True):
            assert relative_error(output, expected) < 0.003


def test_branch_for_other_shapes_fails_only_if_taken(work):
    model = branches("t = Neg (x)", "e = Reshape (x, five)", five=np.int64([5]))
    assert "else_branch will fail" in work.compile(model).stderr
    x = random(4)
    assert_close(work.run([YES, x]), [-x])
    assert "else_branch" in failed_run(work, [NO, x])
    simple = simplify(work, model)
    assert_close(reference(simple, [YES, x]), [-x])
    with pytest.raises(Exception, match="not_at_these_shapes"):
        reference(simple, [NO, x])


def test_branches_of_different_shapes_need_the_condition(work):
    model = branches("t = Neg (x)", "e = Concat <axis = 0> (x, x)")
    assert "--input-value c=..." in work.refusal(model)
    work.compile(model, "--input-value", "c=false")
    x = random(4)
    assert_close(work.run([x]), reference(model, [NO, x]))
    assert operators(simplify(work, model, "--input-value", "c=1")) == ["Neg", "Identity"]


def test_unsupported_node_matters_only_in_a_branch_that_can_run(work):
    model = branches("t = Neg (x)", "u = Mystery (x) e = Enigma (u)")
    message = work.refusal(model)
    assert "Mystery" in message and "Enigma" in message
    work.compile(model, "--input-value", "c=1")
    assert_close(work.run([random(4)]), [-random(4)])


def counted_loop(turns):
    return parse(
        """(float[3] x) => (float[3] y, float[N, 3] all) { y, all = Loop (turns, yes, x) <
            body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w, float[3] s) {
                on = Identity (go) f = Cast <to = 1> (i) s = Mul (v, x) w = Add (s, f) }> }""",
        turns=np.int64(turns),
        yes=YES,
    )


@pytest.mark.parametrize("turns", [0, 1, 4])
def test_counted_loop(work, turns):
    check(work, counted_loop(turns), [random(3)])


def test_loop_that_constants_stop_and_whose_value_grows(work):
    model = parse(
        """(float[2] x) => (float[N] y) { y = Loop ("", yes, x) <
            body = b (int64 i, bool go, float[M] v) => (bool on, float[K] w) {
                on = Less (i, two) n = Neg (v) w = Concat <axis = 0> (v, n) }> }""",
        two=np.int64(2),
        yes=YES,
    )
    check(work, model, [random(2)])


def test_loop_that_data_stops(work):
    """The turns after the last would index past the table."""
    model = parse(
        """(float x, float[3] table, bool c) => (float y) { y = Loop (most, c, x) <
            body = b (int64 i, bool go, float v) => (bool on, float w) {
                step = Gather (table, i) w = Add (v, step) on = Less (w, ten) }> }""",
        most=np.int64(6),
        ten=np.float32(10),
    )
    table = np.float32([4, 5, -20])
    starts = [(7, YES), (2, YES), (2, NO)]
    check(work, model, *([np.array(x, np.float32), table, c] for x, c in starts))


SCAN_BODY = """body = b (float[2] s, float[2] a, float[2] b) => (float[2] n, float[2] o) {
    m = Mul (s, a) n = Add (m, b) o = Neg (n) }"""


def test_scan_with_axes_and_directions(work):
    model = parse(
        f"""(float[2] h, float[3, 2] p, float[2, 3] q) => (float[2] y, float[2, 3] z) {{
            y, z = Scan (h, p, q) <num_scan_inputs = 2, scan_input_axes = [0, -1],
                scan_input_directions = [1, 0], scan_output_axes = [1],
                scan_output_directions = [1], {SCAN_BODY}> }}"""
    )
    check(work, model, [random(2), random(3, 2), random(2, 3)])


def test_scan_of_opset_8(work):
    model = parse(
        f"""(float[2, 2] h, float[2, 3, 2] p, float[2, 3, 2] q)
            => (float[2, 2] y, float[2, 3, 2] z) {{
            y, z = Scan (lengths, h, p, q) <num_scan_inputs = 2, directions = [0, 1],
                {SCAN_BODY}> }}""",
        opset=8,
        lengths=np.int64([3, 2]),
    )
    check(work, model, [random(2, 2), random(2, 3, 2), random(2, 3, 2, seed=1)])


@pytest.mark.parametrize("fixed", [False, True])
def test_silero_vad(data, work, fixed):
    model = data / "models" / "silero-vad.onnx"
    flags = ["--input-shape=input=1x576", "--input-shape=state=2x1x128"]
    flags += ["--input-value=sr=16000"] if fixed else []
    inputs = [random(1, 576, scale=0.2), random(2, 1, 128, scale=0.1), np.array(16000)]
    expected = reference(model, inputs)
    fed = inputs[:2] if fixed else inputs
    work.compile(model, *flags)
    assert_close(work.run(fed), expected)
    simple = simplify(work, model, *flags)
    assert_close(reference(simple, fed), expected)
    assert operators(simple).count("If") == (0 if fixed else 1)
