"""How files store things: opsets, types, weights, functions, and inputs that flags fix."""

import hashlib
import itertools
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.importing import check, operators, simplify
from support.models import assert_close, parse, random, reference

ADD = "(float[2, 3] x) => (float[2, 3] y) { y = Add (x, w) }"


@pytest.mark.parametrize(("opset", "warns"), [(6, True), (7, False), (27, False), (40, True)])
def test_opsets_and_ir_versions(work, opset, warns):
    model = parse(ADD, opset, w=random(2, 3))
    model.ir_version = 99
    assert (f"opset {opset}" in work.compile(model).stderr) == warns
    assert_close(work.run([random(2, 3)]), [2 * random(2, 3)])


def test_broadcast_from_before_opset_7_is_refused(work):
    text = "(float[2, 2] x) => (float[2, 2] y) { y = Add <broadcast = 1, axis = 0> (x, w) }"
    assert "(Add), opset 6" in work.refusal(parse(text, 6, w=random(2)))


@pytest.mark.parametrize(("name", "dtype"), [("float16", np.float16), ("double", np.float64)])
def test_other_float_types(work, name, dtype):
    text = f"""({name}[2, 3] x) => ({name}[2, 3] y, float[2, 3] z) {{
        v = Neg (w) y = Mul (x, v) wide = Cast <to = 1> (y) z = Relu (wide) }}"""
    model = parse(text, w=random(3).astype(dtype))
    check(work, model, [random(2, 3).astype(dtype)], tolerance=2e-3)


def test_bfloat16_weights(work):
    model = parse("(float[2] x) => (float[2] y) { v = Cast <to = 1> (w) y = Add (x, v) }")
    model.graph.initializer.append(
        helper.make_tensor("w", onnx.TensorProto.BFLOAT16, [2], [1.5, -3])
    )
    check(work, model, [random(2)])


def sparse(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
@pytest.mark.parametrize("as_node", [False, True])
def test_sparse_weights(work, indices, as_node):
    model = parse(ADD)
    if as_node:
        model.graph.node.insert(
            0, helper.make_node("Constant", [], ["w"], sparse_value=sparse(indices))
        )
    else:
        model.graph.sparse_initializer.append(sparse(indices))
    check(work, model, [random(2, 3)])


def test_sparse_index_outside_the_shape(work):
    model = parse(ADD)
    model.graph.sparse_initializer.append(sparse([[0, 1], [0, 3]]))
    assert "index 3 is outside" in work.refusal(model)


def external(folder, location, offset=0):
    """The path of a model in `folder` whose weights are at `location`."""
    model = parse(ADD, w=random(2, 3))
    weights = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weights, str(location), offset, 24)
    weights.ClearField("raw_data")
    folder.mkdir(exist_ok=True)
    (folder / "external.onnx").write_bytes(model.SerializeToString())
    return folder / "external.onnx"


@pytest.mark.parametrize("offset", [0, 3, 5 << 30])
def test_external_data(work, offset):
    with (work.folder / "weights").open("wb") as file:
        file.seek(offset)
        file.write(random(2, 3).tobytes())
    model = external(work.folder, "weights", offset)
    work.compile(model)
    x = random(2, 3, seed=1)
    assert_close(work.run([x]), [x + random(2, 3)])
    assert_close(reference(simplify(work, model), [x]), [x + random(2, 3)])


def test_external_data_stays_in_the_folder(work):
    folder, outside = work.folder / "model", work.folder / "model-weights"
    outside.write_bytes(bytes(24))
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(work.folder)
    for location in ("../model-weights", outside, "link", "up/model-weights"):
        assert "outside the model's folder" in work.refusal(external(folder, location))


def cached(cache, name, content, shared=False, repository="models--a--b"):
    """Stores a file as huggingface_hub does, and gives its path in the snapshot."""
    digest = hashlib.sha256(content).hexdigest()
    chain = [cache / repository / "snapshots/rev" / name, cache / repository / "blobs" / digest]
    chain += [cache / "blobs" / digest[:2] / digest] * shared
    for path in chain:
        path.parent.mkdir(parents=True, exist_ok=True)
    for link, target in itertools.pairwise(chain):
        link.symlink_to(os.path.relpath(target, link.parent))
    chain[-1].write_bytes(content)
    return chain[0]


