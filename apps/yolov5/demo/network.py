"""A narrow detector of YOLOv5's architecture."""

import torch
from torch import Tensor, nn

STRIDES = (8, 16, 32)
# Width and height in input pixels. They are YOLOv5's usual ones, so that the model also works
# with the app's defaults when it is cut at its heads.
ANCHORS = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
ANCHORS_PER_HEAD = 3
OBJECTNESS = 4  # a row is x, y, width, height, objectness, then the class scores
FIRST_CLASS = 5
OBJECTNESS_PRIOR_LOGIT = -4.5  # nearly every cell is empty


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(),
    )


class C3(nn.Module):
    """Half of the channels pass through bottlenecks, and half go around them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.enter = conv(inputs, half)
        self.bypass = conv(inputs, half)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(conv(half, half), conv(half, half, 3)) for _ in range(depth)
        )
        self.merge = conv(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        deep = self.enter(features)
        for bottleneck in self.bottlenecks:
            deep = deep + bottleneck(deep) if self.residual else bottleneck(deep)
        return self.merge(torch.cat([deep, self.bypass(features)], 1))


class Sppf(nn.Module):
    """Three chained 5x5 pools, which see as far as pools of 5, 9 and 13."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv(channels, channels // 2)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)
        self.merge = conv(2 * channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        pyramid = [self.enter(features)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        return self.merge(torch.cat(pyramid, 1))


class Network(nn.Module):
    """Maps images to each head's logits: batch x anchors x rows x columns x (5 + classes)."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.fields = FIRST_CLASS + classes
        self.backbone8 = nn.Sequential(
            conv(3, 16, 6, 2), conv(16, 32, 3, 2), C3(32, 32), conv(32, 64, 3, 2), C3(64, 64, 2)
        )
        self.backbone16 = nn.Sequential(conv(64, 64, 3, 2), C3(64, 64, 2))
        self.backbone32 = nn.Sequential(conv(64, 96, 3, 2), C3(96, 96), Sppf(96))
        self.upsample = nn.Upsample(scale_factor=2, mode="nearest")
        self.lateral32 = conv(96, 64)
        self.lateral16 = nn.Sequential(C3(128, 64, residual=False), conv(64, 32))
        self.neck8 = C3(96, 32, residual=False)
        self.downsample8 = conv(32, 32, 3, 2)
        self.neck16 = C3(64, 64, residual=False)
        self.downsample16 = conv(64, 64, 3, 2)
        self.neck32 = C3(128, 96, residual=False)
        self.heads = nn.ModuleList(self.make_head(channels) for channels in (32, 64, 96))

    def make_head(self, channels: int) -> nn.Module:
        head = nn.Conv2d(channels, ANCHORS_PER_HEAD * self.fields, 1)
        head.bias.data[OBJECTNESS :: self.fields] = OBJECTNESS_PRIOR_LOGIT
        return head

    def forward(self, images: Tensor) -> list[Tensor]:
        features8 = self.backbone8(images)
        features16 = self.backbone16(features8)
        lateral32 = self.lateral32(self.backbone32(features16))
        lateral16 = self.lateral16(torch.cat([self.upsample(lateral32), features16], 1))
        neck8 = self.neck8(torch.cat([self.upsample(lateral16), features8], 1))
        neck16 = self.neck16(torch.cat([self.downsample8(neck8), lateral16], 1))
        neck32 = self.neck32(torch.cat([self.downsample16(neck16), lateral32], 1))
        return [
            self.split_anchors(head(features))
            for head, features in zip(self.heads, (neck8, neck16, neck32), strict=True)
        ]

    def split_anchors(self, logits: Tensor) -> Tensor:
        batch, _, rows, columns = map(int, logits.shape)
        by_anchor = logits.reshape(batch, ANCHORS_PER_HEAD, self.fields, rows, columns)
        return by_anchor.permute(0, 1, 3, 4, 2)


class DecodingNetwork(nn.Module):
    """The network as it is exported: one square image to 1 x rows x (5 + classes), in pixels."""

    def __init__(self, network: Network, size: int) -> None:
        super().__init__()
        self.network = network
        self.origins = [cell_origins(size // stride) for stride in STRIDES]
        self.anchors = [torch.tensor(sizes).float().view(1, -1, 1, 1, 2) for sizes in ANCHORS]

    def forward(self, image: Tensor) -> Tensor:
        fields = self.network.fields
        rows = []
        for level, logits in enumerate(self.network(image)):
            offset, scale, scores = logits.sigmoid().split([2, 2, fields - OBJECTNESS], 4)
            centre = (offset * 2 + self.origins[level]) * STRIDES[level]
            size = (scale * 2) ** 2 * self.anchors[level]
            rows.append(torch.cat([centre, size, scores], 4).reshape(1, -1, fields))
        return torch.cat(rows, 1)


def cell_origins(cells: int) -> Tensor:
    """Where a centre offset of 0 lands: half a cell before each cell's corner."""
    steps = torch.arange(cells) - 0.5
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).view(1, 1, cells, cells, 2)
