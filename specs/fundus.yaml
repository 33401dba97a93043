# Grades a photograph of the retina. One fully connected neuron on this image would need 3,000,000 weights; this whole
# network has far fewer, but its activations are large.
name: fundus
description: A classifier for large retina images
input: 1000x1000x3
vars: {classes: 5}
blocks:
  stage:
    args: {filters: required, kernel: 3, stride: 1}
    layers:
      - conv: {filters: filters, kernel: kernel, stride: stride, padding: same, bias: false}
      - batchnorm
      - relu
      - maxpool: {kernel: 3, stride: 2, padding: 1}
layers:
  - stage: {name: stem, filters: 16, kernel: 7, stride: 2, expect: 250x250x16}
  - stage: {name: features, for: {width: [32, 64, 128, 256]}, filters: width, expect: 16x16x256}
  - global_avgpool
  - dense: classes
  - softmax
expect: {output: 5, params: 396309, macs: 1758617600}
