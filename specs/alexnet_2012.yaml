# Krizhevsky, Sutskever and Hinton (2012). The paper says 224×224, but only 227 makes (W − F)/S whole.
# `groups: 2` is its split across two GPUs.
name: alexnet_2012
description: AlexNet as in the 2012 paper
input: 227x227x3
vars: {classes: 1000}
layers:
  - conv: {name: conv1, filters: 96, kernel: 11, stride: 4, activation: relu, expect: 55x55x96}
  - lrn: {size: 5, alpha: 5e-4, offset: 2}  # the paper's alpha of 1e-4 weighs a sum of 5, and ours their mean
  - maxpool: {kernel: 3, stride: 2}  # overlapping: the stride is smaller than the window
  - conv: {filters: 256, kernel: 5, padding: 2, groups: 2, activation: relu, expect: 27x27x256}
  - lrn: {size: 5, alpha: 5e-4, offset: 2}
  - maxpool: {kernel: 3, stride: 2}
  - conv: {filters: 384, kernel: 3, padding: 1, activation: relu}
  - conv: {filters: 384, kernel: 3, padding: 1, groups: 2, activation: relu}
  - conv: {filters: 256, kernel: 3, padding: 1, groups: 2, activation: relu}
  - maxpool: {kernel: 3, stride: 2, expect: 6x6x256}
  - flatten
  - dense: {name: fc6, units: 4096, activation: relu, ignore: dense-dominates}  # as published
  - dropout
  - dense: {name: fc7, units: 4096, activation: relu}
  - dropout
  - dense: {name: fc8, units: classes}
  - softmax
expect: {output: 1000, params: 60965224, macs: 724406816}
