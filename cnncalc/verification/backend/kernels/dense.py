"""Layers that are one stored array: dense, embedding and constant."""

from __future__ import annotations

import numpy as np

from cnncalc.layers import Constant, Dense, Embedding
from cnncalc.verification.backend.arrays import Floats, channels_first
from cnncalc.verification.backend.context import KernelContext, Kernels
from cnncalc.verification.backend.kernels.convolution import add_bias
from cnncalc.verification.backend.weights import Fill


def dense(layer: Dense, context: KernelContext) -> Floats:
    axis = (layer.axis or 0) + 1
    rows = np.moveaxis(context.input, axis, -1)
    features = rows.shape[-1]
    weight = context.param("weight", (layer.units, features), context.restoring(features), order=(1, 0))
    result = context.matmul(rows.reshape(-1, features), weight.T).reshape(*rows.shape[:-1], -1)
    if layer.bias:
        add_bias(context, channels_first(result))
    return np.moveaxis(result, -1, axis)


def embedding(layer: Embedding, context: KernelContext) -> Floats:
    codes = context.input
    if context.checks_codes:
        wrong = codes[~((codes >= 0) & (codes < layer.vocabulary) & (codes == np.floor(codes)))]
        if wrong.size:
            raise ValueError(
                f"its codes are whole numbers from 0 to {layer.vocabulary - 1}, but it got {wrong[0]:.10g}"
            )
    table = context.param("weight", (layer.vocabulary, layer.size), Fill())
    # Random values that have passed through other layers may be anything.
    return channels_first(table.take(codes.astype(np.int64) % len(table), axis=0))


def constant(layer: Constant, context: KernelContext) -> Floats:
    context.kind = layer.kind
    values = context.param("value", layer.shape, Fill() if layer.value is None else Fill(layer.value, 0.0))
    return np.broadcast_to(values, (context.batch, *values.shape))


KERNELS: Kernels = {Dense: dense, Embedding: embedding, Constant: constant}
