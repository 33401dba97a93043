# Howard et al. (2019), as in torchvision.
name: mobilenet_v3_small
description: MobileNetV3-Small, with squeeze-and-excite
input: 224x224x3
vars: {classes: 1000, width: 1}
blocks:
  conv_bn:
    args: {filters: required, kernel: 1, stride: 1, groups: 1, act: hardswish}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: kernel // 2, groups: groups, bias: false}
      - batchnorm
      - activation: act
  squeeze_excite:
    args: {channels: in_channels}
    layers:
      - global_avgpool: {keepdims: true}
      - conv: {filters: make_divisible(channels // 4, 8), kernel: 1, activation: relu}
      - conv: {filters: channels, kernel: 1, activation: hardsigmoid}
      - multiply: {from: [input, previous]}
  inverted:
    args: {filters: required, hidden: required, kernel: required, stride: 1, se: true, act: hardswish}
    layers:
      - residual:
          skip: stride == 1 and in_channels == filters
          layers:
            - conv_bn: {name: expand, filters: hidden, act: act, when: hidden != in_channels}
            - conv_bn: {name: depthwise, filters: hidden, kernel: kernel, stride: stride, groups: hidden, act: act}
            - squeeze_excite: {name: gate, when: se}
            - conv_bn: {name: project, filters: filters, act: none}
layers:
  - conv_bn: {name: stem, filters: make_divisible(16 * width, 8), kernel: 3, stride: 2}
  - inverted:
      name: block
      for:  # the paper's table 2
        size: [3, 3, 3, 5, 5, 5, 5, 5, 5, 5, 5]
        exp: [16, 72, 88, 96, 240, 240, 120, 144, 288, 576, 576]
        out: [16, 24, 24, 40, 40, 40, 48, 48, 96, 96, 96]
        s: [2, 2, 1, 2, 1, 1, 1, 1, 2, 1, 1]
      filters: make_divisible(out * width, 8)
      hidden: make_divisible(exp * width, 8)
      kernel: size
      stride: s
      se: index not in [1, 2]
      act: "'relu' if index < 3 else 'hardswish'"
  - conv_bn: {name: head, filters: 6 * in_channels}
  - global_avgpool
  - dense: {units: make_divisible(1024 * width, 8), activation: hardswish}
  - dropout: 0.2
  - dense: classes
expect: {output: 1000, params: 2542856, macs: 56510400}
