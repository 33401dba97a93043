# The image classifier of MLPerf Tiny (Banbury et al., 2021), for CIFAR-10 on microcontrollers.
name: resnet8
description: MLPerf Tiny's ResNet-8
input: 32x32x3
vars: {classes: 10, width: 16}
blocks:
  conv_bn:
    args: {filters: required, stride: 1}
    layers:
      - conv: {filters: filters, kernel: 3, stride: stride, padding: same, ignore: redundant-bias}  # as published
      - batchnorm: {eps: 0.001}
  stack:
    args: {filters: required, stride: 1}
    layers:
      - residual:
          layers: [conv_bn: {filters: filters, stride: stride}, relu, conv_bn: filters]
          shortcut: [conv: {filters: filters, kernel: 1, stride: stride, when: stride > 1}]
      - relu
layers:
  - conv_bn: {name: stem, filters: width}
  - relu
  - stack: width
  - stack: {filters: width * 2, stride: 2}
  - stack: {filters: width * 4, stride: 2}
  - global_avgpool
  - dense: classes
  - softmax
expect: {output: 10, params: 78186, macs: 12501632}
