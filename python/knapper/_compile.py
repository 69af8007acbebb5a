"""`knapper compile` and `knapper analyze` as functions."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _commands
from ._commands import StrPath, path_text, path_word
from ._errors import print_message
from ._tensors import Array, Color, Resize

Precision = Literal["int8", "fp16", "fp32"]
Calibration = StrPath | Iterable[Array | Sequence[Array]]


def compile(
    model: StrPath,
    output: StrPath,
    *,
    target: str | None = None,
    precision: Precision | None = None,
    calibration: Calibration | None = None,
    layer_precisions: Mapping[str, Precision] | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    color: Color | None = None,
    resize: Resize | None = None,
    input_shapes: Mapping[str, Sequence[int] | Sequence[Sequence[int]]] | None = None,
    input_values: Mapping[str, ArrayLike] | None = None,
    outputs: Sequence[str] = (),
    flags: Sequence[str] = (),
    verbose: bool = False,
) -> Path:
    """Compiles an ONNX file, or the vendor's conversion YAML, to the file `output`.

    The arguments are the flags of `knapper compile`, and `flags` takes the rest, such as
    ["--max-error=0.05"]. `calibration` may also yield samples: an array each, or a tuple with one
    for each input. `verbose` prints progress and a summary to stderr. Gives `output`.
    """
    _commands.program("knapper")
    if os.path.isdir(output):
        raise ValueError(f"{path_text(output)} is a folder; give the file to write")
    summary = _run(
        ["compile", path_word(model), "-o", path_word(output)],
        target=target,
        precision=precision,
        calibration=calibration,
        layer_precisions=layer_precisions,
        mean=mean,
        std=std,
        color=color,
        resize=resize,
        input_shapes=input_shapes,
        input_values=input_values,
        outputs=outputs,
        flags=flags,
        verbose=verbose,
    )
    if verbose:
        print_message(summary.rstrip())
    return Path(output)


def analyze(
    model: StrPath,
    *,
    calibration: Calibration | None = None,
    samples: int | None = None,
    html: StrPath | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compiles as `compile` would with these options, and gives what `knapper analyze --json` does.

    It measures on `samples` of the calibration data, and writes a page with charts to `html`.
    """
    _commands.program("knapper")
    words = ["analyze", path_word(model), "--json"]
    if samples is not None:
        words += flag("samples", str(samples))
    if html is not None:
        words += flag("html", path_word(html))
    report: dict[str, Any] = json.loads(_run(words, calibration=calibration, **options))
    return report


def _run(
    words: list[str],
    /,
    *,
    calibration: Calibration | None,
    target: str | None = None,
    precision: Precision | None = None,
    layer_precisions: Mapping[str, Precision] | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    color: Color | None = None,
    resize: Resize | None = None,
    input_shapes: Mapping[str, Sequence[int] | Sequence[Sequence[int]]] | None = None,
    input_values: Mapping[str, ArrayLike] | None = None,
    outputs: Sequence[str] = (),
    flags: Sequence[str] = (),
    verbose: bool = False,
) -> str:
    for name, value in {"outputs": outputs, "flags": flags}.items():
        if isinstance(value, str):
            raise TypeError(f"{name} must be a list of strings, as in [{value!r}]")
    choices = {"target": target, "precision": precision, "color": color, "resize": resize}
    for name, choice in choices.items():
        if choice is not None:
            words += flag(name, choice)
    for name, numbers in {"mean": mean, "std": std}.items():
        if numbers is not None:
            words += flag(name, ",".join(map(str, np.asarray(numbers, float).ravel().tolist())))
    for name, shapes in (input_shapes or {}).items():
        for shape in np.atleast_2d(np.asarray(shapes, object)):
            words += flag("input-shape", f"{name}={'x'.join(map(str, shape)) or 'scalar'}")
    for name, wanted in (layer_precisions or {}).items():
        words += flag("layer-precision", f"{name}={wanted}")
    for name in outputs:
        words += flag("output", name)

    show = print_message if verbose else None
    with tempfile.TemporaryDirectory(prefix="knapper-") as folder:
        words += input_value_flags(input_values or {}, Path(folder))
        if isinstance(calibration, str | os.PathLike):
            words += flag("calibration", path_word(calibration))
        elif calibration is not None:
            words += flag("calibration", path_word(_save_samples(calibration, Path(folder))))
        return _commands.run(
            "knapper", [*words, *flags], show, lambda text: text.replace(f"{folder}/", "")
        ).text


def flag(name: str, value: str) -> list[str]:
    """As one word, so that a value may start with a dash."""
    if value == "":
        raise ValueError(f"the value for {name} is empty")
    return [f"--{name}={value}"]


def input_value_flags(values: Mapping[str, ArrayLike], folder: Path) -> list[str]:
    words = []
    for index, (name, value) in enumerate(values.items()):
        path = folder / f"value_{index}.npy"
        np.save(path, np.asarray(value), allow_pickle=False)
        words += flag("input-value", f"{name}={path}")
    return words


def _save_samples(samples: Iterable[Array | Sequence[Array]], folder: Path) -> Path:
    lines = []
    for number, sample in enumerate(samples):
        arrays = sample if isinstance(sample, tuple | list) else [sample]
        names = [f"sample_{number}_input_{index}.npy" for index in range(len(arrays))]
        for name, array in zip(names, map(np.asarray, arrays), strict=True):
            if array.dtype.kind not in "biuf":
                raise TypeError(
                    f"calibration sample {number} is not an array of numbers or a tuple of them; "
                    "for files, give the path of their folder or list"
                )
            np.save(folder / name, array)
        lines.append(" ".join(names) + "\n")
    if not lines:
        raise ValueError("calibration has no samples; give 20 or more")
    (folder / "samples").write_text("".join(lines))
    return folder / "samples"
