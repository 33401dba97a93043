# Simonyan and Zisserman (2014), configuration D, as in torchvision.
name: vgg16
description: VGG-16, all 3×3 convolutions
input: 224x224x3
vars: {classes: 1000, depths: [2, 2, 3, 3, 3]}
blocks:
  stage:
    args: {filters: required, depth: required}
    layers:
      - conv: {name: conv, filters: filters, kernel: 3, padding: 1, activation: relu, repeat: depth}
      - maxpool: 2
layers:
  - stage: {filters: 64, depth: "depths[0]"}
  - stage: {filters: 128, depth: "depths[1]"}
  - stage: {filters: 256, depth: "depths[2]"}
  - stage: {filters: 512, depth: "depths[3]"}
  - stage: {filters: 512, depth: "depths[4]", expect: 7x7x512}
  - adaptive_avgpool: 7
  - flatten
  - dense: {name: fc6, units: 4096, activation: relu, ignore: dense-dominates}  # as published
  - dropout
  - dense: {name: fc7, units: 4096, activation: relu}
  - dropout
  - dense: {name: fc8, units: classes}
expect: {output: 1000, params: 138357544, macs: 15470264320}
