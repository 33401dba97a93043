# Huang, Liu, van der Maaten and Weinberger (2016), as in torchvision. Each layer adds `growth` channels to all so far.
name: densenet121
description: DenseNet-121
input: 224x224x3
vars: {classes: 1000, growth: 32, depths: [6, 12, 24, 16]}
blocks:
  bn_relu_conv:
    args: {filters: required, kernel: 1}
    layers:
      - batchnorm
      - relu
      - conv: {filters: filters, kernel: kernel, padding: kernel // 2, bias: false}
  grow:
    layers:
      - bn_relu_conv: 4 * growth
      - bn_relu_conv: {filters: growth, kernel: 3}
      - concat: {from: [input, previous]}
  transition:
    layers:
      - bn_relu_conv: in_channels // 2
      - avgpool: 2
layers:
  - conv: {filters: 64, kernel: 7, stride: 2, padding: 3, bias: false}
  - batchnorm
  - relu
  - maxpool: {kernel: 3, stride: 2, padding: 1}
  - grow: {name: block1, repeat: "depths[0]"}
  - transition
  - grow: {name: block2, repeat: "depths[1]"}
  - transition
  - grow: {name: block3, repeat: "depths[2]"}
  - transition
  - grow: {name: block4, repeat: "depths[3]"}
  - batchnorm
  - relu
  - global_avgpool
  - dense: classes
expect: {output: 1000, params: 7978856, macs: 2834161664}
