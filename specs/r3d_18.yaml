# Tran et al. (2017), as in torchvision: ResNet-18 with 3-D kernels, on clips of 16 frames.
name: r3d_18
description: A 3-D ResNet-18 for video
input: {depth: 16, height: 112, width: 112, channels: 3}
vars: {classes: 400}
blocks:
  conv_bn:
    args: {filters: required, kernel: 3, stride: 1}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: kernel // 2, bias: false}
      - batchnorm
  basic:
    args: {width: required, stride: 1}
    layers:
      - residual:
          layers: [conv_bn: {filters: width, stride: stride}, relu, conv_bn: width]
          shortcut: [conv_bn: {filters: width, kernel: 1, stride: stride, when: stride > 1}]
      - relu
layers:
  - conv: {name: stem, filters: 64, kernel: 3x7x7, stride: 1x2x2, padding: 1x3x3, bias: false}
  - batchnorm
  - relu
  - basic: {name: stage1, width: 64, repeat: 2}
  - basic: {name: stage2, width: 128, repeat: 2, stride: 2 if index == 0 else 1}
  - basic: {name: stage3, width: 256, repeat: 2, stride: 2 if index == 0 else 1}
  - basic: {name: stage4, width: 512, repeat: 2, stride: 2 if index == 0 else 1}
  - global_avgpool
  - dense: classes
expect: {output: 400, params: 33371472, macs: 40696553472}
