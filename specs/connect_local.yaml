# Five inputs, two hidden units, and each unit wired to three neighbours with weights of its own: 3 × 2 = 6 weights.
name: connect_local
description: Five inputs locally connected to two units
input: {length: 5, channels: 1}
layers:
  - locally_connected: {filters: 1, kernel: 3, stride: 2, bias: false}
expect: {output: {length: 2, channels: 1}, params: 6, macs: 6}
