"""Draws scenes of coloured shapes on cluttered backgrounds, with their true boxes."""

import colorsys
from dataclasses import dataclass

import cv2
import numpy as np

CLASS_NAMES = ("circle", "square", "triangle", "star")
SUBPIXEL_BITS = 4
SHAPE_RADII = (9.0, 52.0)  # in the network's input pixels
PLACEMENT_TRIES = 8

Color = tuple[float, float, float]


@dataclass
class Scene:
    pixels: np.ndarray  # height x width x 3, uint8 RGB
    objects: np.ndarray  # rows of class, centre x, centre y, width, height, in pixels


def draw_scene(
    rng: np.random.Generator, width: int, height: int, shapes: int, zoom: float = 1.0
) -> Scene:
    """Draws up to `shapes` shapes. `zoom` is the picture's pixels per network input pixel."""
    pixels = draw_background(rng, width, height, zoom)
    placed: list[tuple[np.ndarray, float]] = []
    objects = []
    first_class = int(rng.integers(len(CLASS_NAMES)))
    for index in range(shapes):
        place = find_free_place(rng, width, height, zoom, placed)
        if place is None:
            continue
        placed.append(place)
        centre, radius = place
        class_id = (first_class + index) % len(CLASS_NAMES)
        points = centre + radius * unit_outline(CLASS_NAMES[class_id], rng.uniform(0, 2 * np.pi))
        shadow = random_color(rng, saturation=(0.1, 0.4), value=(0.05, 0.2))
        fill(pixels, points + zoom * rng.uniform(0, 2, 2), shadow)
        fill(pixels, points, random_color(rng, saturation=(0.45, 1.0), value=(0.7, 1.0)))
        low, high = points.min(axis=0), points.max(axis=0)
        objects.append([class_id, *(low + high) / 2, *(high - low)])
    return Scene(pixels, np.array(objects, np.float32).reshape(-1, 5))


def draw_background(rng: np.random.Generator, width: int, height: int, zoom: float) -> np.ndarray:
    """A muted gradient, crossed by lines and arcs that are not objects."""
    corners = [random_color(rng, saturation=(0.1, 0.6), value=(0.15, 0.65)) for _ in range(9)]
    grid = np.array(corners, np.uint8).reshape(3, 3, 3)
    pixels = cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(round(width * height / (60 * zoom) ** 2)):
        color = random_color(rng, saturation=(0.0, 0.6), value=(0.2, 0.85))
        thickness = max(1, round(zoom * rng.uniform(0.4, 1.6)))
        start = rng.uniform(0, (width, height))
        if rng.random() < 0.5:
            points = start + zoom * rng.uniform(-35, 35, (2, 2))
        else:
            angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, rng.uniform(1, 3), 16)
            points = start + zoom * rng.uniform(5, 35) * directions(angles)
        cv2.polylines(
            pixels, [fixed_point(points)], False, color, thickness, cv2.LINE_AA, SUBPIXEL_BITS
        )
    return pixels


def find_free_place(
    rng: np.random.Generator,
    width: int,
    height: int,
    zoom: float,
    placed: list[tuple[np.ndarray, float]],
) -> tuple[np.ndarray, float] | None:
    """A centre and radius inside the picture that at most touches the shapes already placed."""
    for _ in range(PLACEMENT_TRIES):
        radius = zoom * float(np.exp(rng.uniform(*np.log(SHAPE_RADII))))
        centre = np.array([rng.uniform(radius, extent - radius) for extent in (width, height)])
        if all(np.linalg.norm(centre - other) > radius + reach for other, reach in placed):
            return centre, radius
    return None


def unit_outline(name: str, rotation: float) -> np.ndarray:
    radii = {
        "circle": [0.9] * 48,
        "square": [1.0] * 4,
        "triangle": [1.0] * 3,
        "star": [1.0, 0.45] * 5,
    }[name]
    angles = rotation + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return np.array(radii)[:, None] * directions(angles)


def directions(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def random_color(
    rng: np.random.Generator, saturation: tuple[float, float], value: tuple[float, float]
) -> Color:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), 255 * rng.uniform(*value))


def fixed_point(points: np.ndarray) -> np.ndarray:
    # OpenCV puts a pixel's centre at whole coordinates; boxes put its corner there.
    return np.round((points - 0.5) * (1 << SUBPIXEL_BITS)).astype(np.int32)


def fill(pixels: np.ndarray, points: np.ndarray, color: Color) -> None:
    cv2.fillPoly(pixels, [fixed_point(points)], color, cv2.LINE_AA, SUBPIXEL_BITS)
