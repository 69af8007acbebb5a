"""A picture past the limit is refused from its header, and lack of memory is called that."""

import os
import resource
import struct
import zlib

import cv2
import numpy as np
import pytest
from support.models import parse, random

MODEL = parse("(float[1,3,8,8] x) => (float[?,?,?,?] y) { y = Conv(x, w) }", w=random(4, 3, 1, 1))
SMALL = np.zeros((23, 37, 3), np.uint8)


def encoded(extension, *options):
    return cv2.imencode(extension, SMALL, options)[1].tobytes()


def png(width, height, rows=0):
    """One bit a pixel, and black."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">II5B", width, height, 1, 0, 0, 0, 0)
    data = b"IDAT" + zlib.compress(bytes(rows * (1 + (width + 7) // 8)), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(data) + chunk(b"IEND")


def jpeg(width, height, *options):
    small, large = struct.pack(">HH", 23, 37), struct.pack(">HH", height, width)
    return encoded(".jpg", *options).replace(small, large, 1)


def bmp(width, height):
    return encoded(".bmp").replace(struct.pack("<ii", 37, 23), struct.pack("<ii", width, height), 1)


def tiff(width, height):
    tags = {256: width, 257: height, 258: 8, 259: 5, 262: 1, 273: 8, 277: 1, 279: 16}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def webp(width, height):
    body = b"\x2f" + struct.pack("<I", width - 1 | height - 1 << 14) + bytes(35)
    return b"RIFF" + struct.pack("<I8sI", 12 + len(body), b"WEBPVP8L", len(body)) + body


def ppm(width, height):
    return b"P6\n%d %d\n255\n" % (width, height) + bytes(100)


def compile_with(work, contents, action, memory=None):
    (work.folder / "big.png").write_bytes(contents)
    limit = memory and (lambda: resource.setrlimit(resource.RLIMIT_DATA, (memory, memory)))
    return action(MODEL, "--std=255", "--calibration", work.folder / "big.png", preexec_fn=limit)


@pytest.mark.parametrize("form", [png, jpeg, bmp, tiff, webp, ppm])
def test_every_format_is_refused_from_its_header(work, form):
    said = compile_with(work, form(16000, 8389), work.refusal)
    assert "big.png: the picture is 16000x8389" in said and "134217728 pixels" in said


@pytest.mark.parametrize("extension", [".bmp", ".tiff", ".webp", ".ppm"])
def test_within_the_limit_each_lossless_format_gives_the_same_blob(work, extension):
    compile_with(work, encoded(".png"), work.compile)
    expected = work.blob.read_bytes()
    compile_with(work, encoded(extension), work.compile)
    assert work.blob.read_bytes() == expected


@pytest.mark.parametrize("size", [(40000, 40000), (900000, 900000)])
def test_sizes_that_opencv_refuses_too(work, size):
    assert "past the limit of 134217728" in compile_with(work, png(*size), work.refusal)


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer needs all the memory")
@pytest.mark.parametrize(
    ("contents", "megabytes"),
    [
        (png(16384, 8192, 8192), 300),
        # The picture fits, but the decoder's own tables do not.
        (jpeg(16384, 8192, cv2.IMWRITE_JPEG_PROGRESSIVE, 1), 650),
    ],
    ids=["png", "progressive jpeg"],
)
def test_lack_of_memory_at_the_limit_is_called_that(work, contents, megabytes):
    said = compile_with(work, contents, work.refusal, megabytes << 20)
    assert "big.png: out of memory" in said
