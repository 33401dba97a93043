# He, Zhang, Ren and Sun (2015), as in torchvision.
name: resnet18
description: ResNet-18, with basic blocks
input: 224x224x3
vars: {classes: 1000, depths: [2, 2, 2, 2]}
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
          layers:
            - conv_bn: {filters: width, stride: stride}
            - relu
            - conv_bn: width
          shortcut:
            - conv_bn: {filters: width, kernel: 1, stride: stride, when: stride > 1 or in_channels != width}
      - relu
layers:
  - conv_bn: {name: stem, filters: 64, kernel: 7, stride: 2}
  - relu
  - maxpool: {kernel: 3, stride: 2, padding: 1}
  - basic: {name: stage1, width: 64, repeat: "depths[0]"}
  - basic: {name: stage2, width: 128, repeat: "depths[1]", stride: 2 if index == 0 else 1}
  - basic: {name: stage3, width: 256, repeat: "depths[2]", stride: 2 if index == 0 else 1}
  - basic: {name: stage4, width: 512, repeat: "depths[3]", stride: 2 if index == 0 else 1}
  - global_avgpool
  - dense: classes
expect: {output: 1000, params: 11689512, macs: 1814073344}
