"""Scripts written for the vendor's toolkits, against ONNX Runtime."""

import os
import warnings
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from support.commands import DEMO, command
from support.models import assert_close, parse, random, reference, relative_error
from support.vendor_models import CONV, FOUR, MEAN, STD, pixels, planar, write_dataset

pytestmark = pytest.mark.filterwarnings("error")

IMAGE = {"mean_values": [MEAN], "std_values": [STD]}


@pytest.fixture
def convert(vendor):
    made = []

    def make(model, load=None, build=None, **config):
        onnx.save(model, "model.onnx")
        made.append(rknn := vendor.RKNN())
        rknn.config(**{"target_platform": "cpu"} | config)
        assert rknn.load_onnx(model="model.onnx", **load or {}) == 0
        assert rknn.build(**build or {"do_quantization": False}) == 0
        assert rknn.init_runtime() == 0
        return rknn

    yield make
    for rknn in made:
        rknn.release()


def layers_of(rknn, work):
    assert rknn.export_rknn(work.blob) == 0
    return {(layer["precision"], layer["device"]) for layer in work.inspect()["layers"]}


def test_a_detector_is_converted_and_then_run_on_the_board(vendor):
    pictures = sorted((DEMO / "calibration").glob("*.jpg"))[:10]
    Path("dataset.txt").write_text("".join(f"{os.path.relpath(path)}\n" for path in pictures))
    rknn = vendor.RKNN(verbose=False)
    rknn.config(mean_values=[[0, 0, 0]], std_values=[[255, 255, 255]], target_platform="rk3588")
    assert rknn.load_onnx(model=str(DEMO / "shapes.onnx")) == 0
    assert rknn.build(do_quantization=True, dataset="./dataset.txt") == 0
    assert rknn.export_rknn("./model/shapes.rknn") == 0
    assert rknn.init_runtime() == 0
    size = [
        dim.dim_value
        for dim in onnx.load(DEMO / "shapes.onnx").graph.input[0].type.tensor_type.shape.dim
    ]
    picture = cv2.resize(cv2.imread(str(DEMO / "scene.jpg")), size[:1:-1])[None, :, :, ::-1]
    on_the_pc = rknn.inference(inputs=[picture], data_format=["nhwc"])[0]
    rknn.release()

    lite = vendor.RKNNLite()
    assert lite.load_rknn("./model/shapes.rknn") == 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*runs on the CPU")
        assert lite.init_runtime(core_mask=vendor.RKNNLite.NPU_CORE_AUTO) == 0
    np.testing.assert_array_equal(lite.inference(inputs=[picture])[0], on_the_pc)
    lite.release()
    expected = reference(str(DEMO / "shapes.onnx"), [planar(picture, 0, 255)])[0]
    found = expected[..., 4] > 0.5
    assert found.any() and relative_error(on_the_pc[found], expected[found]) < 0.05
    assert np.abs(on_the_pc[..., 4] - expected[..., 4]).max() < 0.25
    assert "npu" in command("knapper", "inspect", "model/shapes.rknn").stdout


@pytest.mark.parametrize("config", [IMAGE, {}, {"mean_values": [0, 0, 0], "std_values": [1, 1, 1]}])
def test_layouts(convert, knapper, config):
    rknn = convert(CONV, **config)
    nhwc = pixels()
    nchw = nhwc.transpose(0, 3, 1, 2)
    expected = reference(CONV, [planar(nhwc, *([MEAN, STD] if config is IMAGE else []))])
    for array, layout in [
        (nhwc, None),
        (nhwc[0], "NHWC"),
        (np.float32(nhwc), ["nhwc"]),
        (nchw, "nchw"),
        (np.float64(nchw[0]), ["nchw"]),
    ]:
        assert_close(rknn.inference(inputs=[array], data_format=layout), expected, atol=1e-2)
    with pytest.warns(knapper.KnapperWarning, match="read as 'nchw'"):
        assert_close(rknn.inference([nchw]), expected, atol=1e-2)
    with pytest.raises(ValueError, match=r"needs shape \(1, 8, 12, 3\) with data_format 'nhwc'"):
        rknn.inference([nhwc.transpose(0, 2, 1, 3)])
    with pytest.raises(ValueError, match="'nhwc' or 'nchw'"):
        rknn.inference([nhwc], data_format="hwc")
    with pytest.raises(ValueError, match="inputs_pass_through"):
        rknn.inference([nhwc], inputs_pass_through=[1])


