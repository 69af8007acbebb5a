"""Sequences whose lengths are known at compile time."""

import numpy as np
import pytest
from support.importing import check
from support.models import parse, random

X = random(5, 4)
NUMBERS = {"one": 1, "two": 2, "three": 3, "last": -1, "sizes": [1, 3], "yes": True}


@pytest.mark.parametrize(
    ("result", "nodes"),
    [
        ("float[1,4]", "s = SplitToSequence(x, two) y = SequenceAt(s, last)"),
        ("float[5,3]", "s = SplitToSequence<axis=1>(x, sizes) y = SequenceAt(s, one)"),
        ("int64", "s = SplitToSequence(x, three) y = SequenceLength(s)"),
        (
            "float[5,4,2]",
            """n = Neg(x) e = Exp(x) a = SequenceConstruct(x, n) b = SequenceInsert(a, e, last)
            c = SequenceErase(b) y = ConcatFromSequence<axis=-1, new_axis=1>(c)""",
        ),
        (
            "float[15,4]",
            """empty = SequenceEmpty()
            s = Loop(three, yes, empty) <body = turn (int64 i, bool c, seq(float[5,4]) list)
                    => (bool d, seq(float[5,4]) longer) {
                d = Identity(c) f = Cast<to=1>(i) p = Mul(x, f) longer = SequenceInsert(list, p)
            }>
            y = ConcatFromSequence<axis=0>(s)""",
        ),
        (
            "float[25,4]",
            """s = SplitToSequence(x)
            t = SequenceMap(s, x) <body = each (float[1,4] a, float[5,4] b) => (float[5,4] c) {
                c = Sub(a, b)
            }>
            y = ConcatFromSequence<axis=0>(t)""",
        ),
    ],
)
def test_sequence(work, result, nodes):
    check(work, parse(f"(float[5,4] x) => ({result} y) {{ {nodes} }}", 17, **NUMBERS), [X])


def test_position_and_branch_at_run_time(work):
    text = """(float[5,4] x, bool c, int64 i) => (float[4] y) {
        s = If(c) <
            then_branch = yes () => (seq(float[4]) a) {
                g = Gather(x, i) n = Neg(g) a = SequenceConstruct(g, n)
            },
            else_branch = no () => (seq(float[4]) b) {
                h = Gather(x, one) e = Exp(h) b = SequenceConstruct(e, h)
            }>
        y = SequenceAt(s, i)
    }"""
    samples = [[X, np.array(c), np.array(i)] for c, i in [(True, 0), (True, -1), (False, 0)]]
    check(work, parse(text, 17, one=1), *samples)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = SplitToSequence(x)", "output 'y' is a sequence; name the tensors"),
        ("s = SplitToSequence(x) y = Relu(s)", "(Relu): its input 0 is a sequence"),
        ("y = SequenceAt(x, one)", "a tensor where it needs a sequence"),
        (
            "s = SequenceConstruct(x) y = SequenceAt(s, one)",
            "position 1 is outside a sequence of 1",
        ),
        ("s = SplitToSequence(x, two) y = SequenceAt(s, i)", "--input-value i="),
    ],
)
def test_refusal(work, nodes, words):
    model = parse(f"(float[5,4] x, int64 i) => (float[5,4] y) {{ {nodes} }}", 17, **NUMBERS)
    assert words in work.refusal(model)
