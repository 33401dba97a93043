# Ronneberger, Fischer and Brox (2015). No convolution is padded, so each skip connection is cropped to fit.
name: unet
description: The original, unpadded U-Net
input: 572x572x1
vars: {classes: 2, width: 64}
blocks:
  double_conv:
    args: {filters: required}
    layers:
      - conv: {filters: filters, kernel: 3, activation: relu}
      - conv: {filters: filters, kernel: 3, activation: relu}
  up:
    args: {skip: required, filters: in_channels // 2}
    layers:
      - conv_transpose: {name: up, filters: filters, kernel: 2, stride: 2}
      - crop: {from: skip, like: up}
      - concat: {from: [previous, up]}
      - double_conv: {name: convs, filters: filters}
layers:
  - double_conv: {name: enc1, filters: width}
  - maxpool: {name: pool1, kernel: 2}
  - double_conv: {name: enc2, filters: width * 2}
  - maxpool: {name: pool2, kernel: 2}
  - double_conv: {name: enc3, filters: width * 4}
  - maxpool: {name: pool3, kernel: 2}
  - double_conv: {name: enc4, filters: width * 8}
  - maxpool: {name: pool4, kernel: 2}
  - double_conv: {name: bottom, filters: width * 16, expect: 28x28x1024}
  - up: {name: dec4, skip: enc4}
  - up: {name: dec3, skip: enc3}
  - up: {name: dec2, skip: enc2}
  - up: {name: dec1, skip: enc1}
  - conv: {name: head, filters: classes, kernel: 1}
expect: {output: 388x388x2, params: 31030658}
