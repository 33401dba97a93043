"""Layer names: unique, and with dots between the levels of the module tree that the file came from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import takewhile

from cnncalc.core.limits import MAX_NAME_LENGTH
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.program import OnnxNode

_GENERATED = re.compile(r"node_\w*|(n?\d+(_\d+)?)?|[A-Z][A-Za-z]+_\d+")
_WEIGHT_OF_MODULE = re.compile(r"([\w.]+)\.weight")


class Names:
    """Gives out each name once."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts: Counter[str] = Counter()

    def take(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self._taken.add(name)
        return name


def scope_of(name: str, metadata: Mapping[str, str]) -> str:
    """The module path that PyTorch's exporters record: dynamo in a node's metadata, TorchScript in its name."""
    if scopes := metadata.get("pkg.torch.onnx.name_scopes"):
        return "".join(re.findall(r"'([^']*)'", scopes)[-2:-1])
    if not name.startswith("/"):
        return ""
    levels: list[str] = []
    for level in name.split("/")[1:-1]:
        if levels and level.startswith(f"{levels[-1]}."):  # /layer1/layer1.0
            levels.pop()
        levels.append(level)
    return ".".join(levels)


def named(
    steps: Sequence[OnnxNode], constants: Mapping[str, Const], inputs: Iterable[str], tensors: Set[str]
) -> list[OnnxNode]:
    """Only the steps that give `tensors` make layers. Shape arithmetic must not take their names."""
    layers = [step for step in steps if step.outputs[0] in tensors and step.op not in ("Identity", "Cast", "CastLike")]
    scopes = _scopes(layers, constants)
    occupants, free = Counter(scopes), Names(inputs)
    parents = {scope[: dot.start()] for scope in occupants for dot in re.finditer(r"\.", scope)}
    names = {}
    for step, scope in zip(layers, scopes, strict=True):
        if scope and occupants[scope] == 1 and scope not in parents:
            stem = scope
        elif scope or step.name.startswith("/") or _GENERATED.fullmatch(step.name):
            stem = f"{scope}.{_op_word(step)}"
        else:
            stem = step.name
        names[step.outputs[0]] = free.take(_dotted(stem) or _op_word(step))
    return [step._replace(name=names.get(step.outputs[0]) or _plain_name(step)) for step in steps]


def _plain_name(step: OnnxNode) -> str:
    return _dotted(f"{step.scope}.{_op_word(step)}" if step.scope else step.name) or _op_word(step)


def _scopes(steps: Sequence[OnnxNode], constants: Mapping[str, Const]) -> list[str]:
    if any(step.scope for step in steps) or not all(_GENERATED.fullmatch(step.name) for step in steps):
        # A convolution that dynamo has merged with a batch norm records the batch norm's module.
        return [
            (step.name.startswith("node_Conv") and _module_of_weight(step, constants)) or step.scope for step in steps
        ]
    # Only the weights still carry module paths. A step without any goes where its neighbours' paths meet.
    own = [_module_of_weight(step, constants) for step in steps]
    following, after = [], ""
    for path in reversed(own):
        following.append(after := path or after)
    scopes, before = [], ""
    for path, after in zip(own, reversed(following), strict=True):
        before = path or before
        scopes.append(path or _common_parent(before, after))
    return scopes


def _common_parent(first: str, second: str) -> str:
    levels = zip(first.split(".")[:-1], second.split(".")[:-1], strict=False)
    return ".".join(level for level, _ in takewhile(lambda pair: pair[0] == pair[1], levels))


def _module_of_weight(step: OnnxNode, constants: Mapping[str, Const]) -> str:
    found = (_WEIGHT_OF_MODULE.fullmatch(name) for name in step.inputs if name in constants)
    return next((match[1] for match in found if match), "")


def _op_word(step: OnnxNode) -> str:
    return step.op.rpartition(".")[2].lower() or "node"


def _dotted(name: str) -> str:
    return ".".join(filter(None, re.split("[/.]", name[:MAX_NAME_LENGTH])))
