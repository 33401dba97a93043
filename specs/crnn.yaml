# Shi, Bai and Yao (2015), for reading a line of text. The columns of the last feature map are the steps of a sequence.
name: crnn
description: Convolutions and two bidirectional LSTMs, for text
input: {height: 32, width: 100, channels: 1}
vars: {classes: 37}
layers:
  - conv: {filters: 64, kernel: 3, padding: 1, activation: relu}
  - maxpool: 2
  - conv: {filters: 128, kernel: 3, padding: 1, activation: relu}
  - maxpool: 2
  - group:
      name: stage
      for: {width: [256, 512]}
      layers:
        - conv: {filters: width, kernel: 3, padding: 1}
          ignore: redundant-bias  # as in the authors' model
        - batchnorm
        - relu
        - conv: {filters: width, kernel: 3, padding: 1, activation: relu}
        - maxpool: {kernel: 2, stride: [2, 1], padding: [0, 1]}  # the width is kept, so that narrow letters survive
  - conv: {filters: 512, kernel: 2}
    ignore: redundant-bias
  - batchnorm
  - relu
  - reshape: {length: -1, channels: 512}
  - lstm: {units: 256, bidirectional: true, return_sequences: true}
  - dense: {units: 256, axis: channels}
  - lstm: {units: 256, bidirectional: true, return_sequences: true}
  - dense: {units: classes, axis: channels}
expect: {output: {length: 26, channels: 37}, params: 8331301, macs: 705143808}
