# (conv → pool) → fc → softmax. One neuron wired to this whole image would need 120,000 weights; a filter needs 75.
name: conv_pool_cnn
description: Convolution and pooling on a colour image
input: 200x200x3
vars: {classes: 10}
layers:
  - group:
      name: stage
      for: {width: [16, 32, 64]}
      layers:
        - conv: {filters: width, kernel: 5, padding: 2, activation: relu}  # P = (F − 1)/2 keeps the size
        - maxpool: 2  # discards 75% of the activations
      expect: 25x25x64
  - fc: {units: classes, ignore: dense-dominates}  # the textbook connects the whole volume
  - softmax
expect: {output: 10, params: 465322, macs: 304400000}
