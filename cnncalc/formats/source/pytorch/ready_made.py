"""The torchvision networks that are most often fine-tuned, in Python for the interpreter to follow.

Their modules have torchvision's names, since a program reaches into them. Trained weights change no figure.
"""

TEXT = """
import torch
from torch import nn
from torchvision.models._utils import _make_divisible
from torchvision.ops import Conv2dNormActivation


def conv3x3(in_planes, out_planes, stride=1, groups=1, dilation=1):
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes, out_planes, stride=1):
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class _Residual(nn.Module):
    def __init__(self, convs, downsample, stride, relu_at):
        super().__init__()
        for number, conv in enumerate(convs, 1):
            self.add_module(f"conv{number}", conv)
            self.add_module(f"bn{number}", nn.BatchNorm2d(conv.out_channels))
            if number == relu_at:
                self.relu = nn.ReLU(inplace=True)
        self.downsample, self.stride, self._count = downsample, stride, len(convs)

    def forward(self, x):
        out = self.bn1(self.conv1(x))
        for number in range(2, self._count + 1):
            out = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(self.relu(out)))
        out += x if self.downsample is None else self.downsample(x)
        return self.relu(out)


class BasicBlock(_Residual):
    expansion = 1

    def __init__(self, inplanes, planes, stride=1, downsample=None, groups=1, base_width=64):
        super().__init__([conv3x3(inplanes, planes, stride), conv3x3(planes, planes)], downsample, stride, 1)


class Bottleneck(_Residual):
    expansion = 4

    def __init__(self, inplanes, planes, stride=1, downsample=None, groups=1, base_width=64):
        width = planes * base_width // 64 * groups
        convs = [conv1x1(inplanes, width), conv3x3(width, width, stride, groups), conv1x1(width, planes * 4)]
        super().__init__(convs, downsample, stride, 3)


class ResNet(nn.Module):
    def __init__(self, block, layers, num_classes=1000, zero_init_residual=False, groups=1, width_per_group=64):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.relu, self.maxpool, self.inplanes = nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1), 64
        for at, count in enumerate(layers):
            planes, stride, old = 64 << at, 1 + (at > 0), self.inplanes
            self.inplanes = new = planes * block.expansion
            shortcut = nn.Sequential(conv1x1(old, new, stride), nn.BatchNorm2d(new)) if old != new else None
            rest = [block(new, planes, 1, None, groups, width_per_group) for _ in range(count - 1)]
            first = block(old, planes, stride, shortcut, groups, width_per_group)
            self.add_module(f"layer{at + 1}", nn.Sequential(first, *rest))
        self.avgpool, self.fc = nn.AdaptiveAvgPool2d((1, 1)), nn.Linear(self.inplanes, num_classes)

    def forward(self, x):
        for name in "conv1 bn1 relu maxpool layer1 layer2 layer3 layer4 avgpool".split():
            x = getattr(self, name)(x)
        return self.fc(torch.flatten(x, 1))


class _Classifier(nn.Module):
    def __init__(self, features, size, classifier):
        super().__init__()
        self.features, self.avgpool = nn.Sequential(*features), nn.AdaptiveAvgPool2d((size, size))
        self.classifier = nn.Sequential(*classifier)

    def forward(self, x):
        return self.classifier(torch.flatten(self.avgpool(self.features(x)), 1))


def _vgg(counts, has_norms, num_classes=1000, init_weights=True, dropout=0.5):
    features, old = [], 3
    for new, count in zip((64, 128, 256, 512, 512), counts):
        for _ in range(count):
            features += [nn.Conv2d(old, new, 3, padding=1), *[nn.BatchNorm2d(new)] * has_norms, nn.ReLU(True)]
            old = new
        features.append(nn.MaxPool2d(2, 2))
    head = [each for size in (25088, 4096) for each in (nn.Linear(size, 4096), nn.ReLU(True), nn.Dropout(dropout))]
    return _Classifier(features, 7, [*head, nn.Linear(4096, num_classes)])


def _alexnet(num_classes=1000, dropout=0.5):
    features, small = [], [(old, new, 3, 1, 1) for old, new in ((192, 384), (384, 256), (256, 256))]
    for settings in ((3, 64, 11, 4, 2), (64, 192, 5, 1, 2), *small):
        features += [nn.Conv2d(*settings), nn.ReLU(True), *[nn.MaxPool2d(3, 2)] * (settings[0] in (3, 64, 256))]
    head = [each for size in (9216, 4096) for each in (nn.Dropout(dropout), nn.Linear(size, 4096), nn.ReLU(True))]
    return _Classifier(features, 6, [*head, nn.Linear(4096, num_classes)])


def _clipped(old, new, kernel, stride=1, groups=1):
    return Conv2dNormActivation(old, new, kernel, stride, groups=groups, activation_layer=nn.ReLU6)


class _Inverted(nn.Module):
    def __init__(self, old, new, stride, ratio):
        super().__init__()
        wide, self.out_channels, self.use_res_connect = old * ratio, new, (old, stride) == (new, 1)
        widening = [_clipped(old, wide, 1)] if ratio > 1 else []
        narrowing = conv1x1(wide, new), nn.BatchNorm2d(new)
        self.conv = nn.Sequential(*widening, _clipped(wide, wide, 3, stride, wide), *narrowing)

    def forward(self, x):
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Module):
    def __init__(self, num_classes=1000, width_mult=1.0, dropout=0.2):
        super().__init__()
        blocks = [_clipped(3, _make_divisible(32 * width_mult, 8), 3, 2)]
        for width, count, stride in zip((16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1)):
            for at in range(count):
                new = _make_divisible(width * width_mult, 8)
                blocks.append(_Inverted(blocks[-1].out_channels, new, 1 if at else stride, 1 if width == 16 else 6))
        self.last_channel = _make_divisible(1280 * max(width_mult, 1), 8)
        self.features = nn.Sequential(*blocks, _clipped(blocks[-1].out_channels, self.last_channel, 1))
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(self.last_channel, num_classes))

    def forward(self, x):
        return self.classifier(torch.flatten(nn.functional.adaptive_avg_pool2d(self.features(x), (1, 1)), 1))


def _maker(make, *args, **fixed):
    return lambda pretrained=False, progress=True, weights=None, **options: make(*args, **fixed, **options)


alexnet, mobilenet_v2 = _maker(_alexnet), _maker(MobileNetV2)
resnet18, resnet34 = _maker(ResNet, BasicBlock, (2, 2, 2, 2)), _maker(ResNet, BasicBlock, (3, 4, 6, 3))
resnet50, resnet101 = _maker(ResNet, Bottleneck, (3, 4, 6, 3)), _maker(ResNet, Bottleneck, (3, 4, 23, 3))
resnet152 = _maker(ResNet, Bottleneck, (3, 8, 36, 3))
resnext50_32x4d = _maker(ResNet, Bottleneck, (3, 4, 6, 3), groups=32, width_per_group=4)
wide_resnet50_2 = _maker(ResNet, Bottleneck, (3, 4, 6, 3), width_per_group=128)
for depth, counts in {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}.items():
    globals().update({f"vgg{depth}": _maker(_vgg, counts, False), f"vgg{depth}_bn": _maker(_vgg, counts, True)})
"""
