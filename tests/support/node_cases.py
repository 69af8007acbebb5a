"""ONNX's node tests, as the `onnx` package ships them, and the list of those that pass.

To add newly passing tests to the list, run `python -m support.node_cases [PATTERN]` in tests/.
"""

import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from support.commands import ROOT, Workspace

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
LIST = ROOT / "tests" / "compiler" / "onnx_nodes_passing.txt"
HEADER = "# Node tests that pass, each with the inputs that --input-value has to fix.\n"
TYPE_NAMES = "BOOL FLOAT16 FLOAT DOUBLE INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
PLAIN_TYPES = {getattr(onnx.TensorProto, name) for name in TYPE_NAMES.split()}
OUT_OF_SCOPE = re.compile("Optional|Random|Bernoulli")
# These expect 1.9e-7, the rounding error of their own input, beside values of up to 99. That is
# finer than FP32 resolves in such a sum.
ABSOLUTE_TOLERANCES = {"test_dft_inverse": 1e-6, "test_dft_inverse_opset19": 1e-6}


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def is_selected(folder):
    """Only plain tensors as inputs and outputs, and no optionals, randomness or training."""
    graph = onnx.load(folder / "model.onnx").graph
    ports = [*graph.input, *graph.output]
    return (
        all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in ports)
        and "training" not in folder.name
        and not any(
            OUT_OF_SCOPE.search(node.op_type) or "training" in node.domain
            for node in all_nodes(graph)
        )
    )


def selected():
    return [folder.name for folder in sorted(FOLDER.iterdir()) if is_selected(folder)]


def passing():
    rows = [line.split() for line in LIST.read_text().splitlines() if not line.startswith("#")]
    return {row[0]: row[1:] for row in rows}


class NodeCase:
    def __init__(self, name, work):
        self.work = work
        self.atol = ABSOLUTE_TOLERANCES.get(name, 1e-7)
        self.model = FOLDER / name / "model.onnx"
        graph = onnx.load(self.model).graph
        self.inputs = self.arrays("input", graph.input)
        self.outputs = self.arrays("output", graph.output)

    def arrays(self, prefix, ports):
        folder = self.model.parent / "test_data_set_0"
        return {
            port.name: onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{index}.pb"))
            for index, port in enumerate(ports)
        }

    def compile(self, fixed, status):
        paths = self.work.save([self.inputs[name] for name in fixed], "fixed")
        flags = [f"--input-value={name}={path}" for name, path in zip(fixed, paths, strict=True)]
        return self.work.compile(self.model, *flags, status=status)

    def compile_as_advised(self):
        """Fixes the inputs that refusals ask for. Gives their names and the last result."""
        fixed = []
        while True:
            result = self.compile(fixed, None)
            asked = [name for name in self.inputs if f"--input-value {name}=" in result.stderr]
            if result.returncode != 1 or set(asked) <= set(fixed):
                return fixed, result
            fixed += asked

    def check_outputs(self, fixed):
        inputs = [array for name, array in self.inputs.items() if name not in fixed]
        actual = self.work.run(inputs, "--threads", "1")
        for got, wanted in zip(actual, self.outputs.values(), strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (got.shape, got.dtype)
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=self.atol)
            else:
                np.testing.assert_array_equal(got, wanted)


def attempt(name):
    """The fixed inputs if the test passes. Otherwise it prints why not."""
    with tempfile.TemporaryDirectory() as folder:
        case = NodeCase(name, Workspace(Path(folder)))
        fixed, result = case.compile_as_advised()
        if result.returncode != 0:
            reason = " ".join(result.stderr.split("model.onnx:")[-1].split())
            print(f"{name}: exit {result.returncode}: {reason}")
            return None
        try:
            case.check_outputs(fixed)
        except AssertionError as error:
            print(f"{name}: WRONG: {' '.join(str(error).split())}")
            return None
        return fixed


def record(pattern=""):
    listed, names = passing(), selected()
    untried = [name for name in names if name not in listed and re.search(pattern, name)]
    with ThreadPoolExecutor(2) as pool:
        results = zip(untried, pool.map(attempt, untried), strict=True)
        listed |= {name: fixed for name, fixed in results if fixed is not None}
    LIST.write_text(HEADER + "".join(" ".join([n, *listed[n]]) + "\n" for n in sorted(listed)))
    print(f"{len(listed)} of {len(names)} pass")


if __name__ == "__main__":
    record(*sys.argv[1:])
