# VGG-16 with a fourth convolution in its last three stages, as in torchvision.
name: vgg19
description: VGG-19
input: 224x224x3
vars: {classes: 1000}
layers:
  - include: {model: vgg16, inline: true, set: {classes: classes, depths: [2, 2, 4, 4, 4]}}
expect: {output: 1000, params: 143667240, macs: 19632062464}
