# Szegedy, Vanhoucke, Ioffe, Shlens and Wojna (2015), as in torchvision, without the auxiliary head.
name: inception_v3
description: Inception v3, with factorised kernels
input: 299x299x3
vars: {classes: 1000}
blocks:
  unit:
    args: {filters: required, kernel: 1, stride: 1, padding: same}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: padding, bias: false}
      - batchnorm: {eps: 0.001}
      - relu
  shrink:
    args: {filters: required}
    layers: [unit: {filters: filters, kernel: 3, stride: 2, padding: 0}]
  pooled:
    args: {filters: required}
    layers: [avgpool: {kernel: 3, stride: 1, padding: 1}, unit: filters]
  fork:
    layers:
      - parallel: [[unit: {filters: 384, kernel: 1x3}], [unit: {filters: 384, kernel: 3x1}]]
  grid35:
    args: {pool: required}
    layers:
      - parallel:
          - [unit: 64]
          - [unit: 48, unit: {filters: 64, kernel: 5}]
          - [unit: 64, unit: {filters: 96, kernel: 3, repeat: 2}]
          - [pooled: pool]
  grid17:
    args: {inner: required}
    layers:
      - parallel:
          - [unit: 192]
          - [unit: inner, unit: {filters: inner, kernel: 1x7}, unit: {filters: 192, kernel: 7x1}]
          - - unit: inner
            - unit: {for: {size: [7x1, 1x7, 7x1]}, filters: inner, kernel: size}
            - unit: {filters: 192, kernel: 1x7}
          - [pooled: 192]
  grid8:
    layers:
      - parallel:
          - [unit: 320]
          - [unit: 384, fork]
          - [unit: 448, unit: {filters: 384, kernel: 3}, fork]
          - [pooled: 192]
layers:
  - group:
      name: stem
      layers:
        - shrink: 32
        - unit: {filters: 32, kernel: 3, padding: 0}
        - unit: {filters: 64, kernel: 3}
        - maxpool: {kernel: 3, stride: 2}
        - unit: 80
        - unit: {filters: 192, kernel: 3, padding: 0}
        - maxpool: {kernel: 3, stride: 2}
  - grid35: {name: mixed5, for: {width: [32, 64, 64]}, pool: width, expect: 35x35x288}
  - parallel:
      name: reduce6
      branches:
        - [shrink: 384]
        - [unit: 64, unit: {filters: 96, kernel: 3}, shrink: 96]
        - [maxpool: {kernel: 3, stride: 2}]
  - grid17: {name: mixed6, for: {width: [128, 160, 160, 192]}, inner: width, expect: 17x17x768}
  - parallel:
      name: reduce7
      branches:
        - [unit: 192, shrink: 320]
        - [unit: 192, unit: {filters: 192, kernel: 1x7}, unit: {filters: 192, kernel: 7x1}, shrink: 192]
        - [maxpool: {kernel: 3, stride: 2}]
  - grid8: {name: mixed7, repeat: 2, expect: 8x8x2048}
  - global_avgpool
  - dropout
  - dense: classes
expect: {output: 1000, params: 23834568, macs: 5713216096}
