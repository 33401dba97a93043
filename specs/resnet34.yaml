# ResNet-18 with deeper stages, as in torchvision.
name: resnet34
description: ResNet-34
input: 224x224x3
vars: {classes: 1000}
layers:
  - include: {model: resnet18, inline: true, set: {classes: classes, depths: [3, 4, 6, 3]}}
expect: {output: 1000, params: 21797672, macs: 3663761408}
