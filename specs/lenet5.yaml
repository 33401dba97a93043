# LeCun, Bottou, Bengio and Haffner (1998), as it is taught today: conv2 sees all six maps, and pooling has no weights.
name: lenet5
description: LeNet-5, for handwritten digits
input: 32x32x1
vars: {classes: 10}
layers:
  - conv: {filters: 6, kernel: 5, activation: tanh, expect: 28x28x6}
  - avgpool: 2
  - conv: {filters: 16, kernel: 5, activation: tanh, expect: 10x10x16}
  - avgpool: 2
  - conv: {filters: 120, kernel: 5, activation: tanh, expect: 1x1x120}
  - flatten
  - dense: {units: 84, activation: tanh}
  - dense: classes
  - softmax
expect: {output: 10, params: 61706, macs: 416520}
