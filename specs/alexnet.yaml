# torchvision's AlexNet, after Krizhevsky (2014): narrower than the 2012 paper's (alexnet_2012), with no groups or LRN.
name: alexnet
description: AlexNet as in torchvision
input: 224x224x3
vars: {classes: 1000}
layers:
  - conv: {filters: 64, kernel: 11, stride: 4, padding: 2, activation: relu}
  - maxpool: {kernel: 3, stride: 2}
  - conv: {filters: 192, kernel: 5, padding: 2, activation: relu}
  - maxpool: {kernel: 3, stride: 2}
  - conv: {filters: 384, kernel: 3, padding: 1, activation: relu}
  - conv: {filters: 256, kernel: 3, padding: 1, activation: relu}
  - conv: {filters: 256, kernel: 3, padding: 1, activation: relu}
  - maxpool: {kernel: 3, stride: 2}
  - adaptive_avgpool: 6
  - flatten
  - dropout
  - dense: {units: 4096, activation: relu, ignore: dense-dominates}  # as published
  - dropout
  - dense: {units: 4096, activation: relu}
  - dense: classes
expect: {output: 1000, params: 61100840, macs: 714188480}
