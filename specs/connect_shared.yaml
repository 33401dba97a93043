# As connect_local, but both units use the same three weights. That is a convolution.
name: connect_shared
description: Five inputs, two units, shared weights
input: {length: 5, channels: 1}
layers:
  - conv: {filters: 1, kernel: 3, stride: 2, bias: false}
expect: {output: {length: 2, channels: 1}, params: 3, macs: 6}
