"""Makes one release's folder: `python -m compatibility.make_files compatibility/X.Y` in tests/.

A folder that has been released is never made again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from support.commands import Workspace
from support.models import random

from support import networks

SIDE = 48
FLOAT_LAYERS = ("--layer-precision=half=fp16", "--layer-precision=full=fp32")


def sample(seed):
    return [networks.pixels(SIDE, seed), random(1, 2, 4, 4, seed=seed)]


def main(name):
    folder = Path(name).resolve()
    folder.mkdir()
    onnx.save(networks.network(SIDE), folder / "model.onnx")
    Workspace(folder).save(sample(0))
    with tempfile.TemporaryDirectory() as scratch:
        work = Workspace(Path(scratch))
        calibration = work.calibration([sample(seed) for seed in range(12)])
        flags = (*networks.IMAGE_FLAGS, *calibration, *FLOAT_LAYERS)
        for target, more in [("cpu", ()), ("rk3588", ("--save-ranges", folder / "ranges.yaml"))]:
            work.compile(folder / "model.onnx", *flags, *more, target=target)
            shutil.copy(work.blob, folder / f"{target}.knap")
            np.savez(folder / f"{target}.npz", *work.run(sample(0), "--device", "cpu"))


if __name__ == "__main__":
    main(*sys.argv[1:])