def test_the_stated_layout_decides_when_both_fit(convert):
    rknn = convert(parse("(float[1,3,3,3] x) => (float16[1,3,3,3] y) { y = Cast<to=10>(x) }"))
    x = np.arange(27, dtype=np.float32).reshape(1, 3, 3, 3)
    assert_close(rknn.inference([x]), [x.transpose(0, 3, 1, 2)])
    assert_close(rknn.inference([x], data_format="nchw"), [x])


def test_float_pixels_are_rounded_aloud_or_refused(convert, knapper):
    rknn = convert(CONV, **IMAGE)
    with pytest.warns(knapper.KnapperWarning, match="rounded"):
        result = rknn.inference([pixels() - 0.3])
    assert_close(result, reference(CONV, [planar(pixels(), MEAN, STD)]))
    for wrong in (
        pixels() / 255,
        (pixels() - np.array(MEAN)) / STD,
        pixels() - 127.5,
        pixels() * np.nan,
    ):
        with pytest.raises(ValueError, match=r"takes pixels of 0\.\.255"):
            rknn.inference([wrong])


def test_normalisation_for_0_to_1_keeps_floats(convert):
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    rknn = convert(CONV, mean_values=np.array([mean]), std_values=[std])
    x = pixels() / 255
    assert_close(rknn.inference([x]), reference(CONV, [planar(x, mean, std)]))


@pytest.mark.parametrize("quantized", [False, True])
def test_each_input_has_its_own_normalisation(convert, tmp_path, quantized):
    means = [MEAN, [30], [1, -2, 3, 0], list(range(12))]
    stds = [STD, [128], [2, 4, 1, 8], [20] * 12]
    lines = []
    for seed in range(12):
        arrays = [
            pixels(seed),
            pixels(seed, 1),
            random(1, 8, 12, 4, seed=seed),
            random(1, 12, seed=seed),
        ]
        cv2.imwrite(f"{seed}.png", arrays[0][0, :, :, ::-1])
        cv2.imwrite(f"{seed}.bmp", arrays[1][0])
        np.save(f"{seed}_depth.npy", np.float64(planar(arrays[2])))
        np.save(f"{seed}_row.npy", arrays[3])
        lines.append(f"{seed}.png {seed}.bmp {seed}_depth.npy {seed}_row.npy")
    Path("dataset.txt").write_text("\n".join(lines))
    build = {"do_quantization": quantized, "dataset": "dataset.txt"}
    rknn = convert(FOUR, build=build, mean_values=means, std_values=stds)
    normalised = [*map(planar, arrays[:3], means, stds), np.float32((arrays[3] - means[3]) / 20)]
    given = [arrays[0], arrays[1][0, :, :, 0], planar(arrays[2]), arrays[3][0]]
    result = rknn.inference(given, data_format=["nhwc", "nhwc", "nchw", "nchw"])[0]
    assert relative_error(result, reference(FOUR, normalised)[0]) < (0.02 if quantized else 1e-5)


def test_bgr_calibration_reads_the_pictures_swapped(convert, tmp_path):
    write_dataset(tmp_path)
    for seed in range(12):
        np.save(f"{seed}.npy", np.float64(planar(pixels(seed)[..., ::-1])))
    Path("arrays.txt").write_text("\n".join(f"{seed}.npy" for seed in range(12)))
    x = pixels()[..., ::-1]
    swapped, arrays, plain = (
        convert(CONV, build={"dataset": dataset}, quant_img_RGB2BGR=swap, **IMAGE).inference([x])[0]
        for dataset, swap in [("dataset.txt", True), ("arrays.txt", [True]), ("dataset.txt", False)]
    )
    expected = reference(CONV, [planar(x, MEAN, STD)])[0]
    assert max(relative_error(swapped, expected), relative_error(arrays, expected)) < 0.02
    assert relative_error(plain, expected) > 2 * relative_error(swapped, expected)


