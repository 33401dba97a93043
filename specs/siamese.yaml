# Koch, Zemel and Salakhutdinov (2015): do two images show the same character? Both go through the same weights, so
# the parameters count once and the MACs twice.
name: siamese
description: Two inputs through shared weights
inputs: {left: 105x105x1, right: 105x105x1}
blocks:
  encoder:
    layers:
      - conv: {filters: 64, kernel: 10, activation: relu}
      - maxpool: 2
      - conv: {filters: 128, kernel: 7, activation: relu}
      - maxpool: 2
      - conv: {filters: 128, kernel: 4, activation: relu}
      - maxpool: 2
      - conv: {filters: 256, kernel: 4, activation: relu, expect: 6x6x256}
      - fc: {units: 4096, activation: sigmoid, ignore: dense-dominates}  # as published
layers:
  - encoder: {name: first, from: left}
  - encoder: {name: second, from: right, share: first}
  - subtract: {from: [first, second]}
  - math: abs
  - dense: {units: 1, activation: sigmoid}
expect: {output: 1, params: 38951745, macs: 1817251840}
