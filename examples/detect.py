"""Prints the objects in each of a stream of NV12 frames, as a camera gives them.

ffmpeg -i video.mp4 -s 1280x720 -f rawvideo -pix_fmt nv12 - | python detect.py yolo.knap 1280 720
"""

import argparse
import itertools
import sys

import knapper


def search_stream(model: str, width: int, height: int) -> None:
    detector = knapper.Detector(model)
    for number in itertools.count():
        pixels = sys.stdin.buffer.read(width * height * 3 // 2)
        if not pixels:
            return
        # A picture from OpenCV needs no Frame: detector(cv2.imread("bus.jpg")).
        for found in detector(knapper.Frame(pixels, "nv12", size=(width, height))):
            box = " ".join(f"{edge:.0f}" for edge in found.box)
            print(f"frame {number}: class {found.class_id}, {found.score:.2f}, at {box}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("width", type=int)
    parser.add_argument("height", type=int)
    arguments = parser.parse_args()
    try:
        search_stream(arguments.model, arguments.width, arguments.height)
    except (knapper.Error, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
