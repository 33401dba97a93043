# Ma, Zhang, Zheng and Sun (2018), as in torchvision. The paper's 0.5× has `widths` [48, 96, 192], and 1.5× [176, 352, 704].
name: shufflenet_v2_x1_0
description: ShuffleNetV2 1.0×
input: 224x224x3
vars: {classes: 1000, widths: [116, 232, 464], head: 1024}
blocks:
  conv_bn:
    args: {filters: required, kernel: 1, stride: 1, groups: 1, act: relu}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: kernel // 2, groups: groups, bias: false}
      - batchnorm
      - activation: act
  depthwise:
    args: {stride: 1}
    layers: [conv_bn: {filters: in_channels, kernel: 3, stride: stride, groups: in_channels, act: none}]
  unit:
    args: {half: required, stride: 1}
    layers:
      - parallel:
          - - slice: {stop: half, when: stride == 1}
            - group: {layers: [depthwise: stride, conv_bn: half], when: stride > 1}
          - - slice: {start: half, when: stride == 1}
            - conv_bn: half
            - depthwise: stride
            - conv_bn: half
      - channel_shuffle: 2
layers:
  - conv_bn: {name: stem, filters: 24, kernel: 3, stride: 2}
  - maxpool: {kernel: 3, stride: 2, padding: 1}
  - unit: {name: stage2, half: "widths[0] / 2", repeat: 4, stride: 2 if index == 0 else 1}
  - unit: {name: stage3, half: "widths[1] / 2", repeat: 8, stride: 2 if index == 0 else 1}
  - unit: {name: stage4, half: "widths[2] / 2", repeat: 4, stride: 2 if index == 0 else 1}
  - conv_bn: {name: conv5, filters: head}
  - global_avgpool
  - dense: classes
expect: {output: 1000, params: 2278604, macs: 144907992}
