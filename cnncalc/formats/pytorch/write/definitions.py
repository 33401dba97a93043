"""Source for what `torch.nn` lacks. A generated file holds only the definitions that it uses."""

DEFINITIONS = {
    "without": '''
def without(module, parameter):
    """`module` with one of its parameters removed."""
    module.register_parameter(parameter, None)
    return module
''',
    "unlearned": '''
def unlearned(module, persistent):
    """`module` with buffers in place of its parameters."""
    for name, parameter in list(module.named_parameters()):
        delattr(module, name)
        module.register_buffer(name, parameter.detach(), persistent)
    return module
''',
    "center_crop": '''
def center_crop(x, like):
    """The middle of `x`, at the spatial size of `like`."""
    for dim in range(2, x.dim()):
        x = x.narrow(dim, (x.size(dim) - like.size(dim)) // 2, like.size(dim))
    return x
''',
    "AverageWithoutPadding": '''
class AverageWithoutPadding(nn.Module):
    """An average pool over a padded input, in which the padded positions don't count."""

    def __init__(self, pool, padding):
        super().__init__()
        self.pool = pool
        self.padding = padding

    def forward(self, x):
        share = self.pool(F.pad(x.new_ones(1, 1, *x.shape[2:]), self.padding))
        return self.pool(F.pad(x, self.padding)) / share
''',
    "LocallyConnected": '''
class LocallyConnected(nn.Module):
    """A convolution without weight sharing: each output value has its own filter and bias."""

    def __init__(self, in_channels, out_channels, output_size, kernel_size, stride, dilation, padding, bias):
        super().__init__()
        self.windows = list(zip(kernel_size, stride, dilation))
        self.padding = padding
        weight = torch.randn(out_channels, *output_size, in_channels, *kernel_size)
        self.weight = nn.Parameter(weight / math.sqrt(in_channels * math.prod(kernel_size)))
        self.bias = nn.Parameter(torch.zeros(out_channels, *output_size)) if bias else None

    def forward(self, x):
        x = F.pad(x, self.padding)
        for dim, (kernel, stride, dilation) in enumerate(self.windows, 2):
            x = x.unfold(dim, dilation * (kernel - 1) + 1, stride)[..., ::dilation]
        taps = len(self.windows) + 1
        patches = x.movedim(1, taps).flatten(taps).unsqueeze(-2)
        x = torch.matmul(patches, self.weight.flatten(taps).movedim(0, -1)).squeeze(-2).movedim(-1, 1)
        return x if self.bias is None else x + self.bias
''',
}
# The names that generated code must not hide.
IMPORTED = ("torch", "nn", "F", "math", "self", *DEFINITIONS)
