"""Modules written as people write them, with named variables, in-place operations and modes."""

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def double_conv(arriving, channels):
    halves = [
        (nn.Conv2d(each, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels)) for each in (arriving, channels)
    ]
    return nn.Sequential(*halves[0], nn.ReLU(inplace=True), *halves[1], nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.bottom = double_conv(3, 8), double_conv(8, 16), double_conv(16, 32)
        self.up, self.third = nn.ConvTranspose2d(32, 16, 2, 2), double_conv(32, 16)
        self.fourth, self.head = double_conv(24, 8), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        x1 = self.first(x)
        x2 = self.second(functional.max_pool2d(x1, 2))
        x3 = self.bottom(functional.max_pool2d(x2, 2))
        x = self.third(torch.cat([x2, self.up(x3)], 1))
        x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.fourth(torch.cat([x1, x], 1)))


class Volumetric(nn.Module):
    def __init__(self):
        super().__init__()

        def block(arriving, channels, stride=1):
            return nn.Sequential(
                nn.Conv3d(arriving, channels, 3, stride, 1), nn.InstanceNorm3d(channels, affine=True), nn.PReLU()
            )

        self.first, self.down, self.last = block(1, 8), block(8, 16, 2), block(16, 8)
        self.up, self.drop, self.head = nn.ConvTranspose3d(16, 8, 2, 2), nn.Dropout3d(0.2), nn.Conv3d(8, 3, 1)

    def forward(self, x):
        skip = self.first(x)
        return self.head(self.last(self.drop(torch.cat([self.up(self.down(skip)), skip], 1)))).softmax(1)


class SuperResolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 16, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(True), nn.Conv2d(16, 16, 3, padding=1))
            for _ in range(4)
        )
        self.tail = nn.Sequential(nn.Conv2d(16, 64, 3, padding=1), nn.PixelShuffle(2), nn.Conv2d(16, 3, 3, padding=1))

    def forward(self, x):
        x = start = self.first(x - 0.5)
        for block in self.blocks:
            x = x + block(x).mul(0.1)
        x += start
        return self.tail(x)


def gated(value, gate):
    """A variable that held these until the block returns would raise the peak, unseen."""
    return torch.tanh(value) * torch.sigmoid(gate)


class Gated(nn.Module):
    def __init__(self, dilation):
        super().__init__()
        self.conv, self.mix = nn.Conv1d(16, 32, 2, dilation=dilation), nn.Conv1d(16, 16, 1)

    def forward(self, x, skips):
        mixed = self.mix(gated(*self.conv(functional.pad(x, (self.conv.dilation[0], 0))).chunk(2, 1)))
        return x + mixed, skips + mixed


class WaveNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.head = nn.Conv1d(1, 16, 1), nn.Conv1d(16, 32, 1)
        self.blocks = nn.ModuleList(Gated(2**level) for level in range(5))

    def forward(self, x):
        x, skips = self.first(x), 0
        for block in self.blocks:
            x, skips = block(x, skips)
        return self.head(functional.relu(skips))


class Temporal(nn.Module):
    def __init__(self):
        super().__init__()
        convs = [nn.Conv1d(16, 16, 3, padding=2 * 2**level, dilation=2**level) for level in range(4)]
        self.convs, self.drop = nn.ModuleList(map(nn.utils.parametrizations.weight_norm, convs)), nn.Dropout(0.2)

    def forward(self, x):
        for conv in self.convs:
            x = functional.relu(x + self.drop(functional.relu(conv(x)[:, :, : -conv.padding[0]].contiguous())))
        return x


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.qkv, self.last = nn.Conv2d(3, 16, 3, padding=1), nn.Conv2d(16, 48, 1), nn.Conv2d(16, 3, 1)
        self.block = nn.Sequential(nn.GroupNorm(4, 16), nn.SiLU(), nn.Dropout(0.1), nn.Conv2d(16, 16, 3, padding=1))

    def forward(self, x):
        x = self.first(x)
        x = x + self.block(x)
        query, key, value = self.qkv(x).flatten(2).chunk(3, 1)
        weights = torch.softmax(query.transpose(1, 2) @ key / 4, -1)
        return self.last(x + (value @ weights.transpose(1, 2)).reshape(x.shape))


class Generator(nn.Sequential):
    def __init__(self):
        def block(arriving, channels, stride):
            return (
                nn.ReflectionPad2d(1),
                nn.Conv2d(arriving, channels, 3, stride),
                nn.InstanceNorm2d(channels),
                nn.LeakyReLU(0.2, True),
            )

        super().__init__(*block(3, 8, 1), *block(8, 16, 2), nn.Upsample(scale_factor=2), *block(16, 3, 1), nn.Tanh())


class FrozenBackbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone, self.head = double_conv(3, 16).requires_grad_(False), double_conv(16, 16)

    def forward(self, x):
        return self.head(self.backbone(x))


class NoGradBackbone(FrozenBackbone):
    def __init__(self):
        super().__init__()
        self.requires_grad_(True)

    def forward(self, x):
        with torch.no_grad():
            x = self.backbone(x)
        return self.head(x)


class Detached(NoGradBackbone):
    def forward(self, x):
        return self.head(self.backbone(x).detach())


class Auxiliary(NoGradBackbone):
    def forward(self, x):
        x = self.backbone(x)
        return (x.mean((2, 3)), self.head(x)) if self.training else x.mean((2, 3))


class Checkpointed(NoGradBackbone):
    def forward(self, x):
        return checkpoint(self.head, self.backbone(x), use_reentrant=self.reentrant)


class ListOfFeatures(nn.Module):
    """The list holds what no later layer reads, and what autograd does not keep."""

    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList(nn.Conv2d(8, 8, 3, padding=1) for _ in range(6)).requires_grad_(False)
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x):
        features = [x := stage(x) for stage in self.stages]
        return self.head(features[-1])


class KeepsItsFeatures(FrozenBackbone):
    def forward(self, x):
        self.features = self.backbone(x).repeat(1, 8, 1, 1)
        return self.head(self.features[:, :16] * 2)


class Copying(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(8, 8, 3, padding=1) for _ in range(4))

    def forward(self, x):
        copies = (torch.clone, lambda x: torch.cat([x], 1), lambda x: x.mT.contiguous(), lambda x: x + 0)
        for conv, copy in zip(self.convs, copies, strict=True):
            x = conv(copy(x.relu()))
        return x


class SpectralCritic(nn.Sequential):
    def __init__(self):
        convs = [nn.utils.spectral_norm(nn.Conv2d(channels, 2 * channels, 4, 2, 1)) for channels in (64, 128)]
        super().__init__(*[each for conv in convs for each in (conv, nn.LeakyReLU(0.2))])


class InPlaceOnViews(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv3d(1, 8, 3, padding=1), nn.InstanceNorm3d(8), nn.LeakyReLU(0.01, True))
        self.append(nn.Conv3d(8, 2, 1))


# Each with an input.
MODULES = {
    UNet: (3, 64, 64),
    Volumetric: (1, 16, 24, 24),
    SuperResolution: (3, 32, 32),
    WaveNet: (1, 2000),
    Temporal: (16, 1500),
    Denoiser: (3, 16, 16),
    Generator: (3, 48, 48),
    FrozenBackbone: (3, 48, 48),
    NoGradBackbone: (3, 48, 48),
    Auxiliary: (3, 48, 48),
    ListOfFeatures: (8, 32, 32),
    KeepsItsFeatures: (3, 48, 48),
    Copying: (8, 32, 32),
    SpectralCritic: (64, 16, 16),
    InPlaceOnViews: (1, 16, 16, 16),
}
