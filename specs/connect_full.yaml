# Five inputs, two hidden units, and every input wired to every unit: 5 × 2 = 10 weights.
# Compare connect_local and connect_shared.
name: connect_full
description: Five inputs fully connected to two units
input: {length: 5, channels: 1}
layers:
  - fc: {units: 2, bias: false}
expect: {output: 2, params: 10, macs: 10}
