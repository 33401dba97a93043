# ResNet-50 with deeper stages, as in torchvision.
name: resnet152
description: ResNet-152
input: 224x224x3
vars: {classes: 1000}
layers:
  - include: {model: resnet50, inline: true, set: {classes: classes, depths: [3, 8, 36, 3]}}
expect: {output: 1000, params: 60192808, macs: 11513626624}
