# A patient's record as a sequence of 200 diagnosis and procedure codes. Each code becomes a learned vector, and
# kernels of three widths look for runs of 3, 4 and 5 codes anywhere in the record.
name: medical_codes
description: Record codes under several 1-D kernels
input: 200
vars: {codes: 10000, classes: 2}
blocks:
  detect:
    args: {width: required}
    layers:
      - conv: {filters: 100, kernel: width, activation: relu}
      - global_maxpool
layers:
  - embedding: {vocabulary: codes, size: 128, expect: {length: 200, channels: 128}}
  - parallel:
      branches: [[detect: 3], [detect: 4], [detect: 5]]
      expect: 300
  - dropout
  - dense: classes
  - softmax
expect: {output: 2, params: 1434502, macs: 30234200}
