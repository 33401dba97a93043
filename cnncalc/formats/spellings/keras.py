"""The parameters of Keras's layers. A row stops at the last one that can bear on a figure or is given by position."""

from cnncalc.formats.spellings.signature import Signatures

_WINDOW = "kernel_size strides=1 padding='valid'"
_WEIGHTS = "activation=None use_bias=True"
_KERNEL = f"{_WEIGHTS} kernel_initializer='glorot_uniform' bias_initializer='zeros'"
_POOL = "strides=None padding='valid' data_format=None name=None **"
_GATED = "activation='tanh' recurrent_activation='sigmoid' use_bias=True"
_SEQUENCE = "dropout=0.0 return_sequences=False return_state=False go_backwards=False stateful=False"
_AFFINE = "epsilon=1e-3 center=True scale=True **"

LAYERS = Signatures(
    {
        "Input": "shape=None batch_size=None dtype=None | batch_shape=None name=None **",
        "InputLayer": "shape=None batch_size=None dtype=None | batch_shape=None name=None **",
        "Conv#D Convolution#D=Conv#D": f"filters {_WINDOW} data_format=None dilation_rate=1 groups=1 {_KERNEL} **",
        "Conv1DTranspose Conv2DTranspose Convolution1DTranspose=Conv1DTranspose "
        "Convolution2DTranspose=Conv2DTranspose": f"filters {_WINDOW} output_padding=None data_format=None "
        f"dilation_rate=1 {_KERNEL} **",
        "Conv3DTranspose Convolution3DTranspose=Conv3DTranspose": f"filters {_WINDOW} data_format=None "
        f"output_padding=None dilation_rate=1 {_KERNEL} **",
        "DepthwiseConv1D DepthwiseConv2D": f"{_WINDOW} depth_multiplier=1 data_format=None dilation_rate=1 "
        f"{_WEIGHTS} **",
        "SeparableConv1D SeparableConv2D SeparableConvolution1D=SeparableConv1D "
        "SeparableConvolution2D=SeparableConv2D": f"filters {_WINDOW} data_format=None dilation_rate=1 "
        f"depth_multiplier=1 {_WEIGHTS} **",
        "Dense": f"units {_KERNEL} **",
        "EinsumDense": "equation output_shape activation=None bias_axes=None **",
        "Embedding": "input_dim output_dim embeddings_initializer='uniform' | mask_zero=False **",
        "MaxPooling#D MaxPool#D=MaxPooling#D": f"pool_size=2 {_POOL}",
        # Keras 3 asks for the size, and Keras 2 has this default.
        "AveragePooling#D AvgPool#D=AveragePooling#D": f"pool_size=2 {_POOL}",
        "GlobalAveragePooling#D GlobalAvgPool#D=GlobalAveragePooling#D GlobalMaxPooling#D "
        "GlobalMaxPool#D=GlobalMaxPooling#D": "data_format=None keepdims=False **",
        "AdaptiveAveragePooling#D AdaptiveMaxPooling#D": "output_size data_format=None **",
        "BatchNormalization": f"axis=-1 momentum=0.99 {_AFFINE}",
        "LayerNormalization": f"axis=-1 {_AFFINE}",
        "GroupNormalization": f"groups=32 axis=-1 {_AFFINE}",
        "RMSNormalization": "axis=-1 epsilon=1e-6 **",
        "Normalization": "axis=-1 mean=None variance=None invert=False **",
        "Concatenate Softmax UnitNormalization": "axis=-1 **",
        "Activation": "activation **",
        "ReLU": "max_value=None negative_slope=0.0 threshold=0.0 **",
        "LeakyReLU": "negative_slope=0.3 **",
        "PReLU": "alpha_initializer='Zeros' alpha_regularizer=None alpha_constraint=None shared_axes=None **",
        "ELU": "alpha=1.0 **",
        "Dropout AlphaDropout": "rate noise_shape=None seed=None **",
        "GaussianDropout SpatialDropout1D": "rate seed=None **",
        "SpatialDropout2D SpatialDropout3D": "rate data_format=None seed=None **",
        "GaussianNoise": "stddev seed=None **",
        "ActivityRegularization": "l1=0.0 l2=0.0 **",
        "Masking": "mask_value=0.0 **",
        "Add Subtract Multiply Average Maximum Minimum Identity": "**",
        "Dot": "axes normalize=False **",
        "Flatten": "data_format=None **",
        "Reshape": "target_shape **",
        "Permute": "dims **",
        "RepeatVector": "n **",
        "ZeroPadding#D": "padding=1 data_format=None **",
        "Cropping1D": "cropping=1 **",
        "Cropping2D": "cropping=0 data_format=None **",
        "Cropping3D": "cropping=1 data_format=None **",
        "CenterCrop RandomCrop": "height width | data_format=None **",
        "UpSampling1D": "size=2 **",
        "UpSampling2D": "size=2 data_format=None interpolation='nearest' **",
        "UpSampling3D": "size=2 data_format=None **",
        "Resizing": "height width interpolation='bilinear' crop_to_aspect_ratio=False pad_to_aspect_ratio=False "
        "| antialias=False data_format=None **",
        "Rescaling": "scale offset=0.0 **",
        "SimpleRNN": f"units activation='tanh' use_bias=True | {_SEQUENCE} **",
        "GRU": f"units {_GATED} | {_SEQUENCE} reset_after=True **",
        "LSTM": f"units {_GATED} | {_SEQUENCE} **",
        "ConvLSTM#D": f"filters {_WINDOW} data_format=None dilation_rate=1 {_GATED} | {_SEQUENCE} **",
        "Bidirectional": "layer merge_mode='concat' weights=None backward_layer=None **",
        "TimeDistributed": "layer **",
        "SpectralNormalization": "layer power_iterations=1 **",
        "MultiHeadAttention": "num_heads key_dim value_dim=None dropout=0.0 use_bias=True output_shape=None "
        "attention_axes=None **",
        "Attention": "use_scale=False score_mode='dot' dropout=0.0 **",
        "AdditiveAttention": "use_scale=True dropout=0.0 **",
        "Lambda": "function output_shape=None mask=None arguments=None **",
    }
)
