"""A script's settings, handed to the compiler as the vendor's YAML, so that they mean the same."""

import json
import math
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _commands
from .._commands import StrPath, path_text, path_word
from .._compile import flag, input_value_flags
from .._errors import Error, warn

_DEFAULT_COSINE = 0.98


def inspect(path: StrPath) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(
        _commands.run("knapper", ["inspect", path_word(path), "--json"]).text
    )
    return report


def naming_weights(ranges: bytes, name: str) -> bytes:
    """A ranges file, with another name for its tuned weights."""
    line = rb"^(weights:\s*\{?[^}]*?\bfile:\s*)(\"(?:[^\"\\]|\\.)*\"|[^,}\r\n]*)"
    return re.sub(line, lambda found: found[1] + as_json(name), ranges, count=1, flags=re.MULTILINE)


class Source:
    """An ONNX file, and the part of it to compile."""

    def __init__(
        self,
        model: StrPath,
        inputs: Sequence[str] | None,
        sizes: Sequence[Sequence[int]] | None,
        values: Sequence[ArrayLike | None] | None,
        outputs: Sequence[str] | None,
    ) -> None:
        report = inspect(model)
        if "operators" not in report:
            raise Error(f"{path_text(model)}: it is compiled already; use load_rknn")
        self.path = os.path.abspath(model)
        self.subgraphs = {"inputs": inputs, "input_size_list": sizes, "outputs": outputs}
        self.is_quantized = any(
            name.rpartition(".")[2].startswith(("QuantizeLinear", "QLinear"))
            for name in report["operators"]
        )
        declared = {port["name"]: port["shape"] for port in report["inputs"]}
        names = [inputs] if isinstance(inputs, str) else list(inputs or declared)
        if values is not None and len(values) != len(names):
            raise ValueError(
                f"input_initial_val has {len(values)} item(s), but the inputs are {names}; give "
                "None for each that stays an input"
            )
        given = zip(names, [] if values is None else values, strict=False)
        self.values = {name: np.array(value) for name, value in given if value is not None}
        self.names = names
        self._declared = declared

    def shapes_for_batch(self, batch_size: int, sizes: Any) -> list[list[object]]:
        """For the inputs that are not constants. `sizes` is an input_size_list, or None."""
        free = [name for name in self.names if name not in self.values]
        given = (
            {}
            if sizes is None
            else dict(zip(free if len(sizes) == len(free) else self.names, sizes, strict=False))
        )
        shapes = []
        for name in free:
            # A free dimension is in brackets.
            declared = re.findall(r"\[.*?\]|\d+", self._declared.get(name, ""))
            if not declared or declared[0].isdigit():
                raise Error(
                    f"rknn_batch_size needs a free batch size, which input {name!r} lacks; export "
                    "the model with one, or with the batch size that you want"
                )
            rest = given.get(name, declared)[1:]
            if not all(str(size).isdigit() for size in rest):
                raise Error(
                    f"input {name!r} has free dimensions; give load_onnx an input_size_list"
                )
            shapes.append([batch_size, *rest])
        return shapes


