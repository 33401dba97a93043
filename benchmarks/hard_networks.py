"""Networks that counting tools are known to get wrong, and their true figures by arithmetic. No cnncalc here."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import nn


class Network(NamedTuple):
    build: Callable[[bool], nn.Module]  # with or without biases
    input: tuple[int, ...]
    params: int
    macs: int


class Tied(nn.Module):
    """Two convolutions that hold one weight, the first of them called twice."""

    def __init__(self, bias: bool) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(16, 16, 3, padding=1, bias=bias) for _ in range(2))
        self.second.weight = self.first.weight

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.first(self.second(self.first(x).relu()).relu())


class Functional(nn.Module):
    """A convolution module, then a functional convolution and a Gram matrix."""

    def __init__(self, bias: bool) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, padding=1, bias=bias)
        self.filters = nn.Parameter(torch.randn(32, 16, 3, 3))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features = F.conv2d(F.relu(self.stem(x)), self.filters, padding=1).flatten(2)
        return features @ features.transpose(1, 2)


class OnChannels(nn.Sequential):
    """Applies its modules with the channels last."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class ConvNextBlock(nn.Module):
    def __init__(self, width: int, bias: bool) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 7, padding=3, groups=width, bias=bias)
        self.mlp = OnChannels(
            nn.LayerNorm(width), nn.Linear(width, 4 * width, bias), nn.GELU(), nn.Linear(4 * width, width, bias)
        )
        self.gain = nn.Parameter(torch.ones(width, 1, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.gain * self.mlp(self.mix(x))


STAGES = ((96, 3, 56), (192, 3, 28), (384, 9, 14), (768, 3, 7))  # ConvNeXt-T's widths, depths and sizes


def convnext(bias: bool) -> nn.Module:
    parts = [nn.Conv2d(3, 96, 4, 4, bias=bias), OnChannels(nn.LayerNorm(96))]
    for width, depth, _ in STAGES:
        if width > 96:
            parts += [OnChannels(nn.LayerNorm(width // 2)), nn.Conv2d(width // 2, width, 2, 2, bias=bias)]
        parts += [ConvNextBlock(width, bias) for _ in range(depth)]
    return nn.Sequential(*parts, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(768), nn.Linear(768, 1000, bias))


NETWORKS = {
    "transposed convolution": Network(
        lambda bias: nn.Sequential(nn.ConvTranspose2d(64, 32, 4, 2, 1, bias=bias)),
        (64, 16, 16),
        params=64 * 32 * 4 * 4 + 32,
        macs=16 * 16 * 64 * 32 * 4 * 4,  # each input value meets each of its weights once
    ),
    "tied weights": Network(Tied, (16, 32, 32), params=16 * 16 * 9 + 2 * 16, macs=3 * 32 * 32 * 16 * 16 * 9),
    "functional calls": Network(
        Functional,
        (3, 32, 32),
        params=16 * 3 * 9 + 16 + 32 * 16 * 9,
        macs=32 * 32 * (16 * 3 * 9 + 32 * 16 * 9 + 32 * 32),
    ),
    "linear layer on a volume": Network(
        lambda bias: OnChannels(nn.Linear(64, 256, bias)), (64, 14, 14), params=64 * 256 + 256, macs=14 * 14 * 64 * 256
    ),
    "ConvNeXt-T": Network(
        convnext,
        (3, 224, 224),
        params=(3 * 16 + 1 + 2) * 96
        + sum(depth * width * (49 + 1 + 2 + 8 * width + 4 + 1 + 1) for width, depth, _ in STAGES)
        + sum(2 * old + (4 * old + 1) * new for (old, *_), (new, *_) in pairwise(STAGES))
        + (2 * 768 + (768 + 1) * 1000),
        macs=56 * 56 * 3 * 16 * 96
        + sum(depth * size * size * width * (49 + 8 * width) for width, depth, size in STAGES)
        + sum(size * size * 4 * old * new for (old, *_), (new, _, size) in pairwise(STAGES))
        + 768 * 1000,
    ),
}
