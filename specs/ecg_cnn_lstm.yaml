# The convolutions of ecg_1d shorten ten seconds to 125 steps, and an LSTM reads those in both directions.
name: ecg_cnn_lstm
description: A CNN and an LSTM for 12-lead ECGs
input: {length: 5000, channels: 12}
vars: {classes: 5}
layers:
  - include: {model: ecg_1d, until: stage}
  - lstm: {units: 64, bidirectional: true}
  - dense: classes
  - sigmoid
expect: {output: 5, params: 165573, macs: 69760640}
