# A temporal convolutional network after Bai, Kolter and Koltun (2018). Causal padding hides the future, and dilation
# doubles at each level: the receptive field is 1 + 2 × (kernel − 1) × (2^levels − 1) = 1,021 steps.
name: tcn
description: A causal, dilated temporal network
input: {length: 1024, channels: 1}
vars: {classes: 10, width: 64, levels: 8, kernel: 3}
blocks:
  level:
    args: {dilation: required}
    layers:
      - residual:
          layers:
            - group:
                name: causal
                repeat: 2
                layers:
                  - conv: {filters: width, kernel: kernel, dilation: dilation, padding: causal, activation: relu}
                  - dropout: 0.1
          shortcut:
            - conv: {filters: width, kernel: 1, when: in_channels != width}
      - relu
layers:
  - level: {name: level, dilation: 2 ** index, repeat: levels}
  - conv: {name: head, filters: classes, kernel: 1}  # a prediction for each step
expect: {output: {length: 1024, channels: 10}, params: 186314, macs: 189661184}
