"""The types of values, and the only place where a count of them becomes bytes."""

from cnncalc.core.diagnostics import Fault

DTYPE_BITS = {
    **dict.fromkeys(("float64", "int64", "uint64", "complex64"), 64),
    **dict.fromkeys(("float32", "int32", "uint32", "complex32"), 32),
    **dict.fromkeys(("float16", "bfloat16", "int16", "uint16"), 16),
    **dict.fromkeys(("float8", "int8", "uint8", "bool"), 8),
    **dict.fromkeys(("float4", "int4", "uint4"), 4),
    **dict.fromkeys(("int2", "uint2"), 2),
    "complex128": 128,
}
DEFAULT_DTYPE = "float32"
MIXED = "mixed"
# What a spec's `dtype` and `--dtype` may give to a whole model.
MODEL_DTYPES = ("float32", "float64", "float16", "bfloat16", "int8")
# Masks, indices and integer biases go with any of those, so they don't make a model mixed.
AUXILIARY_DTYPES = frozenset({"bool", "int32", "int64"})


def checked_dtype(name: str) -> str:
    """The message of the fault follows the name of whatever has that type."""
    if name not in DTYPE_BITS:
        help = f"save the model with a type that it knows: {', '.join(sorted(DTYPE_BITS))}"
        raise Fault("unsupported-op", f"has values of type {name}, whose width cnncalc doesn't know", help)
    return name


def size_in_bytes(count: int, dtype: str) -> int:
    """Types narrower than a byte are packed."""
    return (count * DTYPE_BITS[dtype] + 7) // 8
