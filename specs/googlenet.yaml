# Szegedy et al. (2014), as in torchvision: with batch norm, a 3×3 kernel where the paper has 5×5, and no auxiliary heads.
name: googlenet
description: GoogLeNet (Inception v1)
input: 224x224x3
vars: {classes: 1000}
blocks:
  unit:
    args: {filters: required, kernel: 1, stride: 1}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: kernel // 2, bias: false}
      - batchnorm: {eps: 0.001}
      - relu
  inception:
    args: {widths: required}  # a row of the paper's table 1
    layers:
      - parallel:
          branches:
            - [unit: "widths[0]"]
            - [unit: "widths[1]", unit: {filters: "widths[2]", kernel: 3}]
            - [unit: "widths[3]", unit: {filters: "widths[4]", kernel: 3}]
            - [maxpool: {kernel: 3, stride: 1, padding: 1, ceil_mode: true}, unit: "widths[5]"]
layers:
  - unit: {name: conv1, filters: 64, kernel: 7, stride: 2}
  - maxpool: {kernel: 3, stride: 2, ceil_mode: true}
  - unit: {name: conv2, filters: 64}
  - unit: {name: conv3, filters: 192, kernel: 3}
  - maxpool: {kernel: 3, stride: 2, ceil_mode: true}
  - inception: {name: inception3a, widths: [64, 96, 128, 16, 32, 32]}
  - inception: {name: inception3b, widths: [128, 128, 192, 32, 96, 64]}
  - maxpool: {kernel: 3, stride: 2, ceil_mode: true}
  - inception: {name: inception4a, widths: [192, 96, 208, 16, 48, 64]}
  - inception: {name: inception4b, widths: [160, 112, 224, 24, 64, 64]}
  - inception: {name: inception4c, widths: [128, 128, 256, 24, 64, 64]}
  - inception: {name: inception4d, widths: [112, 144, 288, 32, 64, 64]}
  - inception: {name: inception4e, widths: [256, 160, 320, 32, 128, 128]}
  - maxpool: {kernel: 2, ceil_mode: true}
  - inception: {name: inception5a, widths: [256, 160, 320, 32, 128, 128]}
  - inception: {name: inception5b, widths: [384, 192, 384, 48, 128, 128]}
  - global_avgpool
  - dropout: 0.2
  - dense: classes
expect: {output: 1000, params: 6624904, macs: 1498376192}
