# Liu et al. (2022), as in torchvision.
name: convnext_tiny
description: ConvNeXt-T
input: 224x224x3
vars: {classes: 1000, width: 96, depths: [3, 3, 9, 3]}
blocks:
  block:
    args: {channels: in_channels}
    layers:
      - residual:
          - depthwise_conv: {kernel: 7, padding: 3}
          - layernorm: {eps: 1e-6}
          - dense: {units: 4 * channels, axis: channels, activation: gelu}
          - dense: {units: channels, axis: channels}
          - scale
  downsample:
    layers:
      - layernorm: {eps: 1e-6}
      - conv: {filters: 2 * in_channels, kernel: 2, stride: 2}
layers:
  - conv: {name: stem, filters: width, kernel: 4, stride: 4}
  - layernorm: {eps: 1e-6}
  - block: {name: stage1, repeat: "depths[0]"}
  - downsample
  - block: {name: stage2, repeat: "depths[1]"}
  - downsample
  - block: {name: stage3, repeat: "depths[2]"}
  - downsample
  - block: {name: stage4, repeat: "depths[3]"}
  - global_avgpool
  - layernorm: {eps: 1e-6}
  - dense: classes
expect: {output: 1000, params: 28589128, macs: 4455531264}