@pytest.mark.parametrize("shared", [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize(("folder", "location"), [("", "m.onnx_data"), ("onnx/", "data/w")])
def test_a_model_in_hugging_faces_cache(work, folder, location, shared):
    content = external(work.folder, location).read_bytes()
    model = cached(work.folder / "hub", folder + "m.onnx", content, shared[0])
    cached(work.folder / "hub", folder + location, random(2, 3).tobytes(), shared[1])
    (work.folder / "shortcut").symlink_to(model.parent)
    x = random(2, 3, seed=1)
    for path in (model, work.folder / "shortcut/m.onnx"):
        work.compile(path)
        assert_close(work.run([x]), [x + random(2, 3)])
    work.compile("m.onnx", cwd=model.parent)
    assert_close(reference(simplify(work, model), [x]), [x + random(2, 3)])


def test_a_cache_is_no_way_out_of_the_folder(work):
    hub, secret = work.folder / "hub", work.folder / "secret"
    secret.write_bytes(bytes(24))
    model = cached(hub, "onnx/m.onnx", external(work.folder, "w").read_bytes())
    own = cached(hub, "above", bytes(24))
    blobs = own.resolve().parent
    (blobs / "escape").symlink_to(secret)
    (blobs.parent / "notes").write_bytes(bytes(24))
    others = [cached(hub, f"w{n}", bytes(24 + n), n, "models--c--d").resolve() for n in (0, 1)]
    (blobs / "borrowed").symlink_to(others[0])
    for target in (secret, blobs / "escape", blobs / "borrowed", blobs.parent / "notes", *others):
        model.with_name("w").unlink(missing_ok=True)
        model.with_name("w").symlink_to(target)
        assert "outside the model's folder" in work.refusal(model), target
    for number, location in enumerate(["../above", own, f"../../../blobs/{own.resolve().name}"]):
        model = cached(hub, f"onnx/{number}.onnx", external(work.folder, location).read_bytes())
        assert "outside the model's folder" in work.refusal(model)

    # A model that is not from the cache, and one that is only a link to a file near the secret.
    plain = external(work.folder / "plain", "w")
    plain.with_name("w").symlink_to(own.resolve())
    assert "outside the model's folder" in work.refusal(plain)
    for name, target in {"external.onnx": external(work.folder, "w"), "w": secret}.items():
        plain.with_name(name).unlink()
        plain.with_name(name).symlink_to(target)
    assert "outside the model's folder" in work.refusal(plain)


def test_external_data_missing_or_short(work):
    assert "'weights': cannot open" in work.refusal(external(work.folder, "weights"))
    (work.folder / "weights").write_bytes(bytes(24))
    assert "too few" in work.refusal(external(work.folder, "weights", 4))


def with_functions(body, *functions, opset=18):
    model = parse(f"(float[2, 3] x) => (float[2, 3] y) {{ {body} }}", 18)
    model.ir_version = 10
    model.opset_import.add(domain="local", version=1)
    header = f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]>'
    model.functions.extend(onnx.parser.parse_function(header + text) for text in functions)
    return model


def test_functions_with_defaults_nesting_and_omitted_inputs(work):
    model = with_functions(
        "t = local.Outer <slope = 0.5> (x) u = local.Leaky (t) y = Add (t, u)",
        """Leaky <gain: float = 0.25> (a, low) => (b) {
            t = LeakyRelu <alpha: float = @gain> (a) b = Clip (t, low) }""",
        """Outer <slope> (a) => (b) { t = Constant <value_float = -0.3> ()
            b = local.Leaky <gain: float = @slope> (a, t) }""",
    )
    assert len(check(work, model, [random(2, 3)]).functions) == 0


def test_function_overloads(work):
    bodies = ("F (a) => (b) { b = Neg (a) }", "F (a) => (b) { b = Relu (a) }")
    model = with_functions("t = local.F (x) y = local.F (t)", *bodies)
    model.functions[1].overload = model.graph.node[1].overload = "second"
    work.compile(model)
    assert_close(work.run([random(2, 3)]), [np.maximum(-random(2, 3), 0)])
    assert operators(simplify(work, model)) == ["Neg", "Relu"]


def test_function_keeps_its_own_opset(work):
    """Until opset 13, Softmax spans every axis from the given one on."""
    function = "F (a) => (b) { b = Softmax <axis = 0> (a) }"
    work.compile(with_functions("y = local.F (x)", function, opset=11))
    x = random(2, 3)
    assert_close(work.run([x]), [np.exp(x) / np.exp(x).sum()])


def test_function_refusals(work):
    ring = ("F (a) => (b) { b = local.G (a) }", "G (a) => (b) { b = local.F (a) }")
    assert "calls itself" in work.refusal(with_functions("y = local.F (x)", *ring))
    doubling = [
        f"F{n} (a) => (b) {{ t = local.F{n + 1} (a) b = local.F{n + 1} (t) }}" for n in range(40)
    ]
    assert "500000 nodes" in work.refusal(with_functions("y = local.F0 (x)", *doubling))
    unknown = with_functions("t = local.F (x) y = Enigma (t)", "F (a) => (b) { b = Mystery (a) }")
    message = work.refusal(unknown)
    assert "Mystery" in message and "Enigma" in message


RESHAPE = """(float[6] x, int64[1] rows, int64[1] columns) => (float[R, C] y) {
    shape = Concat <axis = 0> (rows, columns) y = Reshape (x, shape) }"""


def test_refusal_names_the_inputs_that_decide_a_shape(work):
    model = parse(RESHAPE)
    assert "add --input-value rows=... --input-value columns=... with" in work.refusal(model)
    work.compile(model, "--input-value", "rows=2", "--input-value", "columns=-1")
    assert_close(work.run([random(6)]), [random(6).reshape(2, 3)])


@pytest.mark.parametrize(
    ("value", "cause"),
    [("rows=2,3", "2 value(s)"), ("rows=1.5", "int64"), ("rows=two", "two"), ("row=2", "'rows'")],
)
def test_bad_input_values(work, value, cause):
    assert cause in work.refusal(parse(RESHAPE), "--input-value", value)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "float16", "float64"])
