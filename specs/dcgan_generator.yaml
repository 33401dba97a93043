# Radford, Metz and Chintala (2015), as in PyTorch's DCGAN tutorial: 100 random numbers become a 64×64 image.
name: dcgan_generator
description: DCGAN's generator
input: 1x1x100
vars: {width: 64}
blocks:
  grow:
    args: {filters: required, stride: 2, padding: 1}
    layers:
      - conv_transpose: {filters: filters, kernel: 4, stride: stride, padding: padding, bias: false}
      - batchnorm
      - relu
layers:
  - grow: {filters: width * 8, stride: 1, padding: 0, expect: 4x4x512}
  - grow: width * 4
  - grow: width * 2
  - grow: width
  - conv_transpose: {filters: 3, kernel: 4, stride: 2, padding: 1, bias: false, activation: tanh}
expect: {output: 64x64x3, params: 3576704, macs: 104628224}
