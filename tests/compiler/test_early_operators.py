"""The operators that ONNX dropped in opset 10."""

import numpy as np
import pytest
from support.models import assert_close, model_of, random, reference

X = random(2, 3, 7, 9)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, -2.0, 0.25]}),
        ("Crop", {"border": [1, 2, 3, 0]}),
        ("Crop", {"border": [2, 1, 0, 0], "scale": [3, 5]}),
        ("Affine", {"alpha": 2.0, "beta": -1.0}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 1}),
        ("MeanVarianceNormalization", {"across_channels": 0, "normalize_variance": 0}),
    ],
)
def test_operator(work, operator, attributes):
    model, inputs = model_of(operator, [X], opset=7, **attributes)
    work.compile(model)
    assert_close(work.run(inputs), reference(model, inputs))


def test_dynamic_slice(work):
    bounds = [np.array(pair) for pair in ([1, -4], [3, 99], [1, 3])]
    model, inputs = model_of("DynamicSlice", [X, *bounds], opset=9, constants=(1, 2, 3))
    work.compile(model)
    assert_close(work.run(inputs), reference(model, inputs))


def test_crop_outside_the_picture_is_refused(work):
    model, _ = model_of("Crop", [X], opset=7, border=[5, 0, 5, 0])
    assert "(Crop): it crops outside shape 2x3x7x9; give a larger" in work.refusal(model)