def test_input_value_from_a_file(work, dtype):
    name = {"float64": "double"}.get(dtype, dtype)
    model = parse(f"({name}[A, B] v, bool x) => ({name}[B, A] y) {{ y = Transpose (v) }}")
    value = np.arange(6).reshape(2, 3).astype(dtype)
    work.compile(model, "--input-value", f"v={work.save([value], 'value')[0]}")
    assert_close(work.run([np.array(True)]), [value.T])


def test_input_value_keeps_every_digit(work):
    model = parse("(int64 v, int64 x) => (int64 y) { y = Sub (v, x) }")
    work.compile(model, "--input-value", f"v={2**62 + 1}")
    assert work.run([np.array(2**62)])[0] == 1


def test_deep_graph_with_thousands_of_values_alive(work):
    """Nothing may recurse on the depth, and the planner packs such a crowd in another way."""
    count = 3000
    nodes = ["v0 = Neg (x)", "s0 = Neg (x)"]
    for i in range(count):
        wide = f"w{i} = Concat <axis = 0> ({', '.join([f'v{i}'] * (1 + i % 4))})"
        nodes += [wide, f"v{i + 1} = Add (v{i}, x)"]
    for i in range(count):
        nodes += [f"m{i} = ReduceMax <axes = [0]> (w{i * 7 % count})"]
        nodes += [f"s{i + 1} = Sub (m{i}, s{i})"]
    model = parse(f"(float[1, 16] x) => (float[1, 16] s{count}) {{ {' '.join(nodes)} }}")
    inputs = [np.arange(16, dtype=np.float32)[None]]
    work.compile(model)
    assert_close(work.run(inputs), reference(model, inputs), 0, 0)
