# A time series is a 1-D image: ten seconds of a 12-lead ECG at 500 Hz, with one channel for each lead.
name: ecg_1d
description: A 1-D classifier for 12-lead ECGs
input: {length: 5000, channels: 12}
vars: {classes: 5}
layers:
  - group:
      name: stage
      for: {width: [32, 64, 128], kernel: [15, 9, 5], pool: [5, 4, 2]}
      layers:
        - conv: {filters: width, kernel: kernel, padding: same, bias: false}
        - batchnorm
        - relu
        - maxpool: pool
      expect: {length: 125, channels: 128}
  - global_avgpool
  - dense: classes
  - sigmoid  # a recording can have several diagnoses
expect: {output: 5, params: 66245, macs: 57472640}
