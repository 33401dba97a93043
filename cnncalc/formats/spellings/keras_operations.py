"""The parameters of `keras.ops`, and of the TensorFlow functions that take theirs in the same order.

Names are in lower case and without `_`, which is all that tells the function `expand_dims` from its class in a file.
"""

from cnncalc.formats.spellings.signature import Signatures

_POOL = "pool_size strides=None padding='valid' data_format=None"

FUNCTIONS = Signatures(
    {
        "mean sum max min amax amin prod logsumexp argmax argmin std var median any all countnonzero ptp": "x "
        "axis=None keepdims=False",
        "nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar": "x axis=None keepdims=False",
        "average": "x axis=None weights=None",
        "norm": "x ord=None axis=None keepdims=False",
        "moments": "x axis keepdims=False",
        "layernormalization": "x gamma=None beta=None axis=-1 epsilon=None",
        "rmsnormalization": "x scale=None axis=-1 epsilon=None",
        "normalize": "x axis=-1 order=2",
        "softmax logsoftmax sort argsort glu sparsemax": "x axis=-1",
        "expanddims squeeze flip cumsum cumprod l2normalize": "x axis=None",
        "concatenate concat stack": "x axis=0",
        "unstack": "x num=None axis=0",
        "split": "x indices_or_sections axis=0",
        "reshape": "x newshape",
        "broadcastto": "x shape",
        "transpose": "x axes=None",
        "swapaxes": "x axis1 axis2",
        "moveaxis": "x source destination",
        "roll": "x shift axis=None",
        "rot90": "x k=1 axes=(0,1)",
        "repeat": "x repeats axis=None",
        "tile": "x repeats",
        "pad": "x pad_width mode='constant'",
        "getitem": "x key",
        "slice": "x start_indices shape",
        "take takealongaxis": "x indices axis=None",
        "diff": "x n=1 axis=-1",
        "topk": "x k",
        "onehot": "x num_classes axis=-1",
        "cast saturatecast": "x dtype",
        "clip clipbyvalue": "x x_min x_max",
        "biasadd": "x bias data_format='NHWC'",
        "leakyrelu": "x negative_slope=0.2",
        "elu": "x alpha=1.0",
        "gelu": "x approximate=False",
        "maxpool averagepool": f"x {_POOL}",
        "adaptivemaxpool adaptiveaveragepool": "x output_size data_format=None",
        "conv depthwiseconv": "x kernel strides=1 padding='valid' data_format=None dilation_rate=1",
        "padimages": "x top_padding=None left_padding=None bottom_padding=None right_padding=None",
        "cropimages": "x top_cropping=None left_cropping=None bottom_cropping=None right_cropping=None",
        "append": "x x2 axis=None",
        "resize": "x size interpolation='bilinear'",
        "extractpatches": "x size strides=None dilation_rate=1 padding='valid' data_format=None",
        "depthtospace spacetodepth": "x block_size data_format=None",
        "rfft irfft": "x fft_length=None",
        "stft": "x sequence_length sequence_stride fft_length window='hann' center=True",
        "extractsequences": "x sequence_length sequence_stride",
    }
)
