# Sandler, Howard, Zhu, Zhmoginov and Chen (2018), as in torchvision. `width` is the paper's multiplier.
name: mobilenet_v2
description: MobileNetV2, with inverted residuals
input: 224x224x3
vars: {classes: 1000, width: 1}
blocks:
  conv_bn:
    args: {filters: required, kernel: 1, stride: 1, groups: 1, act: relu6}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: kernel // 2, groups: groups, bias: false}
      - batchnorm
      - activation: act
  inverted:
    args: {filters: required, stride: 1, expansion: 6}
    layers:
      - residual:
          skip: stride == 1 and in_channels == filters
          layers:
            - conv_bn: {name: expand, filters: in_channels * expansion, when: expansion != 1}
            - conv_bn: {name: depthwise, filters: in_channels, kernel: 3, stride: stride, groups: in_channels}
            - conv_bn: {name: project, filters: filters, act: none}
layers:
  - conv_bn: {name: stem, filters: make_divisible(32 * width, 8), kernel: 3, stride: 2}
  - inverted:
      name: stage
      for:  # the paper's table 2
        t: [1, 6, 6, 6, 6, 6, 6]
        c: [16, 24, 32, 64, 96, 160, 320]
        n: [1, 2, 3, 4, 3, 3, 1]
        s: [1, 2, 2, 2, 1, 2, 1]
      repeat: n
      filters: make_divisible(c * width, 8)
      stride: s if index == 0 else 1
      expansion: t
  - conv_bn: {name: head, filters: make_divisible(1280 * max(width, 1), 8)}
  - global_avgpool
  - dropout: 0.2
  - dense: classes
expect: {output: 1000, params: 3504872, macs: 300774272}
