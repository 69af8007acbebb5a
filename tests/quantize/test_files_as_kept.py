"""Calibration files as people keep them give the blob that clean ones give."""

import struct

import cv2
import numpy as np
import pytest
from support.models import parse, random

MODEL = parse(
    "(float[1,3,?,?] x) => (float[?,?,?,?] y) { c = Conv(x, a) r = Relu(c) y = Conv(r, b) }",
    a=random(8, 3, 3, 3, scale=0.2),
    b=random(4, 8, 3, 3, scale=0.2),
)
COLOR = np.random.default_rng(0).integers(0, 256, (6, 16, 24, 3), np.uint8)
GREY = COLOR[..., :1].repeat(3, axis=3)


def encoded(picture, extension=".png"):
    return cv2.imencode(extension, picture)[1].tobytes()


def folder_of(work, name, files):
    folder = work.folder / name
    for path, contents in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(contents)
    return folder


def blob_from(work, calibration, shape="1x3x20x20"):
    flags = "--std=255", "--resize=letterbox", "--input-shape", f"x={shape}"
    work.compile(MODEL, *flags, "--calibration", calibration)
    return work.blob.read_bytes()


def clean_blob(work, pictures):
    files = {f"{index}.png": encoded(picture) for index, picture in enumerate(pictures)}
    return blob_from(work, folder_of(work, "clean", files))


def test_names_formats_and_strays(work):
    files = {
        "z 1.PNG": encoded(COLOR[0]),
        "图片/猫.png": encoded(np.dstack([COLOR[1], np.full((16, 24), 255, np.uint8)])),
        "deep.png": encoded(COLOR[2].astype(np.uint16) * 257),
        "deep.TIF": encoded(COLOR[3].astype(np.uint16) * 257, ".tif"),
        "a.BMP": encoded(COLOR[4], ".bmp"),
        "really a png.jpg": encoded(COLOR[5]),
        "z 1.txt": b"0 0.5 0.5 0.1 0.1\n",
        **dict.fromkeys([".DS_Store", "._z 1.PNG", "Thumbs.db", "__MACOSX/._a.BMP"], b"\0\5\26\7"),
    }
    assert blob_from(work, folder_of(work, "我的 pictures", files)) == clean_blob(work, COLOR)
    assert clean_blob(work, COLOR) != clean_blob(work, GREY)


def test_grey_pictures(work):
    files = {f"{index}.png": encoded(picture[..., 0]) for index, picture in enumerate(GREY)}
    assert blob_from(work, folder_of(work, "grey", files)) == clean_blob(work, GREY)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_exif_rotation(work, orientation, turns):
    jpeg = encoded(COLOR[0], ".jpg")
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    tagged = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]
    upright = np.rot90(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), turns)
    assert blob_from(work, folder_of(work, "a", {"a.JPG": tagged})) == clean_blob(work, [upright])


def test_a_list_from_windows(work):
    files = {f"my set/猫 {index}.png": encoded(picture) for index, picture in enumerate(COLOR)}
    lines = [f"  .\\{path} ".replace("/", "\\") for path in reversed(files)]
    files["list.txt"] = "\r\n".join(["# pets", "", *lines, ""]).encode("utf-8-sig")
    assert blob_from(work, folder_of(work, "kept", files) / "list.txt") == clean_blob(work, COLOR)


@pytest.mark.parametrize("shape", ["1,3,20,20", "[1, 3, 20, 20]", "(1, 3, 20, 20)", "1X3X20X20"])
def test_shapes_as_typed(work, shape):
    expected = clean_blob(work, COLOR)
    assert blob_from(work, work.folder / "clean", shape) == expected


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("empty.jpg", b""),
        ("cut.jpg", encoded(COLOR[0], ".jpg")[:-200]),
        ("page.png", b"<html>"),
        ("IMG_1.HEIC", b"\0\0\0\30ftypheic"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_picture_is_named(work, name, contents):
    folder = folder_of(work, "kept", {"good.png": encoded(COLOR[0]), name: contents})
    flags = "--std=255", "--input-shape=x=1x3x20x20", "--calibration", folder
    assert f"{name}: it is not a picture that can be read" in work.refusal(MODEL, *flags)
