"""What ONNX Runtime's optimisers and quantisers write."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic
from support.commands import command
from support.models import assert_close, model_of, parse, random, reference, relative_error


def whole(dtype, *shape, low=None, high=None):
    """Signed weights keep to 7 bits, as ONNX Runtime's sums saturate on CPUs without VNNI."""
    low, high = (low, high) if high else (-64, 64) if dtype == np.int8 else (0, 256)
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def scales(*shape):
    return np.asarray(np.abs(random(*shape)) / 100 + 0.005, np.float32)


def ints(*values):
    return np.array(values, np.int32)


def case(operator, inputs, fed=(0,), tolerance=1e-4, **options):
    constants = [i for i, array in enumerate(inputs) if i not in fed and array is not None]
    name = operator if operator.startswith("Simplified") else f"com.microsoft.{operator}"
    return pytest.param(name, inputs, {"constants": constants, **options}, tolerance, id=operator)


MAP, FILTERS = random(1, 4, 6, 6), random(4, 4, 3, 3, scale=0.3)
TOKENS, OTHERS = random(2, 5, 16), random(2, 7, 16)
QKV = [TOKENS, random(16, 48, scale=0.3), random(48)]
FLAGS = (np.arange(5) < ints(5, 3)[:, None]).astype(np.int32)
IDS = whole(np.int32, 2, 5, low=0, high=9)
TABLES = [random(9, 16), random(7, 16), random(2, 16), random(16), random(16, seed=1)]
ANGLES = [np.cos(random(12, 8)), np.sin(random(12, 8))]
CACHE = [random(2, 2, 4, 16), random(2, 2, 4, 16, seed=1)]
BYTES, SCALE, ZERO = whole(np.uint8, 2, 5, 16), np.array(0.02, "f"), np.array(120, np.uint8)

