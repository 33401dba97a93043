# Xie et al. (2016), as in torchvision: ResNet-50 with its 3×3 convolutions in 32 groups of 4 channels.
name: resnext50_32x4d
description: ResNeXt-50, with grouped convolutions
input: 224x224x3
vars: {classes: 1000, groups: 32, width: 4}
layers:
  - include: {model: resnet50, inline: true, set: {classes: classes, groups: groups, group_width: width}}
expect: {output: 1000, params: 25028904, macs: 4230479872}
