# Iandola et al. (2016), version 1.1, as in torchvision. Its pools round up.
name: squeezenet1_1
description: SqueezeNet 1.1
input: 224x224x3
vars: {classes: 1000}
blocks:
  fire:
    args: {squeeze: required}
    layers:
      - conv: {name: squeeze, filters: squeeze, kernel: 1, activation: relu}
      - parallel:
          branches:
            - conv: {name: expand1x1, filters: squeeze * 4, kernel: 1, activation: relu}
            - conv: {name: expand3x3, filters: squeeze * 4, kernel: 3, padding: 1, activation: relu}
layers:
  # As published: (224 − 3)/2 is not whole, so the last row and column go unread.
  - conv: {filters: 64, kernel: 3, stride: 2, activation: relu, ignore: dropped-input}
  - maxpool: {kernel: 3, stride: 2, ceil_mode: true}
  - fire: 16
  - fire: 16
  - maxpool: {kernel: 3, stride: 2, ceil_mode: true}
  - fire: 32
  - fire: 32
  - maxpool: {kernel: 3, stride: 2, ceil_mode: true}
  - fire: 48
  - fire: 48
  - fire: 64
  - fire: 64
  - dropout
  - conv: {filters: classes, kernel: 1, activation: relu}
  - global_avgpool
expect: {output: 1000, params: 1235496, macs: 349151936}
