# The small DS-CNN of Zhang et al. (2017), as in MLPerf Tiny. The input is 49 frames of 10 MFCC features.
name: ds_cnn_kws
description: MLPerf Tiny's keyword spotter, with budgets for a microcontroller
input: 49x10x1
vars: {classes: 12, filters: 64}
budget: {micro_ram: 32KiB, micro_flash: 64KiB}
ignore: redundant-bias  # as published
blocks:
  separable:
    layers:
      - depthwise_conv: {kernel: 3, padding: same}
      - batchnorm
      - relu
      - conv: {filters: filters, kernel: 1}
      - batchnorm
      - relu
layers:
  - conv: {filters: filters, kernel: [10, 4], stride: 2, padding: same}
  - batchnorm
  - relu
  - dropout: 0.2
  - separable: {name: features, repeat: 4}
  - dropout: 0.4
  - global_avgpool
  - dense: classes
  - softmax
expect: {output: 12, params: 23756, macs: 2656768}
