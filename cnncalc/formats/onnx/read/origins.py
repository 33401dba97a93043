"""What a file shows of the PyTorch tensors that its stored ones come from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable

from cnncalc.formats.onnx.protobuf import FileBytes, Message
from cnncalc.formats.onnx.read.program import stem_of
from cnncalc.layers.base import Role

_TRANSPOSE = re.compile(r"(t|permute|transpose)(_\d+)?")
_SAMPLES = 12


def metadata_of(message: Message) -> dict[str, str]:
    return {entry.get("key", ""): entry.get("value", "") for entry in message.get("metadata_props", ())}


def dynamos_marks(graph: Message) -> tuple[dict[str, Role], dict[str, str]]:
    """A program's `roles` and `origins`. That exporter records each tensor's kind, and what a folded one is made of."""
    signature = metadata_of(graph).get("pkg.torch.export.ExportedProgram.graph_signature", "")
    learned = set(re.findall(r"PARAMETER target='([^']*)'", signature))
    roles: dict[str, Role] = dict.fromkeys(re.findall(r"(?:BUFFER|TENSOR) target='([^']*)'", signature), "buffer")
    roles.update(dict.fromkeys(learned, "param"))
    folded_away, origins = learned - {stem_of(tensor.get("name", "")) for tensor in graph.get("initializer", ())}, {}
    for value in graph.get("value_info", ()) if learned else ():
        name, metadata = value.get("name", ""), metadata_of(value)
        kind = metadata.get("pkg.torch.export.graph_signature.InputSpec.kind", "PARAMETER")
        parts = re.findall(r"'([^']*)'", metadata.get("pkg.onnxscript.optimizer.folded_from", ""))
        # What is made of parameters that the file holds as well is not learned. The bias that a convolution gets from
        # a batch norm is named after its filters.
        is_learned = any(each in folded_away or (each.endswith("_bias") and each[:-5] in learned) for each in parts)
        if kind != "PARAMETER" or (parts and not is_learned and name not in learned):
            roles[name] = "buffer"
        if parts:
            sources = [each for each in parts if each in learned or not _TRANSPOSE.fullmatch(each)]
            origins[name] = sources[0] if len(sources) == 1 and sources[0] in learned else name
    return roles, origins


def equal_matrices(graph: Message, file: FileBytes) -> dict[str, str]:
    """A program's `origins`. The TorchScript exporter does not say what it transposed, so a few values are compared."""
    by_sizes = defaultdict(list)
    for tensor in graph.get("initializer", ()):
        if len(dims := tensor.get("dims", ())) == 2 and min(dims) > 1 and len(tensor.get("raw_data", ())) == 1:
            by_sizes[min(dims), max(dims)].append(tensor)
    firsts: dict[Hashable, str] = {}
    origins = {}
    for tensors in by_sizes.values():
        tensors.sort(key=_is_made)
        for tensor in tensors if tensors[1:] and _is_made(tensors[-1]) else ():
            if samples := _samples(tensor, file):
                name = stem_of(tensor.get("name", ""))
                first = firsts.setdefault(samples, name)
                if _is_made(tensor):
                    origins[name] = first
    return origins


def _is_made(tensor: Message) -> bool:
    return str(tensor.get("name")).startswith("onnx::")


def _samples(tensor: Message, file: FileBytes) -> Hashable:
    """They are the same for its transpose. None if too few of them differ to tell it from another matrix."""
    (rows, columns), (data,) = tensor["dims"], tensor["raw_data"]
    width = (data.stop - data.start) // (rows * columns)

    def entries(height: int, length: int, down: int, across: int) -> tuple[bytes, ...]:
        places = [divmod(index * 1_000_003 % (height * length), length) for index in range(_SAMPLES)]
        starts = [data.start + (row * down + column * across) * width for row, column in places]
        return tuple([file[start : start + width] for start in starts])

    own, turned = entries(rows, columns, columns, 1), entries(columns, rows, 1, columns)
    return frozenset({(rows, columns, own), (columns, rows, turned)}) if len({*own, *turned}) > 3 else None
