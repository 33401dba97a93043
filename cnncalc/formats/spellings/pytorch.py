"""The parameters of PyTorch's modules and of the functions that it writes in Python."""

from cnncalc.formats.spellings.signature import Signatures

_PLACE = "device=None dtype=None"
_CONV = f"out_channels kernel_size stride=1 padding=0 dilation=1 groups=1 bias=True padding_mode='zeros' {_PLACE}"
_TRANSPOSE = (
    "out_channels kernel_size stride=1 padding=0 output_padding=0 groups=1 bias=True dilation=1 padding_mode='zeros' "
    + _PLACE
)
_NORM = "eps=1e-5 momentum=0.1 affine=True track_running_stats=True"
_AVERAGE = "kernel_size stride=None padding=0 ceil_mode=False count_include_pad=True"
_RECURRENT = "bias=True batch_first=False dropout=0.0 bidirectional=False"
_RESIZE = "size=None scale_factor=None mode='nearest' align_corners=None"
_UNFOLD = "kernel_size dilation=1 padding=0 stride=1"
_EMBEDDING = "padding_idx=None max_norm=None norm_type=2.0 scale_grad_by_freq=False sparse=False"

MODULES = Signatures(
    {
        "Conv#d": f"in_channels {_CONV}",
        "LazyConv#d": _CONV,
        "ConvTranspose#d": f"in_channels {_TRANSPOSE}",
        "LazyConvTranspose#d": _TRANSPOSE,
        "Linear": f"in_features out_features bias=True {_PLACE}",
        "LazyLinear": f"out_features bias=True {_PLACE}",
        "Bilinear": f"in1_features in2_features out_features bias=True {_PLACE}",
        "Embedding": f"num_embeddings embedding_dim {_EMBEDDING} _weight=None _freeze=False {_PLACE}",
        "BatchNorm#d": f"num_features {_NORM} {_PLACE} | bias=True",
        "SyncBatchNorm": f"num_features {_NORM} process_group=None {_PLACE} | bias=True",
        "InstanceNorm#d": f"num_features {_NORM.replace('True', 'False')} {_PLACE} | bias=True",
        "LazyBatchNorm#d LazyInstanceNorm#d": f"{_NORM} {_PLACE} | bias=True",
        "GroupNorm": f"num_groups num_channels eps=1e-5 affine=True {_PLACE} | bias=True",
        "LayerNorm": f"normalized_shape eps=1e-5 elementwise_affine=True bias=True {_PLACE}",
        "RMSNorm": f"normalized_shape eps=None elementwise_affine=True {_PLACE}",
        "LocalResponseNorm": "size alpha=1e-4 beta=0.75 k=1.0",
        "MaxPool#d": "kernel_size stride=None padding=0 dilation=1 return_indices=False ceil_mode=False",
        "MaxUnpool#d": "kernel_size stride=None padding=0",
        "AvgPool1d": _AVERAGE,
        "AvgPool2d AvgPool3d": f"{_AVERAGE} divisor_override=None",
        "AdaptiveAvgPool#d": "output_size",
        "AdaptiveMaxPool#d": "output_size return_indices=False",
        "Dropout Dropout#d AlphaDropout FeatureAlphaDropout": "p=0.5 inplace=False",
        "ReLU ReLU6 SELU SiLU Mish Hardsigmoid Hardswish": "inplace=False",
        "Sigmoid Tanh LogSigmoid Softsign Tanhshrink Softmax2d": "",
        "LeakyReLU": "negative_slope=0.01 inplace=False",
        "PReLU": f"num_parameters=1 init=0.25 {_PLACE}",
        "RReLU": f"lower=0.125 upper={1 / 3} inplace=False",
        "ELU CELU": "alpha=1.0 inplace=False",
        "GELU": "approximate='none'",
        "GLU": "dim=-1",
        "Hardtanh": "min_val=-1 max_val=1 inplace=False",
        "Hardshrink Softshrink": "lambd=0.5",
        "Softplus": "beta=1.0 threshold=20.0",
        "Threshold": "threshold value inplace=False",
        "Softmax LogSoftmax Softmin": "dim=None",
        "Flatten": "start_dim=1 end_dim=-1",
        "Unflatten": "dim unflattened_size",
        "ZeroPad#d ReflectionPad#d ReplicationPad#d CircularPad#d": "padding",
        "ConstantPad#d": "padding value",
        "Upsample": f"{_RESIZE} recompute_scale_factor=None",
        "UpsamplingNearest2d UpsamplingBilinear2d": "size=None scale_factor=None",
        "PixelShuffle": "upscale_factor",
        "PixelUnshuffle": "downscale_factor",
        "ChannelShuffle": "groups",
        "Unfold": _UNFOLD,
        "Fold": f"output_size {_UNFOLD}",
        "RNN": f"input_size hidden_size num_layers=1 nonlinearity='tanh' {_RECURRENT} {_PLACE}",
        "GRU": f"input_size hidden_size num_layers=1 {_RECURRENT} {_PLACE}",
        "LSTM": f"input_size hidden_size num_layers=1 {_RECURRENT} proj_size=0 {_PLACE}",
        "RNNCell": f"input_size hidden_size bias=True nonlinearity='tanh' {_PLACE}",
        "GRUCell LSTMCell": f"input_size hidden_size bias=True {_PLACE}",
        "MultiheadAttention": "embed_dim num_heads dropout=0.0 bias=True add_bias_kv=False add_zero_attn=False "
        f"kdim=None vdim=None batch_first=False {_PLACE}",
        "TransformerEncoderLayer": "d_model nhead dim_feedforward=2048 dropout=0.1 activation='relu' "
        f"layer_norm_eps=1e-5 batch_first=False norm_first=False bias=True {_PLACE}",
        "TransformerEncoder": "encoder_layer num_layers norm=None enable_nested_tensor=True mask_check=True",
    }
)

