"""Modules of PyTorch, torchvision, timm and einops that are made of others, in Python for the interpreter to follow."""

TEXT = """
import copy
import math
import torch
import torch.nn.functional as F
from torch import nn


class MultiheadAttention(nn.Module):
    def __init__(self, embed_dim, num_heads, dropout=0.0, bias=True, *, kdim=None, vdim=None, batch_first=False,
                 device=None, dtype=None):
        super().__init__()
        assert embed_dim % num_heads == 0, "embed_dim must be divisible by num_heads"
        self.embed_dim, self.num_heads, self.dropout, self.batch_first = embed_dim, num_heads, dropout, batch_first
        self.in_proj_weight = self.q_proj_weight = self.k_proj_weight = self.v_proj_weight = None
        self.bias_k, self.bias_v, self.head_dim = None, None, embed_dim // num_heads
        if {kdim or embed_dim, vdim or embed_dim} == {embed_dim}:
            self.in_proj_weight = nn.Parameter(torch.empty(3 * embed_dim, embed_dim))
        else:
            for letter, size in zip("qkv", (embed_dim, kdim or embed_dim, vdim or embed_dim)):
                setattr(self, letter + "_proj_weight", nn.Parameter(torch.empty(embed_dim, size)))
        self.in_proj_bias = nn.Parameter(torch.empty(3 * embed_dim)) if bias else None
        self.out_proj = nn.Linear(embed_dim, embed_dim, bias=bias)
        self.to(dtype=dtype)

    def _packed(self, x, weight, bias, count):
        parts = F.linear(x, weight, bias).unflatten(-1, (count, -1)).unsqueeze(0).transpose(0, -2).squeeze(-2)
        return [parts[index] for index in range(count)]

    def _projected(self, query, key, value):
        weight, bias, size = self.in_proj_weight, self.in_proj_bias, self.embed_dim
        if weight is not None and query is key is value:
            return self._packed(query, weight, bias, 3)
        weights = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight] if weight is None else weight.chunk(3)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        if weight is not None and key is value:
            pair = self._packed(key, weight[size:], None if bias is None else bias[size:], 2)
            return [F.linear(query, weights[0], biases[0]), *pair]
        return [F.linear(*each) for each in zip((query, key, value), weights, biases)]

    def forward(self, query, key, value, key_padding_mask=None, need_weights=True, attn_mask=None,
                average_attn_weights=True, is_causal=False):
        if key_padding_mask is not None:
            return attention_with_a_padding_mask(query)
        if self.batch_first:
            first = query.transpose(1, 0)
            second = first if key is query else key.transpose(1, 0)
            query, key, value = first, second, second if value is key else value.transpose(1, 0)
        (length, count, size), heads = query.shape, self.num_heads
        q, k, v = [x.view(x.shape[0], count * heads, -1).transpose(0, 1) for x in self._projected(query, key, value)]
        weights = None
        if need_weights:
            weights = torch.bmm(q * math.sqrt(heads / size), k.transpose(-2, -1))
            weights = F.softmax(weights if attn_mask is None else weights + attn_mask.type_as(weights), dim=-1)
            weights = F.dropout(weights, self.dropout) if self.training and self.dropout else weights
            mixed = torch.bmm(weights, v).transpose(0, 1)
        else:
            q, k, v = [x.view(count, heads, x.shape[1], -1) for x in (q, k, v)]
            mixed = F.scaled_dot_product_attention(q, k, v, attn_mask, 0.0, is_causal).permute(2, 0, 1, 3)
        output = F.linear(mixed.view(length * count, size), self.out_proj.weight, self.out_proj.bias)
        output = output.view(length, count, size)
        if need_weights:
            weights = weights.view(count, heads, length, -1)
            weights = weights.mean(dim=1) if average_attn_weights else weights
        return output.transpose(1, 0) if self.batch_first else output, weights


class TransformerEncoderLayer(nn.Module):
    def __init__(self, d_model, nhead, dim_feedforward=2048, dropout=0.1, activation="relu", layer_norm_eps=1e-5,
                 batch_first=False, norm_first=False, bias=True, device=None, dtype=None):
        super().__init__()
        self.self_attn = MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first)
        self.linear1 = nn.Linear(d_model, dim_feedforward, bias)
        self.linear2 = nn.Linear(dim_feedforward, d_model, bias)
        self.norm1, self.norm2 = [nn.LayerNorm(d_model, layer_norm_eps, bias=bias) for _ in range(2)]
        self.dropout, self.dropout1, self.dropout2 = [nn.Dropout(dropout) for _ in range(3)]
        self.activation = getattr(F, activation) if isinstance(activation, str) else activation
        self.norm_first = norm_first
        self.to(dtype=dtype)

    def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
        return self.dropout1(self.self_attn(x, x, x, key_padding_mask, False, attn_mask, is_causal=is_causal)[0])

    def _ff_block(self, x):
        return self.dropout2(self.linear2(self.dropout(self.activation(self.linear1(x)))))

    def forward(self, src, src_mask=None, src_key_padding_mask=None, is_causal=False):
        def attend(x):
            return self._sa_block(x, src_mask, src_key_padding_mask, is_causal=is_causal)

        for step, norm in ((attend, self.norm1), (self._ff_block, self.norm2)):
            src = src + step(norm(src)) if self.norm_first else norm(src + step(src))
        return src


class TransformerEncoder(nn.Module):
    def __init__(self, encoder_layer, num_layers, norm=None, enable_nested_tensor=True, mask_check=True):
        super().__init__()
        self.layers, self.norm = nn.ModuleList([copy.deepcopy(encoder_layer) for _ in range(num_layers)]), norm
        self._made_from = [encoder_layer]

    def forward(self, src, mask=None, src_key_padding_mask=None):
        for layer in self.layers:
            src = layer(src, mask, src_key_padding_mask)
        return src if self.norm is None else self.norm(src)


def _recomputed(module, name, weight_from):
    def hook(module, inputs):
        setattr(module, name, weight_from(module))

    weight = getattr(module, name)
    delattr(module, name)
    setattr(module, name, weight.clone())
    module.register_forward_pre_hook(hook)
    return module


def spectral_norm(module, name="weight", n_power_iterations=1, eps=1e-12, dim=None):
    weight = getattr(module, name)
    dim = int("Transpose" in type(module).__name__) if dim is None else dim
    setattr(module, name + "_orig", weight)
    module.register_buffer(name + "_u", weight.new_empty(weight.shape[dim]))
    module.register_buffer(name + "_v", weight.new_empty(weight.numel() // weight.shape[dim]))

    def scaled(module):
        whole, u, v = [getattr(module, name + part) for part in ("_orig", "_u", "_v")]
        return whole / (u.sum() * v.sum())

    return _recomputed(module, name, scaled)


def weight_norm(module, name="weight", dim=0):
    weight = getattr(module, name)
    sizes = [size if axis == dim else 1 for axis, size in enumerate(weight.shape)]
    setattr(module, name + "_g", nn.Parameter(weight.new_empty(sizes)))
    setattr(module, name + "_v", nn.Parameter(weight))
    return _recomputed(module, name, lambda module: getattr(module, name + "_v") * getattr(module, name + "_g"))


def _ntuple(count, name=""):
    return lambda value: tuple(value) if isinstance(value, (list, tuple)) else (value,) * count


to_2tuple = _pair = _ntuple(2)


def _make_divisible(v, divisor, min_value=None):
    nearest = max(min_value or divisor, int(v + divisor / 2) // divisor * divisor)
    return nearest + divisor * (nearest < 0.9 * v)


class Conv2dNormActivation(nn.Sequential):
    def __init__(self, in_channels, out_channels, kernel_size=3, stride=1, padding=None, groups=1,
                 norm_layer=nn.BatchNorm2d, activation_layer=nn.ReLU, dilation=1, inplace=True, bias=None):
        if padding is None:
            padding = [(size - 1) // 2 * gap for size, gap in zip(_pair(kernel_size), _pair(dilation))]
        bias = norm_layer is None if bias is None else bias
        super().__init__(nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias))
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(activation_layer() if inplace is None else activation_layer(inplace=inplace))
        self.out_channels = out_channels


ConvNormActivation = Conv2dNormActivation


class SqueezeExcitation(nn.Module):
    def __init__(self, input_channels, squeeze_channels, activation=nn.ReLU, scale_activation=nn.Sigmoid):
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc1 = nn.Conv2d(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2d(squeeze_channels, input_channels, 1)
        self.activation, self.scale_activation = activation(), scale_activation()

    def forward(self, input):
        return self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(input))))) * input


def stochastic_depth(input, p, mode="row", training=True):
    if not (training and p):
        return input
    return input * input.new_empty([input.shape[0] if mode == "row" else 1] + [1] * (input.dim() - 1))


class StochasticDepth(nn.Module):
    def __init__(self, p, mode):
        super().__init__()
        self.p, self.mode = p, mode

    def forward(self, input):
        return stochastic_depth(input, self.p, self.mode, self.training)


class DropPath(StochasticDepth):
    def __init__(self, drop_prob=0.0, scale_by_keep=True):
        super().__init__(drop_prob, "row")


class Permute(nn.Module):
    def __init__(self, dims):
        super().__init__()
        self.dims = dims

    def forward(self, x):
        return x.permute(self.dims)


class MLP(nn.Sequential):
    def __init__(self, in_channels, hidden_channels, norm_layer=None, activation_layer=nn.ReLU, inplace=None,
                 bias=True, dropout=0.0):
        super().__init__()
        options = {} if inplace is None else {"inplace": inplace}
        for number, (old, new) in enumerate(zip([in_channels, *hidden_channels], hidden_channels), 1):
            self.append(nn.Linear(old, new, bias))
            if number < len(hidden_channels):
                self.extend([norm_layer(new)] if norm_layer else [])
                self.append(activation_layer(**options))
            self.append(nn.Dropout(dropout, **options))


def resize(img, size, antialias=True):
    if isinstance(size, int) or len(size) == 1:
        short = size if isinstance(size, int) else size[0]
        size = [short * side // min(img.shape[-2:]) for side in img.shape[-2:]]
    if tuple(size) == tuple(img.shape[-2:]):
        return img
    return F.interpolate(img, tuple(size), mode="bilinear", align_corners=False, antialias=bool(antialias))


def center_crop(img, output_size):
    (height, width), (rows, columns) = img.shape[-2:], (_pair(output_size) * 2)[:2]
    if rows > height or columns > width:
        return cropping_with_padding(img)
    top, left = round((height - rows) / 2), round((width - columns) / 2)
    return img[..., top : top + rows, left : left + columns]


def CenterCrop(size):
    return lambda img: center_crop(img, size)


def _groups(side):
    found, is_open = [], False
    for word in side.replace("(", " ( ").replace(")", " ) ").split():
        if word == "(" or not (is_open or word == ")"):
            found.append([])
        if word not in ("(", ")", "1"):
            found[-1].append(word)
        is_open = word == "(" or (is_open and word != ")")
    return found


def reduce(tensor, pattern, reduction, **sizes):
    if "..." in pattern:
        return rearranging_with_an_ellipsis(tensor)
    before, after = [_groups(side) for side in pattern.split("->")]
    assert len(before) == tensor.dim(), "the pattern has another number of axes than the tensor"
    old, new = sum(before, []), sum(after, [])
    if any(name.isdigit() for name in old + new):
        return rearranging_with_unnamed_axes(tensor)
    for group, size in zip(before, tensor.shape):
        rest = size // math.prod([sizes.get(name, 1) for name in group])
        sizes.update({name: rest for name in group if name not in sizes})
    gone, added = [name for name in old if name not in new], [name for name in new if name not in old]
    assert not (gone and reduction in ("", "repeat")), "an axis is missing from the right of the pattern"
    assert not added or reduction == "repeat", "an axis is missing from the left of the pattern"
    if [[name] for name in old] != before:
        tensor = tensor.reshape([sizes[name] for name in old])
    if gone:
        method = getattr(tensor, {"max": "amax", "min": "amin"}.get(reduction, reduction))
        tensor, old = method([old.index(name) for name in gone]), [name for name in old if name in new]
    tensor = tensor.permute([old.index(name) for name in new if name in old])
    if added:
        tensor = tensor.reshape([1 if name in added else sizes[name] for name in new])
        tensor = tensor.expand([sizes[name] for name in new])
    return tensor.reshape([math.prod([sizes[name] for name in group]) for group in after])


def rearrange(tensor, pattern, **sizes):
    return reduce(tensor, pattern, "", **sizes)


def repeat(tensor, pattern, **sizes):
    return reduce(tensor, pattern, "repeat", **sizes)


class Reduce(nn.Module):
    def __init__(self, pattern, reduction="", **sizes):
        super().__init__()
        self.pattern, self.reduction, self.sizes = pattern, reduction, sizes

    def forward(self, input):
        return reduce(input, self.pattern, self.reduction, **self.sizes)


class Rearrange(Reduce):
    pass
"""