# fmt: off
CASES = [
    case("FusedConv", [MAP, FILTERS], activation="LeakyRelu", activation_params=[0.2]),
    case("FusedConv", [MAP, FILTERS], activation="HardSigmoid", activation_params=[0.3, 0.4]),
    case("FusedConv", [MAP, FILTERS, random(4), -MAP], (0, 3), activation="Tanh", pads=[1] * 4),
    case("FusedGemm", [random(3, 8), random(5, 8), random(5)], transB=1, alpha=0.5,
         activation="HardSigmoid", activation_alpha=0.1, activation_beta=0.3),
    case("FusedGemm", [random(3, 8), random(8, 5)], activation="ScaledTanh",
         activation_alpha=2.0, activation_beta=0.3),
    case("FusedMatMul", [TOKENS, OTHERS], (0, 1), transB=1, alpha=0.25),
    case("FusedMatMul", [random(4, 2, 3, 5), random(6, 2, 3, 4)], (0, 1),
         transA=1, transB=1, transBatchA=1, transBatchB=1),
    case("SimplifiedLayerNormalization", [TOKENS, random(16)], outputs=2),
    case("SkipSimplifiedLayerNormalization", [TOKENS, TOKENS**2, random(16), TABLES[4]], (0, 1)),
    case("EmbedLayerNormalization", [IDS, FLAGS, *TABLES, FLAGS], (0, 1, 7), outputs=3),
    case("EmbedLayerNormalization", [IDS, None, *TABLES[:2], None, *TABLES[3:], None, IDS[:1] % 7],
         (0, 8), outputs=2),
    case("QEmbedLayerNormalization",
         [IDS, FLAGS, *(whole(np.uint8, *t.shape) for t in TABLES), FLAGS, *[SCALE] * 5,
          *[ZERO] * 5], (0, 1, 7), outputs=2),
    case("Attention", [*QKV, ints(5, 2)], (0, 3), num_heads=2),
    case("Attention", [*QKV, ints(5, 4, 1, 0)], (0, 3), num_heads=2, scale=0.2),
    case("Attention", [*QKV, FLAGS, None, random(1, 4, 5, 5)], (0, 3), num_heads=4),
    case("Attention", [*QKV, whole(np.int32, 2, 5, 5, low=0, high=2)], (0, 3), num_heads=2,
         qkv_hidden_sizes=[12, 12, 24], mask_filter_value=-5.0),
    case("Attention", [*QKV, None, random(2, 2, 2, 3, 8)], (0, 4), outputs=2, num_heads=2,
         unidirectional=1),
    case("QAttention", [BYTES, whole(np.int8, 16, 48), random(48), SCALE, scales(48), FLAGS, ZERO,
                        np.zeros(48, np.int8)], (0, 5), num_heads=2),
    case("MultiHeadAttention", [TOKENS, OTHERS, random(2, 7, 8), random(40), ints(7, 4)],
         (0, 1, 2, 4), num_heads=2),
    case("MultiHeadAttention", [random(2, 5, 32), *CACHE, random(96)], (0, 1, 2), num_heads=2),
    case("MultiHeadAttention", [*(random(2, 3, 32, seed=i) for i in range(3)), *[None] * 3, *CACHE],
         (0, 1, 2, 6, 7), outputs=3, num_heads=2, unidirectional=1),
    case("GroupQueryAttention", [random(2, 5, 128), *[None] * 4, ints(4, 4), ints(5), *ANGLES],
         (0, 5), outputs=3, num_heads=4, kv_num_heads=2, do_rotary=1, local_window_size=3),
    case("GroupQueryAttention", [random(2, 1, 64), random(2, 1, 32), -random(2, 1, 32), *CACHE,
                                 ints(4, 2), ints(5), *ANGLES], range(6), outputs=3, num_heads=4,
         kv_num_heads=2, do_rotary=1, rotary_interleaved=1, softcap=2.0),
    case("RotaryEmbedding", [random(2, 5, 32), np.array([3]), *ANGLES], (0, 1)),
    case("RotaryEmbedding", [random(2, 3, 5, 20), IDS.astype(np.int64), *ANGLES], (0, 1),
         interleaved=1, rotary_embedding_dim=16, num_heads=3),
    case("DynamicQuantizeMatMul", [TOKENS, whole(np.int8, 16, 6), scales(6), None, random(6)]),
    case("MatMulIntegerToFloat", [BYTES, whole(np.uint8, 16, 6), SCALE, scales(6), ZERO,
                                  whole(np.uint8, 6), random(6)], (0, 2, 4)),
    case("DynamicQuantizeLSTM", [TOKENS, whole(np.int8, 2, 16, 12), whole(np.int8, 2, 3, 12),
                                 random(2, 24), *[None] * 4, scales(2, 12) / 3,
                                 np.zeros((2, 12), np.int8), scales(2, 12),
                                 np.zeros((2, 12), np.int8)],
         tolerance=0.03, outputs=3, hidden_size=3, direction="bidirectional"),
    case("QLinearWhere", [BYTES > 99, BYTES, SCALE, ZERO, ~BYTES, np.array(0.04, "f"), ZERO, SCALE,
                          ZERO], (0, 1, 4)),
    case("MatMulNBits", [random(3, 40), whole(np.uint8, 6, 3, 8), scales(18)],
         K=40, N=6, bits=4, block_size=16),
    case("MatMulNBits", [random(3, 48), whole(np.uint8, 6, 3, 8), scales(6, 3), whole(np.uint8, 12),
                         None, random(6)], K=48, N=6, bits=4, block_size=16),
    case("MatMulNBits", [random(3, 32), whole(np.uint8, 6, 2, 8), scales(12), random(12) + 8,
                         np.arange(32, dtype=np.int32) % 2], K=32, N=6, bits=4, block_size=16),
    case("MatMulNBits", [random(3, 32), whole(np.uint8, 6, 2, 4), scales(12)],
         K=32, N=6, bits=2, block_size=16),
    case("MatMulBnb4", [random(3, 24), whole(np.uint8, 72), scales(9)],
         K=24, N=6, block_size=16, quant_type=0),
    case("MatMulBnb4", [random(3, 24), whole(np.uint8, 72), scales(9)],
         K=24, N=6, block_size=16, quant_type=1),
    case("GatherBlockQuantized", [whole(np.uint8, 9, 16), IDS, scales(9, 2)], (1,), block_size=16),
    case("GatherBlockQuantized", [whole(np.uint8, 9, 32), IDS, scales(9, 4), whole(np.uint8, 9, 2)],
         (1,), block_size=16),
]
# fmt: on


@pytest.mark.parametrize(("operator", "inputs", "options", "tolerance"), CASES)
def test_operator(work, operator, inputs, options, tolerance):
    model, fed = model_of(operator, inputs, **options)
    work.compile(model)
    assert_close(work.run(fed), reference(model, fed), tolerance, tolerance)


