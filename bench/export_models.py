"""Exports the large models that the benchmarks use, with PyTorch and Transformers.

    python bench/export_models.py FOLDER [NAME ...]

Trained weights come from huggingface.co. The PP-OCR files are in the `rapidocr` package.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
import transformers


class First(torch.nn.Module):
    """A Transformers model's main output, for positional inputs."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs)[0]


def export(model: torch.nn.Module, inputs: tuple, path: Path, opset: int) -> None:
    """The old exporter writes opsets up to 20, and the new one those above."""
    options = {"dynamo": True, "external_data": False} if opset > 20 else {"dynamo": False}
    torch.onnx.export(First(model).eval(), inputs, path, opset_version=opset, **options)


def bert(path: Path, opset: int, attention: str) -> None:
    name = "google-bert/bert-base-cased"
    model = transformers.AutoModel.from_pretrained(name, attn_implementation=attention)
    export(model, (torch.ones(1, 128).long(), torch.ones(1, 128).long()), path, opset)


def classifier(path: Path, name: str) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    export(model, (torch.zeros(1, 3, 224, 224),), path, 17)


def bert_large(path: Path) -> None:
    """1.3 GB of seeded random weights."""
    config = transformers.BertConfig(
        hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096
    )
    export(transformers.BertModel(config), (torch.ones(1, 64).long(),), path, 17)


def mobilenet_v2(path: Path) -> None:
    """Seeded random weights, for timing."""
    config = transformers.MobileNetV2Config(
        num_labels=1000, tf_padding=False, initializer_range=0.15
    )
    model = transformers.MobileNetV2ForImageClassification(config)
    for index, parameter in enumerate(model.parameters()):
        if parameter.ndim == 1:  # equal ones would be merged in the export
            parameter.data += 0.01 * torch.randn_like(parameter) + 1e-4 * index
    export(model, (torch.zeros(1, 3, 224, 224),), path, 17)


MODELS: dict[str, Callable[[Path], None]] = {
    **{f"bert-opset{n}": lambda path, n=n: bert(path, n, "eager") for n in (9, 11, 14)},
    "bert-opset23": lambda path: bert(path, 23, "sdpa"),
    "resnet-50": lambda path: classifier(path, "microsoft/resnet-50"),
    "vit": lambda path: classifier(path, "google/vit-base-patch16-224"),
    "mobilenet-v2": mobilenet_v2,
    "bert-large": bert_large,
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for wanted in sys.argv[2:] or MODELS:
        torch.manual_seed(0)
        MODELS[wanted](Path(sys.argv[1]) / f"{wanted}.onnx")
