"""The speed benchmark's models, and the graph and pictures that every runtime gets for each."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import numpy_helper

CALIBRATION_PICTURES = 4
IMAGENET = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}
UNIT_RANGE = {"mean": (0.0, 0.0, 0.0), "std": (255.0, 255.0, 255.0)}
SIZES = {
    "yolov5n": (640, 640),
    "yolov5s": (640, 640),
    "mobilenet-v2": (224, 224),
    "resnet-50": (224, 224),
    "ppocr-det": (480, 640),
}


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path  # holds the graph, the pictures and whatever is converted from them
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def graph(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def pictures(self) -> Path:
        return self.folder / "pictures"

    @property
    def decodes_boxes(self) -> bool:
        return self.name.startswith("yolo")

    def pixels(self) -> list[np.ndarray]:
        """Each picture as RGB in 1 x height x width x 3."""
        paths = sorted(self.pictures.iterdir())
        return [cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)[None] for path in paths]

    def floats(self) -> list[np.ndarray]:
        """Each picture as the graph's own input."""
        scaled = ((pixels - np.array(self.mean)) / self.std for pixels in self.pixels())
        return [np.ascontiguousarray(one.transpose(0, 3, 1, 2), np.float32) for one in scaled]

    def nodes_left_in_float(self, graph: onnx.GraphProto) -> list[str]:
        """A detector's nodes after its last convolutions, which 8 bits would ruin."""
        if not self.name.startswith(("yolo", "ppocr")):
            return []
        needed: set[str] = set()
        names = []
        for node in reversed(graph.node):
            if node.op_type in ("Conv", "ConvTranspose") or needed.intersection(node.output):
                needed.update(node.input)
            else:
                names.append(node.name)
        return names


def double_width(graph: onnx.GraphProto) -> None:
    """Turns YOLOv5n into YOLOv5s, which differs only in its hidden channel counts."""
    random = np.random.default_rng(0)
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    activated = {node.input[0] for node in graph.node if node.op_type == "Sigmoid"}
    for node in graph.node:
        if node.op_type != "Conv":
            continue
        outputs, inputs, height, width = tensors[node.input[1]].dims
        outputs *= 2 if node.output[0] in activated else 1
        inputs *= 1 if node.input[0] == graph.input[0].name else 2
        # This gain keeps activations near 1 through the SiLUs.
        spread = 1.5 / np.sqrt(inputs * height * width)
        weights = random.normal(0, spread, (outputs, inputs, height, width))
        bias = random.normal(0, 0.2, outputs)
        for name, values in zip(node.input[1:], (weights, bias), strict=True):
            tensors[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))


def write_graph(model: Model, source: Path) -> None:
    """With a fixed input size and an opset that has per-channel quantisation."""
    proto = onnx.load(source)
    del proto.opset_import[1:]  # PP-OCR imports the default set twice
    if model.name == "yolov5s":
        double_width(proto.graph)
    dimensions = proto.graph.input[0].type.tensor_type.shape.dim
    for dimension, size in zip(dimensions, (1, 3, *SIZES[model.name]), strict=True):
        dimension.dim_value = size
    if proto.opset_import[0].version < 13:
        proto = onnx.version_converter.convert_version(proto, 13)
    for index, node in enumerate(proto.graph.node):
        node.name = node.name or f"node_{index}"
    onnx.save(proto, model.graph)


def write_pictures(model: Model, sources: Path) -> None:
    model.pictures.mkdir(parents=True, exist_ok=True)
    height, width = SIZES[model.name]
    for path in sorted(sources.glob("*.jpg"))[:CALIBRATION_PICTURES]:
        picture = cv2.resize(cv2.imread(str(path)), (width, height))
        if model.name == "ppocr-det":  # without text its output is all zeros, and checks nothing
            picture[: height // 2] = 255
            for y in range(50, height // 2, 60):
                words = "Words for the detector to find"
                cv2.putText(picture, words, (20, y), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
        cv2.imwrite(str(model.pictures / f"{path.stem}.png"), picture)


def prepare(name: str, data: Path, exports: Path, cache: Path) -> Model:
    model = Model(name, cache / name, **(UNIT_RANGE if name.startswith("yolo") else IMAGENET))
    in_data = {"yolov5n": "yolov5n", "yolov5s": "yolov5n", "ppocr-det": "ppocrv3-det"}
    source = data / "models" / in_data[name] if name in in_data else exports / name
    if not model.graph.exists():
        write_pictures(model, data / "images" / "calibration")
        write_graph(model, source.with_suffix(".onnx"))
    return model
