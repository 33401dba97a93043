"""The table of PyTorch's operators. Each row takes the arguments that PyTorch does, by position or by name."""

from cnncalc.formats.pytorch.read import general_ops, math_ops, recurrent_ops, shape_ops, weighted_ops, window_ops

FAMILIES = {
    "convolution": weighted_ops.CONVOLUTIONS,
    "matrices": weighted_ops.MATRICES,
    "recurrent": recurrent_ops.RECURRENT,
    "pooling": window_ops.POOLS,
    "normalisation": weighted_ops.NORMALIZATIONS,
    "activation": math_ops.ACTIVATIONS,
    "arithmetic": math_ops.ARITHMETIC,
    "comparisons and masks": math_ops.MASKS,
    "reduction": math_ops.REDUCTIONS,
    "resizing": window_ops.INTERPOLATIONS,
    "rearranging": shape_ops.REARRANGING,
    "general": general_ops.GENERAL,
}
OPERATORS = {name: translation for family in FAMILIES.values() for name, translation in family.items()}
