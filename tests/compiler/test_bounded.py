"""Results whose size depends on the data, against ONNX Runtime."""

import numpy as np
import pytest
from support.commands import command
from support.models import assert_close, parse, random, reference

CONSTANTS = {
    "c0": [0], "c1": [1], "c2": [2], "c3": [3], "m1": [-1], "far": [2**63 - 1],
    "s0": 0, "s1": 1, "s2": 2, "zero": np.float32(0), "pair": [-1, 2], "one_row": [1, -1],
    "iou": np.float32([0.4]), "tight": np.float32([0.1]), "least": np.float32([0.8]),
}  # fmt: skip


def model_of(inputs, outputs, body, **constants):
    model = parse(f"({inputs}) => ({outputs}) {{ {body} }}", 17, **CONSTANTS | constants)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def check(work, model, cases):
    work.compile(model)
    for inputs in cases:
        assert_close(work.run(inputs), reference(model, inputs))


def candidates(seed, batch=2, gain=1.0):
    rng = np.random.default_rng(seed)
    corners = rng.random((batch, 60, 2), np.float32) * 10
    boxes = np.concatenate([corners, corners + 1 + rng.random((batch, 60, 2), np.float32) * 5], 2)
    return [boxes, rng.random((batch, 3, 60), np.float32) * np.float32(gain)]


@pytest.mark.parametrize("centered", [0, 1])
@pytest.mark.parametrize("limit", [0, 4, 2**63 - 1])
def test_a_detector_with_nms_inside(work, limit, centered):
    body = f"""
        kept = NonMaxSuppression<center_point_box={centered}>(boxes, scores, limit, iou, least)
        image = Gather<axis=1>(kept, s0)
        label = Gather<axis=1>(kept, c1)
        place = Gather<axis=1>(kept, image_and_box)
        box = GatherND(boxes, place)
        score = GatherND(scores, kept)
        score_column = Unsqueeze(score, c1)
        image_column = Unsqueeze(image, c1)
        ids = Concat<axis=1>(image_column, label)
        real_ids = Cast<to=1>(ids)
        rows = Concat<axis=1>(real_ids, box, score_column)
        shape = Shape(rows)
        found = Gather(shape, c0)
        k = Min(found, five)
        best, order = TopK(score, k)
        y = Gather(rows, order)"""
    inputs = "float[2,60,4] boxes, float[2,3,60] scores"
    outputs = "float y, float rows, int64 found"
    model = model_of(inputs, outputs, body, limit=[limit], image_and_box=[0, 2], five=[5])
    check(work, model, [candidates(0), candidates(1, gain=0.81), candidates(2, gain=0.5)])
    assert work.inspect()["outputs"][1]["shape"] == [2 * 3 * min(limit, 60), 7]


def test_a_second_nms_never_picks_padding(work):
    body = """
        kept = NonMaxSuppression(boxes, scores, far, iou, least)
        index = Gather<axis=1>(kept, s2)
        fewer = Gather<axis=1>(boxes, index)
        score = GatherND(scores, kept)
        fewer_scores = Reshape(score, one_class)
        y = NonMaxSuppression(fewer, fewer_scores, far, tight)"""
    model = model_of(
        "float[1,60,4] boxes, float[1,3,60] scores", "int64 y", body, one_class=[1, 1, -1]
    )
    check(work, model, [candidates(seed, 1, gain) for seed, gain in enumerate([1, 0.82, 0.5])])


# `rows` are those of x whose first value is positive, and `others` those whose second is.
SELECT = """
    first = Gather<axis=1>(x, s0)
    positive = Greater(first, zero)
    where = NonZero(positive)
    index = Squeeze(where, c0)
    rows = Gather(x, index)
    second = Gather<axis=1>(x, s1)
    also = Greater(second, zero)
    others = Compress<axis=0>(x, also)
    shape = Shape(rows)
    n = Gather(shape, c0)
"""