def optimized(work, model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(work.folder / "optimized.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(options.optimized_model_filepath)


def test_an_optimized_file_runs_on_the_npu_like_its_original(work):
    text = """(float[1,32,24,24] x) => (float[576,64] y) {
        a = Conv<pads=[1,1,1,1]>(x, w)
        b = Relu(a)
        c = Reshape(b, rows)
        d = Transpose(c)
        e = Gemm(d, dense)
        y = LeakyRelu<alpha=0.1>(e)
    }"""
    weights = {"w": random(32, 32, 3, 3, scale=0.1), "dense": random(32, 64, scale=0.2)}
    model, x = parse(text, rows=[32, 576], **weights), random(1, 32, 24, 24)
    work.compile(model, target="rk3588")
    original = work.inspect()["npu_mac_share"]
    fused = optimized(work, model)
    assert {"FusedConv", "FusedGemm"} <= {node.op_type for node in fused.graph.node}
    work.compile(fused, target="rk3588")
    assert work.inspect()["npu_mac_share"] == original > 0.99
    assert relative_error(work.run([x], "--device", "sim")[0], reference(model, [x])[0]) < 2e-3


X, WEIGHTS = random(1, 128, 256), whole(np.int8, 256, 256)
# fmt: off
LARGE = [
    case("Attention", [X, random(256, 768, scale=0.05), random(768)], num_heads=4),
    case("DynamicQuantizeMatMul", [X, WEIGHTS, scales(256)]),
    case("MatMulNBits", [X, whole(np.uint8, 256, 8, 16), scales(2048)],
         K=256, N=256, bits=4, block_size=32),
]
# fmt: on


@pytest.mark.parametrize(("operator", "inputs", "options", "tolerance"), LARGE)
def test_reaches_the_npu(work, operator, inputs, options, tolerance):
    work.compile(model_of(operator, inputs, **options)[0], target="rk3588")
    assert work.inspect()["npu_mac_share"] > 0.7


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "words"),
    [
        ("nchwc.Conv", [MAP, FILTERS], {}, "ORT_ENABLE_EXTENDED"),
        ("NhwcMaxPool", [BYTES], {}, "ORT_ENABLE_EXTENDED"),
        ("FusedConv", [MAP, FILTERS], {"activation": "Odd"}, "'Odd' is unknown; compile the model"),
        ("FusedConv", [MAP, FILTERS], {"activation": "Clip"}, "0 activation_params instead of 2"),
        ("Attention", QKV, {"num_heads": 3}, "does not split into 3 heads"),
        ("Attention", [*QKV, ints(1, 2, 3)], {"num_heads": 2}, "its mask 3 does not fit"),
        (
            "MatMulNBits",
            [TOKENS, BYTES, SCALE],
            {"K": 16, "N": 99, "block_size": 16},
            "does not hold 99 rows",
        ),
    ],
)
def test_refusal(work, operator, inputs, attributes, words):
    constants = range(1, len(inputs))
    model, _ = model_of(f"com.microsoft.{operator}", inputs, constants=constants, **attributes)
    message = work.refusal(model)
    assert words in message and "node 'y0'" in message, message


@pytest.mark.parametrize("is_optimized", [False, True])
def test_a_dynamically_quantised_file_stays_on_the_npu(work, is_optimized):
    text = """(int64[64] ids) => (float[64,512] y) {
        a = Gather(table, ids)
        b = MatMul(a, w)
        c = Relu(b)
        y = MatMul(c, v)
    }"""
    shapes = {"table": (64, 512), "w": (512, 320), "v": (320, 512)}
    model = parse(text, **{name: np.tanh(random(*shape)) / 8 for name, shape in shapes.items()})
    quantize_dynamic(work.path_of(model), work.folder / "small.onnx", weight_type=QuantType.QUInt8)
    model, ids = onnx.load(work.folder / "small.onnx"), np.arange(64)
    work.compile(optimized(work, model) if is_optimized else model, target="rk3588")
    assert work.inspect()["npu_mac_share"] > 0.99
    arguments = (work.blob, *work.save([ids]), "-o", work.folder / "out", "--device", "sim")
    assert "FP16" not in command("knapper-run", *arguments).stderr
    assert relative_error(work.run([ids], "--device", "sim")[0], reference(model, [ids])[0]) < 0.01
