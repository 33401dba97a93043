# The smallest useful CNN, for handwritten digits: conv → fc → softmax.
name: basic_cnn
description: One convolution and a classifier, for MNIST
input: 28x28x1
vars: {classes: 10}
layers:
  - conv: {filters: 8, kernel: 5, activation: relu, expect: 24x24x8}  # (28 − 5)/1 + 1 = 24
  - fc: {units: classes, ignore: dense-dominates}  # the textbook connects the whole volume
  - softmax
expect: {output: 10, params: 46298, macs: 161280}
