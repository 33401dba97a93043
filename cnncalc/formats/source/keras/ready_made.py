"""The networks of `keras.applications` that are most often fine-tuned, in Python for the interpreter to follow.

Their layers have Keras's names, since a program reaches into them. Trained weights change no figure.
"""

TEXT = """
from keras import Input, Model, layers


def _application(own_name, body, top):
    def make(include_top=True, weights=None, input_tensor=None, input_shape=None, pooling=None, classes=1000,
             classifier_activation="softmax", name=own_name, **options):
        usual = (224, 224, 3) if include_top else (None, None, 3)
        start = Input(usual if input_shape is None else input_shape) if input_tensor is None else input_tensor
        x = body(start, **options)
        if include_top:
            x = layers.Dense(classes, classifier_activation, name="predictions")(top(x))
        elif pooling is not None:
            x = {"avg": layers.GlobalAveragePooling2D, "max": layers.GlobalMaxPooling2D}[pooling]()(x)
        return Model(start, x, name=name)

    return make


def _vgg(x, counts):
    for block, (width, count) in enumerate(zip((64, 128, 256, 512, 512), counts), 1):
        for number in range(1, count + 1):
            x = layers.Conv2D(width, 3, padding="same", activation="relu", name=f"block{block}_conv{number}")(x)
        x = layers.MaxPooling2D(2, 2, name=f"block{block}_pool")(x)
    return x


def _vgg_top(x):
    x = layers.Dense(4096, "relu", name="fc1")(layers.Flatten(name="flatten")(x))
    return layers.Dense(4096, "relu", name="fc2")(x)


def _normalized(x, name, width, kernel, stride=1, padding="valid", is_rectified=True):
    x = layers.Conv2D(width, kernel, stride, padding, name=f"{name}_conv")(x)
    x = layers.BatchNormalization(epsilon=1.001e-5, name=f"{name}_bn")(x)
    return layers.Activation("relu", name=f"{name}_relu")(x) if is_rectified else x


def _resnet(x, counts):
    x = _normalized(layers.ZeroPadding2D(3, name="conv1_pad")(x), "conv1", 64, 7, 2)
    x = layers.MaxPooling2D(3, 2, name="pool1_pool")(layers.ZeroPadding2D(1, name="pool1_pad")(x))
    for stage, count in enumerate(counts):
        for at in range(count):
            name, width, stride = f"conv{stage + 2}_block{at + 1}", 64 << stage, 2 if stage and not at else 1
            shortcut = x if at else _normalized(x, f"{name}_0", 4 * width, 1, stride, is_rectified=False)
            x = _normalized(_normalized(x, f"{name}_1", width, 1, stride), f"{name}_2", width, 3, 1, "same")
            x = _normalized(x, f"{name}_3", 4 * width, 1, is_rectified=False)
            x = layers.Activation("relu", name=f"{name}_out")(layers.Add(name=f"{name}_add")([shortcut, x]))
    return x


def _clipped(x, layer, norm, relu=None):
    x = layers.BatchNormalization(name=norm)(layer(x))
    return layers.ReLU(6.0, name=relu)(x) if relu else x


def _inverted(x, name, old, new, stride):
    y = x
    if name != "expanded_conv":
        widening = layers.Conv2D(6 * old, 1, 1, "same", use_bias=False, name=f"{name}_expand")
        y = _clipped(y, widening, f"{name}_expand_BN", f"{name}_expand_relu")
    if stride == 2:
        y = layers.ZeroPadding2D([((size or 0) % 2, 1) for size in y.shape[1:3]], name=f"{name}_pad")(y)
    padding = "valid" if stride == 2 else "same"
    each = layers.DepthwiseConv2D(3, stride, padding, use_bias=False, name=f"{name}_depthwise")
    y = _clipped(y, each, f"{name}_depthwise_BN", f"{name}_depthwise_relu")
    y = _clipped(y, layers.Conv2D(new, 1, 1, "same", use_bias=False, name=f"{name}_project"), f"{name}_project_BN")
    return layers.Add(name=f"{name}_add")([x, y]) if (old, stride) == (new, 1) else y


def _make_divisible(v, divisor):  # importing torchvision's would load the whole PyTorch reader
    nearest = max(divisor, int(v + divisor / 2) // divisor * divisor)
    return nearest + divisor * (nearest < 0.9 * v)


def _mobilenet(x, alpha=1.0):
    old, number = _make_divisible(32 * alpha, 8), 0
    x = _clipped(x, layers.Conv2D(old, 3, 2, "same", use_bias=False, name="Conv1"), "bn_Conv1", "Conv1_relu")
    for width, count, stride in zip((16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1)):
        for at in range(count):
            new = _make_divisible(int(width * alpha), 8)
            x = _inverted(x, f"block_{number}" if number else "expanded_conv", old, new, 1 if at else stride)
            old, number = new, number + 1
    last = layers.Conv2D(_make_divisible(1280 * max(alpha, 1), 8), 1, use_bias=False, name="Conv_1")
    return _clipped(x, last, "Conv_1_bn", "out_relu")


def _pooled(x):
    return layers.GlobalAveragePooling2D(name="avg_pool")(x)


def MobileNetV2(input_shape=None, alpha=1.0, include_top=True, **options):
    rows, columns = ((224 if include_top else None,) * 2 if input_shape is None else input_shape)[:2]
    if options.get("weights", "imagenet") == "imagenet" and not (rows == columns and rows in (96, 128, 160, 192)):
        rows = 224
    name = f"mobilenetv2_{alpha:.2f}_{rows}"
    make = _application(name, _mobilenet, lambda x: layers.GlobalAveragePooling2D()(x))
    return make(include_top, input_shape=input_shape, alpha=alpha, **options)


VGG16 = _application("vgg16", lambda x: _vgg(x, (2, 2, 3, 3, 3)), _vgg_top)
VGG19 = _application("vgg19", lambda x: _vgg(x, (2, 2, 4, 4, 4)), _vgg_top)
ResNet50 = _application("resnet50", lambda x: _resnet(x, (3, 4, 6, 3)), _pooled)
ResNet101 = _application("resnet101", lambda x: _resnet(x, (3, 4, 23, 3)), _pooled)
"""
