# Transfer learning: a bundled backbone under a new head, for seven kinds of skin lesion.
name: skin_lesion
description: A ResNet-50 backbone under a new head
input: 224x224x3
vars: {classes: 7}
layers:
  - include: {name: backbone, model: resnet50, until: stage4, expect: 7x7x2048}
  - global_avgpool
  - dense: {units: 256, activation: relu}
  - dropout
  - dense: classes
  - softmax
expect: {output: 7, params: 24034375, macs: 4087662336}
