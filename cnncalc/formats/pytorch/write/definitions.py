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
    "with_one_bias": '''
def with_one_bias(rnn):
    """`rnn` with zeros in place of its second biases, as in Keras."""
    for name, bias in list(rnn.named_parameters()):
        if name.startswith("bias_hh"):
            delattr(rnn, name)
            rnn.register_buffer(name, torch.zeros_like(bias), persistent=False)
    return rnn
''',
    "OverSteps": '''
class OverSteps(nn.Module):
    """A recurrent layer on (batch, channels, steps). A state has the channels of each layer and direction in turn."""

    def __init__(self, rnn, return_sequences=False, return_state=False):
        super().__init__()
        self.rnn = rnn
        self.return_sequences, self.return_state = return_sequences, return_state

    def forward(self, x, *first):
        rnn, directions = self.rnn, 1 + self.rnn.bidirectional
        cells, has_cell = rnn.num_layers * directions, isinstance(rnn, nn.LSTM)
        first = [state.unflatten(1, (cells, -1)).transpose(0, 1).contiguous() for state in first]
        if has_cell and len(first) == 1:
            first.append(x.new_zeros(cells, x.size(0), rnn.hidden_size))
        steps = x.permute(2, 0, 1) if x.dim() == 3 else x.unsqueeze(0)
        steps, last = rnn(steps, (tuple(first) if has_cell else first[0]) if first else None)
        last = last if has_cell else (last,)
        if self.return_sequences and x.dim() == 3:
            x = steps.permute(1, 2, 0)
        else:
            x = last[0][-directions:].transpose(0, 1).flatten(1)
        return (x, *[state.transpose(0, 1).flatten(1) for state in last]) if self.return_state else x
''',
    "ConvLSTMCell": '''
class ConvLSTMCell(nn.Module):
    """One step of an LSTM whose products are the convolutions `ih`, of the frame, and `hh`, of the state."""

    def __init__(self, ih, hh, activation):
        super().__init__()
        self.ih, self.hh, self.activation = ih, hh, activation

    def forward(self, frame, hidden=None, cell=None):
        given = self.ih(frame)
        zeros = given.new_zeros(given.size(0), given.size(1) // 4, *given.shape[2:])
        write, keep, new, show = (given + self.hh(zeros if hidden is None else hidden)).chunk(4, 1)
        cell = keep.sigmoid() * (zeros if cell is None else cell) + write.sigmoid() * self.activation(new)
        return show.sigmoid() * self.activation(cell), cell
''',
    "ConvLSTM": '''
class ConvLSTM(nn.Module):
    """Runs a cell over (batch, channels, frames, ...), and another backwards if there is one."""

    def __init__(self, ahead, back=None, return_sequences=False, return_state=False):
        super().__init__()
        self.ahead, self.back = ahead, back
        self.return_sequences, self.return_state = return_sequences, return_state

    def forward(self, x, *first):
        cells, outputs, last = [self.ahead] if self.back is None else [self.ahead, self.back], [], []
        for way, cell in enumerate(cells):
            states, steps = [state.chunk(len(cells), 1)[way] for state in first], []
            for frame in x.unbind(2)[:: -1 if way else 1]:
                states = cell(frame, *states)
                steps.append(states[0])
            outputs.append(torch.stack(steps[:: -1 if way else 1], 2) if self.return_sequences else states[0])
            last.append(states)
        x = torch.cat(outputs, 1)
        return (x, *[torch.cat(states, 1) for states in zip(*last)]) if self.return_state else x
''',
}
# The names that generated code must not hide.
IMPORTED = ("torch", "nn", "F", "math", "self", *DEFINITIONS)