class Conversion:
    """One build, in a folder that lasts as long as this object."""

    def __init__(
        self, source: Source, configs: Mapping[str, Any], show: Callable[[str], object]
    ) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="knapper-")
        self._folder = Path(self._temporary.name)
        self._source, self._configs, self._show = source, dict(configs), show
        self._subgraphs: dict[str, object] = dict(source.subgraphs)
        self._settings = self._folder / "settings.yml"
        self.ranges = self._folder / "ranges.yaml"
        self._flags = input_value_flags(source.values, self._folder)
        self._known_as = ""
        self.file = self._folder / "model.rknn"
        self.files_read: list[str] = []

    def recipe(self) -> dict[str, Any]:
        """What makes the same conversion in another process."""
        values = {name: [value.dtype.name, value] for name, value in self._source.values.items()}
        return {
            "onnx": self._source.path,
            **self._subgraphs,
            "names": self._source.names,
            "values": values,
            "configs": self._configs,
        }

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any], show: Callable[[str], object]) -> "Conversion":
        given = {name: np.array(value, kind) for name, (kind, value) in recipe["values"].items()}
        values = [given.get(name) for name in recipe["names"]]
        source = Source(
            recipe["onnx"], recipe["inputs"], recipe["input_size_list"], values, recipe["outputs"]
        )
        return cls(source, recipe["configs"], show)

    def build_with_ranges(self, path: StrPath, weights: StrPath) -> None:
        """`weights` stands for the file that the ranges file names."""
        self._write_settings(None)
        self._known_as = path_text(path)
        edited = self._folder / "edited.yaml"
        edited.write_bytes(naming_weights(Path(path).read_bytes(), "tuned"))
        (self._folder / "tuned").symlink_to(Path(weights).resolve(strict=True))
        self._compile(flag("load-ranges", str(edited)) + flag("save-ranges", str(self.ranges)))

    def build(self, dataset: StrPath | None, batch_size: int | None, auto_hybrid: bool) -> None:
        """Without a dataset the model is not quantised."""
        self._choose_shapes(batch_size)
        cosine = self._configs.pop("auto_hybrid_cos_thresh", None) or _DEFAULT_COSINE
        self._write_settings(dataset)
        words = []
        is_int8 = re.fullmatch(
            r"w8a8|.*-u?8", str(self._configs.get("quantized_dtype") or "w8a8").lower()
        )
        if dataset is not None and is_int8 and not self._source.is_quantized:
            words += flag("save-ranges", str(self.ranges))
            if auto_hybrid:
                words += flag("max-error", str(math.sqrt(1 - min(cosine, 1) ** 2)))
        elif auto_hybrid:
            warn("auto_hybrid is not honoured, as the model is not being quantised")
        self._compile(words)

    def _compile(self, words: list[str]) -> None:
        result = self._knapper("compile", ["-o", str(self.file), *words])
        self._show(result.text.rstrip())
        self.files_read = result.files_read

    def _write_settings(self, dataset: StrPath | None) -> None:
        models = {
            "model_file_path": self._source.path,
            "dataset": None if dataset is None else os.path.abspath(dataset),
            "subgraphs": self._subgraphs,
            "configs": self._configs,
        }
        # JSON is YAML too.
        self._settings.write_bytes(as_json({"models": models}))

    def analyze(self, inputs: Sequence[StrPath], page: Path) -> str:
        """The table of `knapper analyze` for the built model, on one sample."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            names = [f"input_{index}{Path(path).suffix}" for index, path in enumerate(inputs)]
            for name, path in zip(names, inputs, strict=True):
                Path(folder, name).symlink_to(Path(path).resolve(strict=True))
            Path(folder, "inputs").write_text(" ".join(names))
            words = flag("calibration", f"{folder}/inputs") + flag("html", path_word(page))
            if self.ranges.exists():
                words += flag("load-ranges", str(self.ranges))
            elif not self._source.is_quantized:
                precisions = {layer["precision"] for layer in inspect(self.file)["layers"]}
                words += flag("precision", "fp16" if "float16" in precisions else "fp32")
            return self._knapper("analyze", words).text

    def remove(self) -> None:
        self._temporary.cleanup()

    def _choose_shapes(self, batch_size: int | None) -> None:
        if batch_size is not None and batch_size != 1:
            if self._configs.get("dynamic_input"):
                raise Error("give the batch sizes in dynamic_input, and leave out rknn_batch_size")
            sizes = self._subgraphs["input_size_list"]
            self._subgraphs["input_size_list"] = self._source.shapes_for_batch(batch_size, sizes)

    def _knapper(self, command: str, words: list[str]) -> _commands.Result:
        def reword(text: str) -> str:
            text = text.replace(f"--load-ranges {self._folder}/edited.yaml", self._known_as)
            for prefix in (f"{self._settings}: ", "line 1, ", "line 1: ", f"{self._folder}/"):
                text = text.replace(prefix, "")
            return text

        words = [command, str(self._settings), *self._flags, *words]
        return _commands.run("knapper", words, self._show, reword)


def as_json(value: object) -> bytes:
    return os.fsencode(json.dumps(value, ensure_ascii=False, default=_plain))


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
