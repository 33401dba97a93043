# MLPerf Tiny's visual wake words model: a MobileNet of width 0.25 that says whether there is a person in the picture.
name: mobilenet_vww
description: MLPerf Tiny's wake-word MobileNet, with budgets for a microcontroller
input: 96x96x3
vars: {classes: 2, width: 0.25}
budget: {micro_ram: 128KiB, micro_flash: 384KiB}
ignore: redundant-bias  # as published
blocks:
  separable:
    args: {filters: required, stride: 1}
    layers:
      - depthwise_conv: {kernel: 3, stride: stride, padding: same}
      - batchnorm
      - relu
      - conv: {filters: floor(filters * width), kernel: 1}
      - batchnorm
      - relu
layers:
  - conv: {filters: floor(32 * width), kernel: 3, stride: 2, padding: same}
  - batchnorm
  - relu
  - separable:
      name: features
      for:
        c: [64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024]
        s: [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1]
      filters: c
      stride: s
  - global_avgpool
  - dense: classes
  - softmax
expect: {output: 2, params: 216322, macs: 7489664}
