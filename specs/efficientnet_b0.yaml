# Tan and Le (2019), as in torchvision. B1 to B7 scale `width`, `depth` and the input.
name: efficientnet_b0
description: EfficientNet-B0
input: 224x224x3
vars: {classes: 1000, width: 1, depth: 1}
blocks:
  conv_bn:
    args: {filters: required, kernel: 1, stride: 1, groups: 1, act: silu}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: kernel // 2, groups: groups, bias: false}
      - batchnorm
      - activation: act
  squeeze_excite:
    args: {squeezed: required, channels: in_channels}
    layers:
      - global_avgpool: {keepdims: true}
      - conv: {filters: squeezed, kernel: 1, activation: silu}
      - conv: {filters: channels, kernel: 1, activation: sigmoid}
      - multiply: {from: [input, previous]}
  mbconv:
    args: {filters: required, kernel: 3, stride: 1, expansion: 6, squeezed: max(1, in_channels // 4)}
    layers:
      - residual:
          skip: stride == 1 and in_channels == filters
          layers:
            - conv_bn: {name: expand, filters: in_channels * expansion, when: expansion != 1}
            - conv_bn: {name: depthwise, filters: in_channels, kernel: kernel, stride: stride, groups: in_channels}
            - squeeze_excite: {name: gate, squeezed: squeezed}
            - conv_bn: {name: project, filters: filters, act: none}
layers:
  - conv_bn: {name: stem, filters: make_divisible(32 * width, 8), kernel: 3, stride: 2}
  - mbconv:
      name: stage
      for:  # the paper's table 1
        t: [1, 6, 6, 6, 6, 6, 6]
        size: [3, 3, 5, 3, 5, 5, 3]
        c: [16, 24, 40, 80, 112, 192, 320]
        n: [1, 2, 2, 3, 3, 4, 1]
        s: [1, 2, 2, 2, 1, 2, 1]
      repeat: ceil(n * depth)
      filters: make_divisible(c * width, 8)
      kernel: size
      stride: s if index == 0 else 1
      expansion: t
  - conv_bn: {name: head, filters: 4 * in_channels}
  - global_avgpool
  - dropout: 0.2
  - dense: classes
expect: {output: 1000, params: 5288548, macs: 385814752}