FOLLOWERS = {
    "transpose": "y = Transpose(rows)",
    "reshape": "y = Reshape(rows, pair)",
    "reshape_by_shape": "s = Concat<axis=0>(n, c2, c2) y = Reshape(rows, s)",
    "flatten": "y = Flatten<axis=0>(rows)",
    "split": "a, y = Split<axis=1>(rows)",
    "slice_front": "y = Slice(rows, c0, c3)",
    "slice_back": "y = Slice(rows, c1, m1)",
    "slice_steps": "y = Slice(rows, c1, far, c0, c2)",
    "slice_by_count": "y = Slice(x, c0, n)",
    "concat": "y = Concat<axis=0>(rows, x, others, rows)",
    "outer_product": "a = Unsqueeze(rows, c1) y = Mul(a, others)",
    "equal_counts": "a = Compress<axis=0>(x, positive) y = Add(a, rows)",
    "sum": "a = Exp(rows) y = ReduceSum(a, c0)",
    "extremes": "a = Concat<axis=0>(rows, x) b = Exp(a) y = ReduceMin<axes=[0]>(b)",
    "arg_max": "a = Neg(rows) b = Concat<axis=0>(a, x) c = ArgMax(b) y = Cast<to=1>(c)",
    "softmax": "y = Softmax(rows)",
    "product": "w = Transpose(x) y = MatMul(rows, w)",
    "last_row": "a = Concat<axis=0>(x, rows) y = Gather(a, m1)",
    "non_zero": "a = Relu(rows) b = NonZero(a) y = Cast<to=1>(b)",
    "filled": "y = ConstantOfShape<value=float[1]{3}>(shape)",
    "expand": "a = Gather(x, s1) y = Expand(a, shape)",
    "range": "m = Squeeze(n) a = Range(s0, m, s1) y = Cast<to=1>(a)",
    "size": "a = Size(rows) y = Cast<to=1>(a)",
    "branch": """none = Equal(n, c0) y = If(none) <
        then_branch = t () => (float[a,4] p) { p = Slice(x, c0, c1) },
        else_branch = e () => (float[b,4] q) { q = Neg(rows) }>""",
}
SOME, NONE, ALL = random(9, 4), -np.abs(random(9, 4)), np.abs(random(9, 4))


def follower(nodes):
    return model_of("float[9,4] x", "float y", SELECT + nodes)


@pytest.mark.parametrize("name", FOLLOWERS)
def test_what_follows_a_selection(work, name):
    check(work, follower(FOLLOWERS[name]), [[SOME], [NONE], [ALL]])


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ReduceMean<axes=[0]>(rows)",
        "y = Softmax<axis=0>(rows)",
        "y = CumSum<reverse=1>(rows, s0)",
        "y = Squeeze(rows)",
        "y = Slice(rows, m1, far)",
        "a = Transpose(rows) y = Reshape(a, one_row)",
        "a = Transpose(rows) y = MatMul(a, rows)",
        "y = Tile(first, n)",
    ],
)
def test_what_padding_would_spoil_is_refused(work, nodes):
    message = work.refusal(follower(nodes))
    assert "node 'y'" in message and "depends on the data" in message and "--output" in message
    work.compile(follower(nodes), "--output", "rows")


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Gather(rows, c3)", "an index is outside"),
        ("y = Add(rows, others)", "sizes that depend on the data differ"),
        ("y, at = TopK<axis=0>(rows, c3)", "k is more than"),
    ],
)
def test_reading_padding_fails_the_run(work, nodes, cause):
    check(work, follower(nodes), [[ALL]])
    two_rows = ALL.copy()
    two_rows[2:, 0] = -1
    arguments = (work.blob, *work.save([two_rows]), "-o", work.folder)
    assert cause in command("knapper-run", *arguments, status=1).stderr


@pytest.mark.parametrize("options", ["sorted=1", "sorted=0", "axis=0", "axis=1, sorted=0"])
def test_unique(work, options):
    body = f"y, first, inverse, counts = Unique<{options}>(x)"
    model = model_of("float[12,2] x", "float y, int64 first, int64 inverse, int64 counts", body)
    check(work, model, [[random(12, 2).round()], [random(12, 2)], [np.ones((12, 2), np.float32)]])


def test_a_selection_from_constants_has_a_fixed_size(work):
    body = "a = NonZero(mask) b = Cast<to=1>(a) c = ReduceMean(b) y = Add(x, c)"
    check(work, model_of("float[9,4] x", "float y", body, mask=[0, 1, 1, 0, 1]), [[SOME]])
    assert len(work.operations()) == 1


@pytest.mark.parametrize("threshold", [-9, 0.5, 9])
def test_rows_are_padded_to_a_fixed_number_as_ultralytics_does(work, threshold):
    model = parse(
        """(float[12,3] x, float least) => (float[1,5,3] y) {
            first = Gather<axis=1>(x, zero)  high = Greater(first, least)
            all = Compress<axis=0>(x, high)  rows = Slice(all, start, five, start)
            shape = Shape(rows)  count = Gather(shape, start)  missing = Sub(five, count)
            values = Mul(missing, three)  pads = Concat<axis=0>(start, values)
            flat = Reshape(rows, any)  padded = Pad(flat, pads, fill)
            y = Reshape(padded, fixed) }""",
        zero=np.array(0),
        start=np.array([0]),
        five=np.array([5]),
        three=np.array([3]),
        any=np.array([-1]),
        fixed=np.array([1, 5, 3]),
        fill=np.float32(-2),
    )
    inputs = [random(12, 3), np.array(threshold, np.float32)]
    work.compile(model)
    np.testing.assert_array_equal(work.run(inputs)[0], reference(model, inputs)[0])
