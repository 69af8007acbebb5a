"""Trains the demo's detector, and writes it with its calibration scenes and a test scene."""

import argparse
import io
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from loss import detection_loss
from network import DecodingNetwork, Network
from scenes import CLASS_NAMES, Scene, draw_scene
from torch import Tensor

TRAINING_SEED, CALIBRATION_SEED, TEST_SEED = 1, 2, 3
TRAINING_SIZE = 160  # the network is convolutional, so it can learn on less than its input size
INPUT_SIZE = 320
BATCH = 16
LEARNING_RATE = 6e-3
LETTERBOX_GREY = 114
CALIBRATION_SCENES = 16


def draw_training_scene(rng: np.random.Generator) -> Scene:
    """A scene as the app may present it: perhaps padded, softened by resizing, and noisy."""
    width, height = (TRAINING_SIZE - max(0, int(rng.integers(-120, 48))) for _ in range(2))
    scene = draw_scene(rng, width, height, shapes=int(rng.integers(2, 8)))
    left, top = (int(rng.integers(TRAINING_SIZE - extent + 1)) for extent in (width, height))
    blurred = cv2.GaussianBlur(scene.pixels, (3, 3), rng.uniform(0.1, 0.8))
    noise = rng.uniform(0, 12) * (rng.random(blurred.shape, np.float32) - 0.5)
    pixels: np.ndarray = np.full((TRAINING_SIZE, TRAINING_SIZE, 3), LETTERBOX_GREY, np.uint8)
    pixels[top : top + height, left : left + width] = (blurred + noise).clip(0, 255)
    return Scene(pixels, scene.objects + np.array([0, left, top, 0, 0], np.float32))


def draw_batch(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    scenes = [draw_training_scene(rng) for _ in range(BATCH)]
    pixels = torch.from_numpy(np.stack([scene.pixels for scene in scenes]))
    objects = [np.insert(scene.objects, 0, index, axis=1) for index, scene in enumerate(scenes)]
    return pixels.permute(0, 3, 1, 2) / 255, torch.from_numpy(np.concatenate(objects))


def train(steps: int) -> Network:
    torch.manual_seed(TRAINING_SEED)
    rng = np.random.default_rng(TRAINING_SEED)
    network = Network(len(CLASS_NAMES)).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.1)
    start = time.monotonic()
    for step in range(1, steps + 1):
        images, objects = draw_batch(rng)
        loss = detection_loss(network(images), objects)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            elapsed = time.monotonic() - start
            print(f"step {step}/{steps}  loss {loss.item():.3f}  {elapsed:.0f} s", file=sys.stderr)
    return network.to(memory_format=torch.contiguous_format)


def export(network: Network, path: Path) -> None:
    exported = io.BytesIO()
    torch.onnx.export(
        DecodingNetwork(network, INPUT_SIZE).eval(),
        (torch.zeros(1, 3, INPUT_SIZE, INPUT_SIZE),),
        exported,
        input_names=["images"],
        output_names=["output0"],
        opset_version=12,
        dynamo=False,  # the tracing exporter is the one behind stock YOLOv5 files
    )
    model = onnx.load_from_string(exported.getvalue())
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(CLASS_NAMES)))})
    onnx.save(model, path)


def write_jpeg(scene: Scene, path: Path, quality: int) -> None:
    bgr = cv2.cvtColor(scene.pixels, cv2.COLOR_RGB2BGR)
    path.write_bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())


def write_calibration_scenes(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(CALIBRATION_SEED)
    for index in range(CALIBRATION_SCENES):
        scene = draw_scene(rng, INPUT_SIZE, INPUT_SIZE * 3 // 4, shapes=10)
        write_jpeg(scene, folder / f"{index:02}.jpg", quality=80)


def write_test_scene(folder: Path) -> None:
    width, height = 960, 640
    scene = draw_scene(np.random.default_rng(TEST_SEED), width, height, 10, width / INPUT_SIZE)
    write_jpeg(scene, folder / "scene.jpg", quality=90)
    labels = scene.objects / [1, width, height, width, height]
    np.savetxt(folder / "scene.txt", labels, fmt="%d %.5f %.5f %.5f %.5f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1800, help=f"batches of {BATCH} scenes")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parent, help="a folder")
    arguments = parser.parse_args()
    if arguments.steps < 100:
        parser.error("--steps must be at least 100")
    write_calibration_scenes(arguments.output / "calibration")
    write_test_scene(arguments.output)
    export(train(arguments.steps), arguments.output / "shapes.onnx")


if __name__ == "__main__":
    main()