def test_load_onnx_cuts_both_ends(convert):
    rknn = convert(
        CONV, load={"outputs": ["inner"], "inputs": ["x"], "input_size_list": [[2, 3, 8, 12]]}
    )
    x = random(2, 3, 8, 12)
    whole = onnx.shape_inference.infer_shapes(CONV)
    front, back = (
        onnx.utils.Extractor(whole).extract_model([a], [b])
        for a, b in [("x", "inner"), ("inner", "y")]
    )
    inner = reference(front, [x])
    assert_close(rknn.inference([x], data_format="nchw"), inner)
    rknn = convert(CONV, load={"inputs": ["inner"], "input_size_list": [[2, 6, 8, 12]]})
    assert_close(rknn.inference(inner, data_format="nchw"), reference(back, inner))


def test_inputs_are_reordered_and_made_constant(convert):
    model = parse(
        "(float[2] a, float[2] b, int64[2] size) => (float[N,M] y)"
        "{ d = Sub(a, b) y = Reshape(d, size) }"
    )
    load = {
        "inputs": ["b", "size", "a"],
        "input_size_list": [[2], [2], [2]],
        "input_initial_val": [None, np.array([2, 1]), None],
    }
    a, b = random(2), random(2, seed=1)
    expected = reference(model, [a, b, np.array([2, 1])])
    assert_close(convert(model, load=load).inference([b, a]), expected)


def test_batch_size_and_dynamic_input(convert):
    x = np.concatenate([pixels(0), pixels(1)])
    expected = reference(CONV, [planar(x, MEAN, STD)])
    rknn = convert(CONV, build={"do_quantization": False, "rknn_batch_size": 2}, **IMAGE)
    assert_close(rknn.inference([x]), expected)
    rknn = convert(CONV, dynamic_input=[[[2, 3, 8, 12]], [[1, 3, 8, 12]]], **IMAGE)
    assert_close(rknn.inference([x]), expected)
    assert_close(rknn.inference([x[1]]), [expected[0][1:]])
    with pytest.raises(ValueError, match="fit none"):
        rknn.inference([x[:, :4]])


@pytest.mark.parametrize("quantized", [False, True])
def test_accuracy_analysis_measures_the_built_model(convert, tmp_path, capsys, quantized):
    build = {"do_quantization": quantized, "dataset": write_dataset(tmp_path / "data set")}
    rknn = convert(CONV, build=build, target_platform="RK3588", **IMAGE)
    # Unlike the dataset, so that calibrating on it would give another error.
    x = pixels(50)[..., ::-1]
    cv2.imwrite("a picture.png", x[0, :, :, ::-1])
    assert rknn.accuracy_analysis(inputs=["a picture.png"]) == 0
    table = Path("snapshot/error_analysis.txt").read_text()
    assert capsys.readouterr().out == table and ("int8" if quantized else "float16") in table
    error = relative_error(rknn.inference([x])[0], reference(CONV, [planar(x, MEAN, STD)])[0])
    reported = float(table.split("output 'y': ")[1].split("%")[0]) / 100
    assert reported == pytest.approx(error, abs=1e-4)


@pytest.mark.parametrize(
    ("platform", "chip"), [("RK3576", "rk3576"), ("rk3568", "rk3568"), ("rk3566", "rk3568")]
)
def test_the_int8_chips_are_platforms(convert, work, platform, chip):
    build = {"dataset": write_dataset(work.folder)}
    rknn = convert(CONV, build=build, target_platform=platform, **IMAGE)
    assert ("int8", "npu") in layers_of(rknn, work) and work.inspect()["target"] == chip
    expected = reference(CONV, [planar(pixels(), MEAN, STD)])[0]
    assert relative_error(rknn.inference([pixels()])[0], expected) < 0.1


