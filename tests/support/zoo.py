"""The real models in the test data, as `models/models.tsv` describes them."""

import csv

import cv2
import numpy as np


class ZooModel:
    def __init__(self, data, name):
        self.path = data / "models" / f"{name}.onnx"
        self.picture = data / "images" / "samples" / "bus.jpg"
        with (data / "models" / "models.tsv").open() as table:
            rows = csv.DictReader(table, delimiter="\t")
            self.row = next(row for row in rows if row["file"] == self.path.name)
        self.shapes = dict(entry.rsplit(":", 1) for entry in self.row["inputs"].split(";"))

    def shape_flags(self):
        return [f"--input-shape={name}={shape}" for name, shape in self.shapes.items()]

    def image_flags(self):
        row = self.row
        fit = "letterbox" if "pad" in row["resize"] else "stretch"
        color = row["colour_order"].lower()
        flags = ["--mean", row["mean"], "--std", row["std"], "--color", color, "--resize", fit]
        return self.shape_flags() + flags

    def pixels(self):
        """One uint8 NHWC array for each input."""
        color = self.row["colour_order"]
        picture = cv2.imread(str(self.picture))
        if color != "BGR":
            picture = cv2.cvtColor(picture, getattr(cv2, f"COLOR_BGR2{color}"))
        arrays = []
        for shape in self.shapes.values():
            sizes = [int(size) for size in shape.split("x")]
            height, width = sizes[1:3] if self.row["layout"] == "NHWC" else sizes[2:]
            arrays.append(cv2.resize(picture, (width, height)).reshape(1, height, width, -1))
        return arrays

    def floats(self):
        """The same pictures as the ONNX model takes them."""
        mean, std = (np.float32(self.row[key].split(",")) for key in ("mean", "std"))
        order = (0, 1, 2, 3) if self.row["layout"] == "NHWC" else (0, 3, 1, 2)
        return [((pixels - mean) / std).transpose(order).copy() for pixels in self.pixels()]
