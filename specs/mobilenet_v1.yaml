# Howard et al. (2017). `width` is the paper's multiplier α.
name: mobilenet_v1
description: MobileNet, with separable convolutions
input: 224x224x3
vars: {classes: 1000, width: 1}
blocks:
  separable:
    args: {filters: required, stride: 1}
    layers:
      - depthwise_conv: {kernel: 3, stride: stride, padding: same, bias: false}
      - batchnorm
      - relu6
      - conv: {filters: floor(filters * width), kernel: 1, bias: false}
      - batchnorm
      - relu6
layers:
  - conv: {filters: floor(32 * width), kernel: 3, stride: 2, padding: same, bias: false}
  - batchnorm
  - relu6
  - separable:
      name: features
      for:
        c: [64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024]
        s: [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1]
      filters: c
      stride: s
  - global_avgpool
  - dense: classes
  - softmax
expect: {output: 1000, params: 4231976, macs: 568740352}