def test_auto_hybrid_moves_layers_out_of_int8(convert, work):
    build = {"dataset": write_dataset(work.folder), "auto_hybrid": True}
    rknn = convert(
        CONV, build=build, target_platform="rk3588", auto_hybrid_cos_thresh=0.999995, **IMAGE
    )
    assert ("float16", "npu") in layers_of(rknn, work)
    expected = reference(CONV, [planar(pixels(), MEAN, STD)])[0]
    assert relative_error(rknn.inference([pixels()])[0], expected) < 0.004


def test_reports_say_how_they_were_made(convert, work, capsys):
    rknn = convert(CONV, target_platform="rk3588", **IMAGE)
    assert ("float16", "npu") in layers_of(rknn, work)
    measured, estimated = rknn.eval_perf(is_print=False).splitlines()
    assert "measured over" in measured and "device cpu" in measured
    assert estimated.startswith("estimate, not measured")
    sizes = rknn.eval_memory(is_print=False)
    assert sizes["other_memory"] == 8 * 12 * (3 + 4 * 4) < sizes["total_memory"]
    assert capsys.readouterr().out == "" and "Knapper" in rknn.get_sdk_version()


def test_options_that_are_not_honoured_say_so(convert, knapper, work):
    neutral = {"optimization_level": 3, "quantized_method": "channel", "model_pruning": False}
    rknn = convert(CONV, custom_string=None, quantized_dtype="w8a8", **neutral)
    options = {
        "quantized_dtype": "w8a16",
        "op_target": {"y": "cpu"},
        "sparse_infer": True,
        "novel": 1,
    }
    with pytest.warns(knapper.KnapperWarning) as caught:
        rknn = convert(CONV, build={"dataset": write_dataset(work.folder)}, **options)
        assert rknn.init_runtime("rk9999", "abc", core_mask=rknn.NPU_CORE_0_1, async_mode=True) == 0
    names = [*options, "rk9999", "device_id", "async_mode"]
    assert [sum(name in str(w.message) for w in caught) for name in names] == [1] * len(caught)
    assert not any("settings.yml" in str(w.message) or "line 1" in str(w.message) for w in caught)
    assert layers_of(rknn, work) == {("float32", "cpu")}


def test_failures_give_minus_one_and_the_way_out(vendor, knapper, capsys):
    rknn = vendor.RKNN(verbose_file="log.txt")
    Path("vendor.rknn").write_bytes(b"RKNN" + bytes(99))
    onnx.save(FOUR, "four.onnx")

    def fails(status, words):
        assert status == -1 and words in capsys.readouterr().err

    with pytest.raises(knapper.Error, match=r"'rk9999'; use target_platform='cpu'"):
        rknn.config(target_platform="rk9999")
    fails(rknn.build(), "load_onnx must succeed")
    fails(rknn.init_runtime(), "load_rknn must succeed")
    fails(rknn.load_rknn("vendor.rknn"), "from knapper.rknn import RKNN")
    fails(rknn.load_onnx("vendor.rknn"), "from knapper.rknn import RKNN")
    fails(rknn.load_onnx("missing.onnx"), "No such file")
    fails(rknn.load_pytorch(model="m.pt", input_size_list=[[1]]), "torch.onnx.export")
    fails(rknn.hybrid_quantization_step1(dataset="d.txt"), "load_onnx")
    with pytest.raises(knapper.Error, match="init_runtime"):
        rknn.inference([pixels()])
    assert rknn.load_onnx("four.onnx") == 0
    fails(rknn.build(), "do_quantization=False")
    fails(rknn.build(dataset="missing.txt"), "missing.txt")
    fails(rknn.build(do_quantization=False, rknn_batch_size=2), "free batch size")
    rknn.config(**IMAGE)
    fails(
        rknn.build(do_quantization=False),
        "build: mean_values is for 1 input(s), but the model has 4",
    )
    fails(rknn.export_rknn("out.rknn"), "build or load_rknn must succeed")
    assert not Path("out.rknn").exists() and "mean_values" in Path("log.txt").read_text()
    rknn.release()
