"""Assigns true boxes to anchors and cells, and scores the heads against them."""

import torch
from network import ANCHORS, FIRST_CLASS, OBJECTNESS, STRIDES
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

MAX_ANCHOR_RATIO = 3.5  # the decode reaches 4 times an anchor only at an infinite logit
BOX_WEIGHT = 2.0
OBJECTNESS_WEIGHT = 1.0
CLASS_WEIGHT = 0.5


def detection_loss(heads: list[Tensor], objects: Tensor) -> Tensor:
    """`objects` has rows of image index, class, centre x, centre y, width, height."""
    total, matches = torch.zeros(()), 0
    for logits, stride, anchors in zip(heads, STRIDES, ANCHORS, strict=True):
        loss, count = head_loss(logits, stride, torch.tensor(anchors).float(), objects)
        total, matches = total + loss, matches + count
    return total / max(matches, 1)


def head_loss(logits: Tensor, stride: int, anchors: Tensor, objects: Tensor) -> tuple[Tensor, int]:
    truth, anchor, cell = assign(objects, anchors, stride, cells=logits.shape[2])
    where = (truth[:, 0].long(), anchor, cell[:, 1], cell[:, 0])
    matched = logits[where]
    centre = (matched[:, :2].sigmoid() * 2 - 0.5 + cell) * stride
    size = (matched[:, 2:4].sigmoid() * 2) ** 2 * anchors[anchor]
    iou, distance = compare_boxes(centre, size, truth[:, 2:4], truth[:, 4:6])

    # Objectness learns the box's quality, so that suppression keeps the best one.
    objectness = torch.zeros(logits.shape[:4])
    objectness[where] = iou.detach()
    classes = torch.eye(logits.shape[4] - FIRST_CLASS)[truth[:, 1].long()]
    loss = (
        BOX_WEIGHT * (1 - iou + distance).sum()
        + OBJECTNESS_WEIGHT * cross_entropy(logits[..., OBJECTNESS], objectness, reduction="sum")
        + CLASS_WEIGHT * cross_entropy(matched[:, FIRST_CLASS:], classes, reduction="sum")
    )
    return loss, len(truth)


def assign(
    objects: Tensor, anchors: Tensor, stride: int, cells: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Pairs each object with every anchor of like size, in the four cells around its centre."""
    mismatch = (objects[:, None, 4:6] / anchors).log().abs().amax(2).exp()
    around = torch.tensor([[-0.5, -0.5], [0.5, -0.5], [-0.5, 0.5], [0.5, 0.5]])
    cell = (objects[:, None, 2:4] / stride + around).floor().long()
    inside = ((cell >= 0) & (cell < cells)).all(2)
    pairs = (mismatch < MAX_ANCHOR_RATIO)[:, :, None] & inside[:, None, :]
    index, anchor, corner = pairs.nonzero(as_tuple=True)
    return objects[index], anchor, cell[index, corner]


def compare_boxes(
    centre: Tensor, size: Tensor, true_centre: Tensor, true_size: Tensor
) -> tuple[Tensor, Tensor]:
    """The IoU, and the centres' squared distance over the enclosing box's squared diagonal."""
    lows = torch.stack([centre - size / 2, true_centre - true_size / 2])
    highs = torch.stack([centre + size / 2, true_centre + true_size / 2])
    shared = (highs.amin(0) - lows.amax(0)).clamp(min=0).prod(1)
    iou = shared / (size.prod(1) + true_size.prod(1) - shared)
    diagonal = (highs.amax(0) - lows.amin(0)).square().sum(1)
    return iou, (centre - true_centre).square().sum(1) / diagonal