# Of `torch.nn.functional`. The rest of its functions are operators, whose parameters the reader's table has.
FUNCTIONS = Signatures(
    {
        "batch_norm": "input running_mean running_var weight=None bias=None training=False momentum=0.1 eps=1e-5",
        "instance_norm": "input running_mean=None running_var=None weight=None bias=None use_input_stats=True "
        "momentum=0.1 eps=1e-5",
        "group_norm": "input num_groups weight=None bias=None eps=1e-5",
        "layer_norm": "input normalized_shape weight=None bias=None eps=1e-5",
        "rms_norm": "input normalized_shape weight=None eps=None",
        "local_response_norm": "input size alpha=1e-4 beta=0.75 k=1.0",
        "normalize": "input p=2.0 dim=1 eps=1e-12",
        "embedding": f"input weight {_EMBEDDING}",
        "max_pool#d": "input kernel_size stride=None padding=0 dilation=1 ceil_mode=False return_indices=False",
        "max_unpool#d": "input indices kernel_size stride=None padding=0 output_size=None",
        "adaptive_avg_pool#d": "input output_size",
        "adaptive_max_pool#d": "input output_size return_indices=False",
        "dropout dropout#d": "input p=0.5 training=True inplace=False",
        "alpha_dropout feature_alpha_dropout": "input p=0.5 training=False inplace=False",
        "relu relu6 selu silu mish hardsigmoid hardswish": "input inplace=False",
        "sigmoid tanh softsign tanhshrink": "input",
        "leaky_relu": "input negative_slope=0.01 inplace=False",
        "rrelu": f"input lower=0.125 upper={1 / 3} training=False inplace=False",
        "elu celu": "input alpha=1.0 inplace=False",
        "glu": "input dim=-1",
        "hardtanh": "input min_val=-1.0 max_val=1.0 inplace=False",
        "threshold": "input threshold value inplace=False",
        "softmax log_softmax softmin": "input dim=None _stacklevel=3 dtype=None",
        "pad": "input pad mode='constant' value=None",
        "interpolate": f"input {_RESIZE} recompute_scale_factor=None antialias=False",
        "upsample": f"input {_RESIZE}",
        "upsample_nearest upsample_bilinear": "input size=None scale_factor=None",
        "grid_sample": "input grid mode='bilinear' padding_mode='zeros' align_corners=None",
        "unfold": f"input {_UNFOLD}",
        "fold": f"input output_size {_UNFOLD}",
    }
)
