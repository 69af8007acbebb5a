"""Folders of the test data that are laid out like ONNX's backend tests."""

import onnx


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def tensors(folder, kind):
    paths = folder.glob(f"test_data_set_0/{kind}_*.pb")
    ordered = sorted(paths, key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in ordered]


def inputs_for(work, folder):
    """Those that the compiled model still takes."""
    graph = onnx.load(folder / "model.onnx").graph
    weights = {tensor.name for tensor in graph.initializer}
    names = [entry.name for entry in graph.input if entry.name not in weights]
    given = dict(zip(names, tensors(folder, "input"), strict=True))
    return [given[port["name"]] for port in work.inspect()["inputs"]]
